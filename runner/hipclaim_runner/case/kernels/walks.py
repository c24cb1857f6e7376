"""Sharing a tensor out among threads in runs, so that neighbouring threads touch nearby memory."""

import ctypes
from functools import lru_cache
from math import prod
from typing import NamedTuple

from hipclaim.graph.tensor import strides_for

# The twins of those in large_tensors.hip.
FILL_RUN = 16
COMPARE_RUN = 4
_WALK_AXES = 3
OCTET = 8
_SPACING = 0x9E3779B97F4A7C15  # That of `spaced` in generator.hpp.

Sizes = tuple[int, ...]


class Walk(ctypes.Structure):
    """The twin of the one in large_tensors.hip."""

    _fields_ = (
        ("runs", ctypes.c_uint),
        ("sizes", ctypes.c_uint * _WALK_AXES),
        ("steps", ctypes.c_uint * 2 * _WALK_AXES),
        ("along_run", ctypes.c_uint * 2),
        ("length", ctypes.c_uint),
        ("short_length", ctypes.c_uint),
        ("first_short", ctypes.c_uint),
    )


class Within(ctypes.Structure):
    """The twin of the one in large_tensors.hip."""

    _fields_ = (("index_step", ctypes.c_longlong), ("counters", ctypes.c_ulonglong * OCTET))


class _Axis(NamedTuple):
    size: int
    offset: int  # Its stride in memory,
    index_step: int  # and in logical order.

    def step(self, places: int = 1) -> tuple[int, int]:
        return self.offset * places, self.index_step * places


_NO_AXIS = _Axis(1, 0, 0)


@lru_cache(maxsize=256)
def in_memory_order(dims: Sizes, strides: Sizes, longest: int) -> Walk | None:
    """Neighbouring threads have neighbouring elements. None if no `Walk` can hold the layout."""
    return _along(_slowest_first(dims, strides), longest)


@lru_cache(maxsize=256)
def in_octets(dims: Sizes, strides: Sizes, longest: int) -> tuple[Walk, Within] | None:
    """The same over eights of neighbouring elements."""
    *others, inner = _slowest_first(dims, strides)
    if inner.offset != 1 or inner.size % OCTET or any(axis.offset % OCTET for axis in others):
        return None
    axes = [axis._replace(offset=axis.offset // OCTET) for axis in others]
    walk = _along([*axes, _Axis(inner.size // OCTET, 1, inner.index_step * OCTET)], longest)
    if walk is None:
        return None
    steps = (*(place * inner.index_step for place in range(1, OCTET)), walk.along_run[1])
    return walk, Within(inner.index_step, tuple(step * _SPACING % 2**64 for step in steps))


def _along(axes: list[_Axis], longest: int) -> Walk | None:
    if len(axes) > _WALK_AXES:
        return None
    outer, cut, inner = [_NO_AXIS, *axes, _NO_AXIS] if len(axes) == 1 else [_NO_AXIS, *axes][-3:]
    parts = -(-cut.size // longest)
    length = -(-cut.size // parts)
    return _walk(
        [outer, cut._replace(size=parts), inner],
        cut.step(parts),
        (length, length - 1, cut.size - (length - 1) * parts),
    )


@lru_cache(maxsize=256)
def in_both_orders(dims: Sizes, strides: Sizes, longest: int) -> Walk | None:
    """For a tensor that is read beside one in logical order: threads follow that one, and their
    runs follow this one's memory."""
    *others, cut = _slowest_first(dims, strides)
    if len(dims) > _WALK_AXES or cut.index_step == 1:
        return in_memory_order(dims, strides, longest)
    outer, inner = [_NO_AXIS, *sorted(others, key=lambda axis: -axis.index_step)][-2:]
    length = min(longest, cut.size)
    tiles = _Axis(-(-cut.size // length), *cut.step(length))
    return _walk([outer, tiles, inner], cut.step(), (length, cut.size % length, cut.size // length))


def _slowest_first(dims: Sizes, strides: Sizes) -> list[_Axis]:
    return sorted(map(_Axis, dims, strides, strides_for(dims)), key=lambda axis: -axis.offset)


def _walk(
    axes: list[_Axis], along_run: tuple[int, int], lengths: tuple[int, int, int]
) -> Walk | None:
    sizes, steps = tuple(axis.size for axis in axes), tuple(axis.step() for axis in axes)
    runs = prod(sizes)
    if not all(0 <= number < 2**32 for step in ((runs,), along_run, *steps) for number in step):
        return None
    return Walk(runs, sizes, steps, along_run, *lengths)
