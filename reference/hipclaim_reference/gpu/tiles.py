"""Large sums of products on a GPU, in tiles: the fast way to what a plain kernel gives.

Both operands are first packed: copied in logical order, with their padding. An op is then only
nested loops that step through the two copies and the output.

Packing turns an infinity, or a value too large or too small to square, into NaN. An output that
comes out NaN is not final: the op's plain kernel must follow, and compute those again.

Values match the plain kernel's to fp64's rounding, and repeat exactly. So do bounds, unless the
operands are packed as floats: see docs/internals/bounds.md. The plain kernel has a thread for each
output. It also takes small and depthwise cases, and those whose copies would need more than a
sixteenth of the worker's memory.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim_reference.gpu.packing import (
    MOST_ELEMENTS,
    Packing,
    Packings,
    Padded,
    Padding,
    Plane,
    fits_floats,
)
from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View

SOURCE = Path(__file__).with_suffix(".hip")

_WALK_RANK = 4
_MOST_PHASES = 4
_PARTIAL_BYTES = 16
_ALIGNMENT = 256
# A plain kernel with fewer outputs than this takes as long, since it leaves the GPU idle.
_FEWEST_BUSY_OUTPUTS = 2**13
# Long sums are split to share the tiles evenly among this many blocks, which an H100 runs at once.
# It is the same on every device, so the order of the additions is too.
_BLOCKS_AT_ONCE = 264
_MOST_ROUNDS = 4
_SHORTEST_PART = 128
_LEAST_FILLED_SHARE = 1 / 16
_LONGEST_PART_IN_FLOATS = 2**14
_PACKED_AT_ONCE = 8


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


class _Shape(NamedTuple):
    kernel: str
    rows: int
    columns: int

    def tiles(self, of: Contraction) -> int:
        down, across = -(-_count(of.rows) // self.rows), -(-_count(of.columns) // self.columns)
        return _count(of.groups) * down * across


_SQUARE, _NARROW = _Shape("square_tiles", 64, 64), _Shape("narrow_tiles", 128, 8)


class _Walk(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", ctypes.c_int * _WALK_RANK),
        ("steps", ctypes.c_int * 3 * _WALK_RANK),
    )


class _DeviceContraction(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.c_int * 3),
        ("walks", _Walk * 4),
        ("along_terms", ctypes.c_int * 2),
    )


class _Phases(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int), ("at", _DeviceContraction * _MOST_PHASES))


def is_large(gpu: Gpu, outputs: int, terms: int) -> bool:
    """Whether tiles would repay their compilation and their launches."""
    return max(outputs, _FEWEST_BUSY_OUTPUTS) * terms >= gpu.least_tiled_work


@dataclass(frozen=True)
class Tiling:
    """The launches for one op of one shape."""

    padded: tuple[Padded, Padded]
    kernel: str
    launches: tuple[tuple[int, _Phases], ...]  # Each with its number of tiles.
    parts: int
    terms: int  # Of the longest sum.

    @classmethod
    def of(cls, a: Padded, b: Padded, contractions: Sequence[Contraction]) -> "Tiling | None":
        """For contractions that together write each output once. None if tiles do not suit."""
        first, terms = contractions[0], [_count(each.terms) for each in contractions]
        groups, rows, columns = map(_count, (first.groups, first.rows, first.columns))
        shape = _NARROW if columns <= 2 * _NARROW.columns else _SQUARE
        tiles = shape.tiles(first)
        outputs = sum(_count([*each.groups, *each.rows, *each.columns]) for each in contractions)
        if (
            max(prod(a.dims), prod(b.dims), outputs, *map(abs, a.before)) > MOST_ELEMENTS
            or any(
                len(_merged(loops)) > _WALK_RANK for each in contractions for loops in each.nests
            )
            or groups * rows * columns < _LEAST_FILLED_SHARE * tiles * shape.rows * shape.columns
            or min(rows, columns) == 1
        ):
            return None
        batches = range(0, len(contractions), _MOST_PHASES)
        launches = (_launch(shape, contractions[i : i + _MOST_PHASES]) for i in batches)
        return cls((a, b), shape.kernel, tuple(launches), _parts(tiles, terms), max(terms))

    def run(self, gpu: Gpu, a: View, b: View, result: Result, rule: DeviceSumRule) -> bool:
        """False, with nothing done, if it would take too much memory. It sets `result.has_nan`."""
        # The products of `sum_of_products` in sums.py.
        passes = [(Plane.VALUE, Plane.VALUE)]
        passes += [(Plane.ERROR, Plane.SIZE_AND_ERROR)] if a.error else []
        passes += [(Plane.SIZE, Plane.ERROR)] if b.error else []
        all_parts = len(passes) * self.parts
        pass_bytes = self.parts * result.size * _PARTIAL_BYTES if all_parts > 1 else 0
        paddings = Padding.of(self.padded[0], a), Padding.of(self.padded[1], b)
        words, size = ("floats", 4) if self._may_pack_floats(a, b, rule) else ("doubles", 8)
        a_bytes, b_bytes = (-(-size * (p.size + 1) // _ALIGNMENT) * _ALIGNMENT for p in paddings)
        start = gpu.spare(_ALIGNMENT + a_bytes + b_bytes + len(passes) * pass_bytes)
        if start is None:
            return False
        # The kernels' `Notes` come first. The gap before each copy holds a 0.
        notes, memory, result.has_nan = ctypes.c_void_p(start), start + _ALIGNMENT, start
        packed = ctypes.c_void_p(memory), ctypes.c_void_p(memory + a_bytes)
        partials = memory + a_bytes + b_bytes if pass_bytes else 0
        parts = np.int32(self.parts)
        items = -(-max(padding.size for padding in paddings) // _PACKED_AT_ONCE)
        for turn, planes in enumerate(passes):
            packings = Packings(*map(Packing, (a, b), paddings, planes, packed))
            gpu.launch(SOURCE, f"pack_{words}", items, packings, notes)
            own = ctypes.c_void_p(partials + turn * pass_bytes)
            for tiles, phases in self.launches:
                args = (*packed, notes, phases, parts, own, result, rule)
                gpu.launch_blocks(SOURCE, f"{self.kernel}_of_{words}", tiles * self.parts, *args)
        if partials:
            counted = (ctypes.c_void_p(partials), parts, np.int32(all_parts))
            gpu.launch(SOURCE, "join_parts", result.size, *counted, result, rule)
        return True

    def _may_pack_floats(self, a: View, b: View, rule: DeviceSumRule) -> bool:
        """Not if sums may be exact: whether one is must not hang on how its squares are rounded."""
        is_short = self.terms <= self.parts * _LONGEST_PART_IN_FLOATS
        return is_short and not rule.exact_squares and fits_floats(a) and fits_floats(b)


def _parts(tiles: int, terms: Sequence[int]) -> int:
    """Into how many it is quickest to split each sum. A tile has so many terms in each phase."""

    def time(parts: int) -> float:
        """In that which a block takes over one term, as measured on an H100."""
        rounds = -(-tiles * parts // _BLOCKS_AT_ONCE)
        joining = 80 + 0.35 * tiles * len(terms) * parts if parts > 1 else 0
        return rounds * (sum(terms) / parts + 60 * len(terms)) + joining

    longest = max(terms) // _SHORTEST_PART
    filling = (min(n * _BLOCKS_AT_ONCE // tiles, longest) for n in range(1, _MOST_ROUNDS + 1))
    return min((1, *filter(None, filling)), key=time)


def _launch(shape: _Shape, phases: Sequence[Contraction]) -> tuple[int, _Phases]:
    on_device = []
    for phase in sorted(phases, key=shape.tiles, reverse=True):
        nests = [_merged(loops) for loops in phase.nests]
        walks = tuple(map(_walk, nests))
        on_device.append(_DeviceContraction(phase.start, walks, _along_terms(*nests[1:])))
    return max(map(shape.tiles, phases)), _Phases(len(phases), tuple(on_device))


def _along_terms(rows: list[Loop], columns: list[Loop], terms: list[Loop]) -> tuple[bool, bool]:
    """For each operand, whether a fetch of neighbouring terms touches less memory than of lines."""

    def run(loops: list[Loop], side: int) -> float:
        return min(loops[0].size, 16) / max(1, abs(loops[0].steps[side])) if loops else 0

    return run(terms, 0) > run(rows, 0), run(terms, 1) > run(columns, 1)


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
