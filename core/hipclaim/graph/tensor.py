"""A tensor's description: its shape, its place in memory and its type."""

from collections.abc import Sequence
from functools import cache, lru_cache
from math import prod
from operator import mul

import msgspec

from hipclaim.graph.dtypes import DATA_TYPES, DataType

# A suite has far fewer shapes than tensors, so what follows from a shape is remembered.
SHAPES_KEPT = 2**9


class Tensor(msgspec.Struct, frozen=True):
    uid: int
    name: str
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    virtual: bool = False
    alignment: int = 16
    value: float | None = None  # A scalar baked into the graph.
    runtime_scalar: bool = False  # Passed from host memory at each execution.
    # Batch b starts at the element offsets[b] * ragged_multiplier. This is the offsets' uid.
    ragged_offsets: int | None = None
    ragged_multiplier: int = 1

    @property
    def ragged(self) -> bool:
        return self.ragged_offsets is not None

    @property
    def by_value(self) -> bool:
        return self.value is not None or self.runtime_scalar

    @property
    def in_memory(self) -> bool:
        return not (self.virtual or self.by_value)

    @property
    def type(self) -> DataType:
        return DATA_TYPES[self.dtype]

    @property
    def label(self) -> str:
        """What messages and configuration call it."""
        return self.name or f"uid={self.uid}"

    @property
    def size(self) -> int:
        return prod(self.dims)

    @property
    def span(self) -> int:
        """Elements from the first to the last in memory, holes included."""
        dims, strides = self.dims, self.strides
        if len(dims) != len(strides):
            raise ValueError(f"{self.label} has {len(dims)} dims, but {len(strides)} strides")
        return span_of(tuple(dims), tuple(strides))

    @property
    def nbytes(self) -> int:
        """The size of an engine's buffer, in which fp4 and fp6 are packed."""
        bits = 8 if self.dtype == "int4" else self.type.bits
        return -(-self.span * bits // 8)

    @property
    def nested(self) -> bool:
        """Whether each stride steps over all the smaller ones, so that no two elements meet."""
        return _is_nested(tuple(self.dims), tuple(self.strides))

    @property
    def packed(self) -> bool:
        """Whether it fills its span, in any order of the dims."""
        return _is_packed(tuple(self.dims), tuple(self.strides))

    def has_order(self, order: Sequence[int]) -> bool:
        """Whether strides shrink along `order`. That of a size-1 dim says nothing."""
        dims, strides, previous = self.dims, self.strides, None
        for axis in order:
            if dims[axis] > 1:
                if previous is not None and strides[axis] > previous:
                    return False
                previous = strides[axis]
        return True


@lru_cache(maxsize=SHAPES_KEPT)
def span_of(dims: tuple[int, ...], strides: tuple[int, ...]) -> int:
    return int(1 + sum(map(mul, dims, strides)) - sum(strides))


@lru_cache(maxsize=SHAPES_KEPT)
def _is_packed(dims: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return _is_nested(dims, strides) and span_of(dims, strides) == prod(dims)


@lru_cache(maxsize=SHAPES_KEPT)
def _is_nested(dims: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    extent = 1
    for stride, dim in sorted(zip(strides, dims, strict=True)):
        if dim > 1 and stride < extent:
            return False
        extent += (dim - 1) * stride
    return True


@cache
def channels_first(rank: int) -> tuple[int, ...]:
    return tuple(range(rank))


@cache
def channels_last(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1) if rank > 2 else channels_first(rank)


def strides_for(dims: Sequence[int], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """Packed strides, with the axes in `order` from the slowest to the fastest."""
    strides, step = [0] * len(dims), 1
    for axis in reversed(range(len(dims)) if order is None else order):
        strides[axis] = step
        step *= dims[axis]
    return tuple(strides)
