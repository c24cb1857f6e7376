"""An op's arguments, from the four lists that a trace has for them."""

from collections.abc import Iterable
from typing import Any

import msgspec

from hipclaim.authoring.problem import sizes
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import strides_for
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import (
    UNRECORDED,
    Argument,
    Call,
    Scalar,
    Tensor,
    Tensors,
)

_Lists = tuple[list[Any] | None, list[Any] | None, list[str] | None, list[str] | None]
_LISTS = msgspec.json.Decoder(_Lists)


def read_arguments(name: str, lists: Iterable[bytes]) -> tuple[tuple[Argument, ...], bool]:
    """From the JSON of dims, strides, types and values. Also whether strides had to be made up."""
    try:
        dims, strides, types, values = _LISTS.decode(b"[%s]" % b",".join(lists))
        if not dims or not types:
            return (), False
        unknown = [None] * len(types)
        columns = zip(types, dims, strides or unknown, values or unknown, strict=True)
        return tuple(_argument(*column) for column in columns), not strides
    except (msgspec.MsgspecError, ValueError):
        raise HipclaimError(f"is damaged: the arguments of {name!r} cannot be read") from None


def _argument(kind: str, dims: Any, strides: Any, value: str | None) -> Argument:
    if kind == "":  # Before PyTorch recorded values, a list of numbers looked like None.
        return UNRECORDED if value is None else None
    if kind in ("Scalar", "ScalarList", "GenericList", "Int", "Double", "Bool"):
        return _value(value or "")
    if kind == "TensorList":
        shapes = msgspec.convert(dims, tuple[Dims, ...])
        given = msgspec.convert(strides, tuple[Dims, ...] | None)
        return Tensors(shapes, given or tuple(map(strides_for, shapes)))
    shape = msgspec.convert(dims, Dims)
    return Tensor(
        shape, strides_for(shape) if strides is None else msgspec.convert(strides, Dims), kind
    )


def _value(text: str) -> Argument:
    try:
        if text.startswith("["):
            return tuple(map(_scalar, text[1:-1].replace(",", " ").split()))
        return _scalar(text)
    except ValueError:
        return UNRECORDED


def _scalar(text: str) -> Scalar:
    if text in ("True", "False"):
        return text == "True"
    if not text.removeprefix("-").isdigit():
        return float(text)
    if abs(whole := int(text)) >= 2**64:
        raise ValueError("no integer of PyTorch's is so large")
    return whole


def spelled(call: Call) -> str:
    """As a message shows it: `aten::mm(float 2x3, float 3x4)`."""
    return f"{call.name}({', '.join(map(_spelled, call.args))})" if call.args else call.name


def _spelled(argument: Argument) -> str:
    if isinstance(argument, Tensor):
        return f"{argument.type.removeprefix('c10::')} {sizes(argument.dims)}".strip()
    if isinstance(argument, Tensors):
        return f"{len(argument.dims) or 'many'} tensors"
    if isinstance(argument, tuple):
        return str(list(argument))
    return "?" if argument is UNRECORDED else str(argument)
