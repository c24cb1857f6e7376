"""One call of an op as a trace records it, and what a converter makes of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.wanted import Assuming, Refused

# By the names of C++ types, which differ between compilers.
_DTYPES = {
    "float": "float",
    "double": "double",
    "c10::Half": "half",
    "c10::BFloat16": "bfloat16",
    "c10::Float8_e4m3fn": "fp8_e4m3",
    "c10::Float8_e5m2": "fp8_e5m2",
    "c10::Float8_e4m3fnuz": "fp8_e4m3_fnuz",
    "c10::Float8_e5m2fnuz": "fp8_e5m2_fnuz",
    "c10::Float8_e8m0fnu": "fp8_e8m0",
    "bool": "boolean",
    "signed char": "int8",
    "int": "int32",
    **dict.fromkeys(("short int", "short"), "int16"),
    **dict.fromkeys(("long int", "long", "long long", "long long int", "__int64"), "int64"),
    "unsigned char": "uint8",
    **dict.fromkeys(("short unsigned int", "unsigned short"), "uint16"),
    "unsigned int": "uint32",
}


@dataclass(frozen=True, slots=True)
class Tensor:
    dims: Dims
    strides: Dims
    type: str  # As recorded, such as `c10::Half`.

    @property
    def dtype(self) -> str:
        if self.type not in _DTYPES:
            raise HipclaimError(f"a graph has no type for {self.type}")
        return _DTYPES[self.type]


@dataclass(frozen=True, slots=True)
class Tensors:
    """A list of tensors. It has no types, and one of more than 30 is recorded as empty."""

    dims: tuple[Dims, ...]
    strides: tuple[Dims, ...]


class Unrecorded(Enum):
    VALUE = "?"


UNRECORDED = Unrecorded.VALUE
Scalar = bool | int | float
# A trace does not tell None from an undefined tensor, a string, a device or a generator.
Argument = Tensor | Tensors | Scalar | tuple[Scalar, ...] | Unrecorded | None


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    args: tuple[Argument, ...] = ()  # In the order of the op's schema.
    inner: tuple["Call", ...] = ()  # The ops that it called.
    kernels: tuple[str, ...] = ()  # Those that it launched itself, if the trace has the device's.

    def inside(self, *names: str) -> Iterator["Call"]:
        """The calls of these ops within it, at any depth."""
        for call in self.inner:
            if call.name in names:
                yield call
            yield from call.inside(*names)

    def tensor(self, index: int) -> Tensor:
        if not isinstance(value := self._argument(index), Tensor):
            raise _unexpected(index, "tensor")
        if 0 in value.dims:
            raise HipclaimError("a tensor has no elements")
        if not all(0 < size < 2**63 for size in value.dims):
            raise HipclaimError("a tensor has a size that is negative, or too large for PyTorch")
        if len(value.strides) != len(value.dims):
            raise HipclaimError("a tensor has no strides, so it is sparse or in a private layout")
        return value

    def optional_tensor(self, index: int) -> Tensor | None:
        value = self.args[index] if index < len(self.args) else None
        if value is None or value is UNRECORDED or (isinstance(value, Tensor) and 0 in value.dims):
            return None
        return self.tensor(index)

    def number(self, index: int, default: float | None = None) -> float:
        if not isinstance(value := self._argument(index, default), int | float):
            raise _unexpected(index, "real number")
        return float(value)

    def integer(self, index: int, default: int | None = None) -> int:
        if not isinstance(value := self._argument(index, default), int):
            raise _unexpected(index, "whole number")
        return int(value)

    def flag(self, index: int, default: bool | None = None) -> bool:
        return bool(self.integer(index, default))

    def integers(self, index: int, default: Dims | None = None) -> Dims:
        value = self._argument(index, default)
        values = value if isinstance(value, tuple) else (value,)
        whole = tuple(int(each) for each in values if isinstance(each, int))
        if len(whole) != len(values):
            raise _unexpected(index, "list of whole numbers")
        return whole

    def flags(self, index: int) -> tuple[bool, ...]:
        return tuple(map(bool, self.integers(index)))

    def _argument(self, index: int, default: Argument = None) -> Argument:
        value = self.args[index] if index < len(self.args) else None
        if value is UNRECORDED:
            raise HipclaimError(
                "an argument's value is complex or not recorded, as none is before PyTorch 2.1"
            )
        return default if value is None else value


def _unexpected(index: int, kind: str) -> HipclaimError:
    return HipclaimError(f"argument {index + 1} is not recorded as a {kind}")


class Wrapper(Exception):
    """Raised by a converter, before it yields, if the ops inside this call do all its work."""


# Raises `HipclaimError` to refuse what is left of the call.
Converter = Callable[[Call], Iterable[Assuming | Refused]]
