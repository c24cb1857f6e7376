"""Large sums of products on a GPU, in tiles: the fast way to what a plain kernel gives.

Both operands are first packed: copied to fp64 in logical order, with their padding. An op is then
only nested loops that step through the two copies and the output.

Packing turns an infinity, or a value too large or too small to square, into NaN. An output that
comes out NaN is not final: the op's plain kernel must follow, and compute those again.

Values and bounds match the plain kernel's to fp64's rounding, and repeat exactly. That kernel has a
thread for each output. It also takes small and depthwise cases, and those whose copies would need
more than a sixteenth of the worker's memory.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim.graph.node import Dims
from hipclaim.util.limits import MAX_RANK
from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View

SOURCE = Path(__file__).with_suffix(".hip")

_WALK_RANK = 4
_MOST_ELEMENTS = 2**30  # The kernels count in 32 bits.
_PARTIAL_BYTES = 16
_ALIGNMENT = 256
# A plain kernel with fewer outputs than this takes as long, since it leaves the GPU idle.
_FEWEST_BUSY_OUTPUTS = 2**13
# Long sums are split until there are up to this many tiles: two rounds of an H100's blocks.
# It is the same on every device, so the order of the additions is too.
_ENOUGH_TILES = 528
_SHORTEST_PART = 256
_LEAST_FILLED_SHARE = 1 / 16


class Loop(NamedTuple):
    """So many steps, each this far in the two packed operands and in the output."""

    size: int
    a: int = 0
    b: int = 0
    out: int = 0

    @property
    def steps(self) -> tuple[int, int, int]:
        return self.a, self.b, self.out


class Contraction(NamedTuple):
    """For each group, out[row, column] is the sum over terms of a[row, term] * b[column, term].

    Loops are listed from the outermost.
    """

    groups: Sequence[Loop]
    rows: Sequence[Loop]
    columns: Sequence[Loop]
    terms: Sequence[Loop]
    start: tuple[int, int, int] = (0, 0, 0)  # In a, in b and in the output.

    @property
    def nests(self) -> tuple[Sequence[Loop], ...]:
        return self.groups, self.rows, self.columns, self.terms


class Padded(NamedTuple):
    """The dims of an operand's packed copy, and the zeros that come first along each."""

    dims: Dims
    before: Dims = ()


class _Plane(IntEnum):
    VALUE = 0
    ERROR = 1
    SIZE = 2
    SIZE_AND_ERROR = 3


class _Shape(NamedTuple):
    kernel: str
    rows: int
    columns: int

    def tiles(self, of: Contraction) -> int:
        down, across = -(-_count(of.rows) // self.rows), -(-_count(of.columns) // self.columns)
        return _count(of.groups) * down * across


_SQUARE, _NARROW = _Shape("square_tiles", 64, 64), _Shape("narrow_tiles", 128, 8)


class _Padding(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_int),
        ("dims", ctypes.c_int * MAX_RANK),
        ("before", ctypes.c_int * MAX_RANK),
        ("multipliers", ctypes.c_uint * MAX_RANK),
        ("shifts", ctypes.c_int * MAX_RANK),
    )

    @classmethod
    def of(cls, dims: Dims, before: Dims) -> "_Padding":
        # A multiplier is too large by less than 1, and so no quotient by as much as 1 / dim.
        shifts = tuple((_MOST_ELEMENTS * dim - 1).bit_length() for dim in dims)
        multipliers = tuple(-(-(2**shift) // dim) for shift, dim in zip(shifts, dims, strict=True))
        return cls(prod(dims), dims, before, multipliers, shifts)


class _Walk(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", ctypes.c_int * _WALK_RANK),
        ("steps", ctypes.c_int * 3 * _WALK_RANK),
    )


class _DeviceContraction(ctypes.Structure):
    _fields_ = (("start", ctypes.c_int * 3), ("walks", _Walk * 4))


def is_large(gpu: Gpu, outputs: int, terms: int) -> bool:
    """Whether tiles would repay their compilation and their launches."""
    return max(outputs, _FEWEST_BUSY_OUTPUTS) * terms >= gpu.least_tiled_work


@dataclass(frozen=True)
class Tiling:
    """The launches for one op of one shape."""

    paddings: tuple[_Padding, ...]
    kernel: str
    launches: tuple[tuple[int, _DeviceContraction], ...]  # Each with its number of tiles.
    parts: int

    @classmethod
    def of(cls, a: Padded, b: Padded, contractions: Sequence[Contraction]) -> "Tiling | None":
        """For contractions that together write each output once. None if tiles do not suit."""
        walks = [[_merged(loops) for loops in each.nests] for each in contractions]
        first, terms = contractions[0], max(_count(each.terms) for each in contractions)
        groups, rows, columns = map(_count, (first.groups, first.rows, first.columns))
        shape = _NARROW if columns <= 2 * _NARROW.columns else _SQUARE
        tiles = shape.tiles(first)
        outputs = sum(_count([*each.groups, *each.rows, *each.columns]) for each in contractions)
        if (
            max(prod(a.dims), prod(b.dims), outputs, *map(abs, a.before)) > _MOST_ELEMENTS
            or any(len(loops) > _WALK_RANK for each in walks for loops in each)
            or groups * rows * columns < _LEAST_FILLED_SHARE * tiles * shape.rows * shape.columns
            or min(rows, columns) == 1
        ):
            return None
        launches = (
            (shape.tiles(each), _DeviceContraction(each.start, tuple(map(_walk, own))))
            for each, own in zip(contractions, walks, strict=True)
        )
        paddings = (_Padding.of(*a), _Padding.of(*b))
        parts = max(1, min(_ENOUGH_TILES // tiles, terms // _SHORTEST_PART))
        return cls(paddings, shape.kernel, tuple(launches), parts)

    def run(self, gpu: Gpu, a: View, b: View, result: Result, rule: DeviceSumRule) -> bool:
        """False, with nothing done, if it would take too much memory."""
        # The products of `sum_of_products` in sums.py.
        passes = [(_Plane.VALUE, _Plane.VALUE)]
        passes += [(_Plane.ERROR, _Plane.SIZE_AND_ERROR)] if a.error else []
        passes += [(_Plane.SIZE, _Plane.ERROR)] if b.error else []
        all_parts = len(passes) * self.parts
        pass_bytes = self.parts * result.size * _PARTIAL_BYTES if all_parts > 1 else 0
        a_bytes, b_bytes = (-(-8 * each.size // _ALIGNMENT) * _ALIGNMENT for each in self.paddings)
        memory = gpu.spare(a_bytes + b_bytes + len(passes) * pass_bytes)
        if memory is None:
            return False
        packed = ctypes.c_void_p(memory), ctypes.c_void_p(memory + a_bytes)
        partials = memory + a_bytes + b_bytes if pass_bytes else 0
        parts = np.int32(self.parts)
        for turn, planes in enumerate(passes):
            for view, padding, plane, to in zip((a, b), self.paddings, planes, packed, strict=True):
                gpu.launch(SOURCE, "pack", padding.size, view, padding, np.int32(plane), to)
            own = ctypes.c_void_p(partials + turn * pass_bytes)
            for tiles, contraction in self.launches:
                args = (*packed, contraction, parts, own, result, rule)
                gpu.launch_blocks(SOURCE, self.kernel, tiles * self.parts, *args)
        if partials:
            counted = (ctypes.c_void_p(partials), parts, np.int32(all_parts))
            gpu.launch(SOURCE, "join_parts", result.size, *counted, result, rule)
        return True


def _count(loops: Sequence[Loop]) -> int:
    return prod(loop.size for loop in loops)


def _merged(loops: Sequence[Loop]) -> list[Loop]:
    """The same steps in as few loops as can be, the innermost first."""
    if not _count(loops):
        return [Loop(0)]
    merged: list[Loop] = []
    for loop in reversed(loops):
        if merged and loop.steps == tuple(merged[-1].size * step for step in merged[-1].steps):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * loop.size)
        elif loop.size > 1:
            merged.append(loop)
    return merged


def _walk(loops: Sequence[Loop]) -> _Walk:
    sizes, steps = tuple(loop.size for loop in loops), tuple(loop.steps for loop in loops)
    return _Walk(prod(sizes), len(loops), sizes, steps)
