"""A tensor's axes, as kernels step along them."""

from collections.abc import Sequence
from math import prod

from hipclaim import Tensor

MAX_RANK = 8


def axes_of(tensor: Tensor) -> list[tuple[int, int]]:
    """Each as (size, stride). A size of 1 gets a stride of 0: its own may not fit in 64 bits."""
    pairs = zip(tensor.dims, tensor.strides, strict=True)
    return [(size, stride if size > 1 else 0) for size, stride in pairs]


def strides_at_rank(tensor: Tensor, rank: int) -> list[int]:
    """Its stride along each axis of a shape that it is broadcast over."""
    return [0] * (rank - len(tensor.dims)) + [stride for _, stride in axes_of(tensor)]


def packed_strides(dims: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(dims[axis + 1 :]) for axis in range(len(dims)))
