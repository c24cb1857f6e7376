"""A `Gemm` in the form that the kernels take: the twins of the structures in walks.hpp."""

import ctypes
from collections.abc import Iterable
from math import prod

from hipclaim_engines.hip.launch import tiles_in
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import Gemm, Space

CHUNK_SIZE = 8

# A size, and the steps in memory, down the image and across it.
Digit = tuple[int, int, int, int]


def in_whole_chunks(channels: int) -> int:
    return tiles_in(channels, CHUNK_SIZE) * CHUNK_SIZE


def _unsigned(*names: str) -> tuple[tuple[str, type[ctypes.c_uint32]], ...]:
    return tuple((name, ctypes.c_uint32) for name in names)


class Divisor(ctypes.Structure):
    _fields_ = _unsigned("value", "multiplier", "shift")

    @classmethod
    def of(cls, value: int) -> "Divisor":
        value = max(value, 1)
        shift = (value - 1).bit_length()
        return cls(value, ((2**shift - value) << 32) // value + 1, shift)


class _Move(ctypes.Structure):
    _fields_ = _unsigned("offset", "down", "across")


class Walk(ctypes.Structure):
    _fields_ = (
        ("middle", Divisor),
        ("fast", Divisor),
        ("steps", _Move * 3),
        *_unsigned("count", "limit"),
    )

    @classmethod
    def of(cls, digits: Iterable[Digit], ends_in_channels: bool = False) -> "Walk":
        """Digits that continue one another are joined, which saves the kernel its divisions."""
        *slower, (limit, *steps) = digits
        joined = [(in_whole_chunks(limit) if ends_in_channels else limit, *steps)]
        padding = joined[0][0] - limit
        for digit in reversed(slower):
            size, *steps = joined[0]
            may_grow = len(joined) > 1 or not padding
            if size == 1:
                joined[0] = digit
            elif may_grow and list(digit[1:]) == [size * step for step in steps]:
                joined[0] = (size * digit[0], *steps)
            elif digit[0] != 1:
                joined.insert(0, digit)
        sizes, *parts = zip(*[(1, 0, 0, 0)] * (3 - len(joined)), *joined, strict=True)
        moves, count = tuple(zip(*parts, strict=True)), prod(sizes)
        return cls(Divisor.of(sizes[1]), Divisor.of(sizes[2]), moves, count, sizes[2] - padding)


class _Operand(ctypes.Structure):
    _fields_ = (
        ("lines", Walk),
        ("terms", Walk),
        ("origin", _Move),
        *_unsigned("group", "height", "width"),
    )


class _Result(ctypes.Structure):
    _fields_ = (
        ("rows", Walk),
        ("columns", Walk),
        *_unsigned("origin", "group"),
        ("along_rows", ctypes.c_bool),
        ("in_chunks", ctypes.c_bool),
    )


class Product(ctypes.Structure):
    _fields_ = (
        ("a", _Operand),
        ("b", _Operand),
        ("c", _Result),
        *((name, Divisor) for name in ("column_tiles", "row_tiles", "groups")),
        *_unsigned("splits", "split_steps", "sums"),
    )

    @classmethod
    def of(cls, gemm: Gemm, for_weights: bool) -> "Product":
        """Its matrices alone. The result's channels become its columns."""

        def walk(space: Space, tensor: str, moves: bool = False) -> Walk:
            digits = ((n, getattr(s, tensor), moves * s.down, moves * s.across) for n, s in space)
            return Walk.of(digits, space is not (gemm.terms if for_weights else gemm.columns))

        origin, group, moves = gemm.origin, gemm.group, _leaves_image(gemm)
        plain = _Operand(
            walk(gemm.rows, "plain"), walk(gemm.terms, "plain"), (origin.plain,), group.plain
        )
        gathered = _Operand(
            walk(gemm.columns, "gathered", moves),
            walk(gemm.terms, "gathered", moves),
            (origin.gathered, origin.down, origin.across),
            group.gathered,
            *gemm.image,
        )
        sides = [walk(gemm.rows, "result"), walk(gemm.columns, "result")]
        order = 1 if for_weights else -1
        along_rows = gemm.result_runs_along_rows() == for_weights
        result = _Result(*sides[::order], origin.result, group.result, along_rows)
        return cls(*(plain, gathered)[::order], result)


def _leaves_image(gemm: Gemm) -> bool:
    for axis, side in zip(("down", "across"), gemm.image, strict=True):
        spans = [(size - 1) * getattr(step, axis) for size, step in (*gemm.columns, *gemm.terms)]
        lowest = getattr(gemm.origin, axis) + sum(span for span in spans if span < 0)
        if lowest < 0 or lowest + sum(map(abs, spans)) >= side:
            return True
    return False
