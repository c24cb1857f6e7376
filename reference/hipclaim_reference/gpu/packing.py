"""An operand's copy for the tiled kernels. The structures are twins of those in packing.hpp."""

import ctypes
from enum import IntEnum
from functools import lru_cache
from math import prod
from typing import NamedTuple

from hipclaim.graph.node import Dims
from hipclaim.util.limits import MAX_RANK
from hipclaim_reference.gpu.structures import View

MOST_ELEMENTS = 2**30  # The kernels count in 32 bits.


class Padded(NamedTuple):
    """The dims of an operand's packed copy, and the zeros that come first along each."""

    dims: Dims
    before: Dims = ()


class Plane(IntEnum):
    VALUE = 0
    ERROR = 1
    SIZE = 2
    SIZE_AND_ERROR = 3


class Axis(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint) for name in ("size", "before", "held", "multiplier", "shift")),
        ("stride", ctypes.c_longlong),
    )

    @classmethod
    def of(cls, size: int, before: int, held: int, stride: int) -> "Axis":
        # The multiplier is too large by less than 1, and so no quotient by as much as 1 / size.
        shift = (MOST_ELEMENTS * size - 1).bit_length()
        return cls(
            size, before, min(held, 2 * MOST_ELEMENTS), -(-(2**shift) // size), shift, stride
        )

    @property
    def is_bare(self) -> bool:
        return not self.before and self.held == self.size


class Padding(ctypes.Structure):
    _fields_ = (("size", ctypes.c_uint), ("rank", ctypes.c_int), ("axes", Axis * MAX_RANK))

    @classmethod
    def of(cls, padded: Padded, operand: View) -> "Padding":
        rank = operand.rank
        return _padding(padded, tuple(operand.dims[:rank]), tuple(operand.strides[:rank]))


class Packing(ctypes.Structure):
    _fields_ = (
        ("operand", View),
        ("padding", Padding),
        ("plane", ctypes.c_int),
        ("packed", ctypes.c_void_p),
    )


Packings = Packing * 2


def fits_floats(operand: View) -> bool:
    stored = operand.format
    return not operand.error and (stored.bits <= 16 or 0 < stored.precision <= 24)


@lru_cache(maxsize=256)
def _padding(padded: Padded, dims: Dims, strides: Dims) -> Padding:
    """In as few axes as can be, since each costs a division."""
    *outer, innermost = map(Axis.of, padded.dims, padded.before or [0] * len(dims), dims, strides)
    axes = [innermost]
    for axis in reversed(outer):
        inner = axes[-1]
        if axis.is_bare and inner.is_bare and axis.stride == inner.size * inner.stride:
            size = axis.size * inner.size
            axes[-1] = Axis.of(size, 0, size, inner.stride)
        else:
            axes.append(axis)
    return Padding(prod(padded.dims), len(axes), tuple(axes))
