"""From the arguments of a Triton launch to the values of the compiled kernel's parameters."""

import ctypes
import operator
from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakSet

import ml_dtypes
import numpy as np

from hipclaim.claims.findings import FindingKind
from hipclaim_runner.devices.errors import DeviceError

_REALS = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16, "fp32": np.float32, "fp64": np.float64}
# Those of a tensor descriptor, each in the releases that have it.
_DESCRIPTOR_FLAGS = {"padding": "nan", "round_f32_to_tf32": True}

# Of tensors whose address the user's code has taken: a kernel may find that in memory.
exposed_storages: WeakSet[Any] = WeakSet()


def flattened(types: Iterable[Any], values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Each value that the kernel takes, with Triton's name for its type."""
    for type_, value in zip(types, values, strict=True):
        if isinstance(type_, tuple):
            yield from flattened(type_, value)
        elif type_.startswith("tensordesc"):
            yield from _descriptor(value)
        elif type_ != "constexpr":
            yield type_, value


def _descriptor(descriptor: Any) -> Iterator[tuple[str, Any]]:
    yield "*", descriptor.base
    yield from (("i64", each) for each in (*descriptor.shape, *descriptor.strides))
    for name, when_set in _DESCRIPTOR_FLAGS.items():
        if hasattr(descriptor, name):
            yield "i1", getattr(descriptor, name) == when_set
    yield from (("i32", each) for each in descriptor.shape)
    yield from (("i64", each) for each in descriptor.strides)


def parameter(type_: str, value: Any) -> object:
    if type_.startswith("*"):
        is_address = value is None or isinstance(value, int)
        return ctypes.c_void_p(value if is_address else value.data_ptr())
    if type_ in _REALS:
        with np.errstate(over="ignore"):
            return _REALS[type_](value)
    if type_[0] in "iu" and type_[1:].isdigit():
        bits = max(8, int(type_[1:]))
        return np.dtype(f"uint{bits}").type(operator.index(value) % 2**bits)
    raise DeviceError(f"Triton passes no argument of type {type_}", FindingKind.BAD_ARGUMENT)


def storage_of(pointer: Any) -> Any:
    """PyTorch's, or None. `triton.reinterpret` keeps its tensor as `base`."""
    tensor = pointer if hasattr(pointer, "untyped_storage") else getattr(pointer, "base", None)
    storage = getattr(tensor, "untyped_storage", None)
    return storage() if storage else None
