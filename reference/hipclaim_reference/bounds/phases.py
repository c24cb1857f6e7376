"""The seeded directions of a formula's noise, alike in NumPy and PyTorch, and on every device."""

from functools import cache, lru_cache
from math import cos, pi, prod, sin
from random import Random
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # NumPy's or PyTorch's.

_OFFSETS = 2**16
_KEPT_SIZE = 2**16
_MULTIPLIERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)


class Turn(NamedTuple):
    """Each rounding of a draw has an angle. One run takes its cosine, and another its sine, so that
    between them they show its whole size, whatever the angle."""

    draw: int
    is_sine: bool = False
    sign: int = 1


class Wheel:
    """The cosines and sines of many random angles. A step takes a slice, which costs nothing."""

    def __init__(self, xp: ModuleType) -> None:
        self.xp = xp
        self._size, self._tables = (_KEPT_SIZE, _kept_tables()) if xp is np else (-1, ())

    def slice(self, like: Array, offset: int, is_sine: bool) -> Array:
        size = prod(like.shape)
        if size > self._size:
            self._size, self._tables = size, _tables(self.xp, size, like.device)
        table = self._tables[is_sine]
        if not like.shape:
            return float(table[offset])
        return table[offset : offset + size].reshape(like.shape)


class Phases:
    """Numbers from -1 to 1, for the steps of one run in order."""

    def __init__(self, wheel: Wheel, turn: Turn) -> None:
        self._wheel, self._turn, self._random = wheel, turn, Random(turn.draw)

    def shared(self, key: float | None = None) -> float:
        """One for all elements. With a key, it is the same each time that the run asks."""
        share = self._random.random() if key is None else _share(f"{self._turn.draw} {key!r}")
        return (sin if self._turn.is_sine else cos)(2 * pi * share)

    def by_place(self, like: Array) -> Array:
        return self._wheel.slice(like, self._random.getrandbits(16), self._turn.is_sine)

    def skip(self) -> None:
        """In place of `by_place`, for a step that needs none."""
        self._random.getrandbits(16)

    def by_value(self, values: Array) -> Array:
        """Equal values get equal phases, as they get equal rounding errors."""
        xp = self._wheel.xp
        bits = values.reshape(-1).view(xp.int64) ^ self._random.getrandbits(62)
        return (xp.sin if self._turn.is_sine else xp.cos)(_angles(xp, bits)).reshape(values.shape)


@lru_cache(maxsize=1024)
def _share(seed: str) -> float:
    return Random(seed).random()


def _tables(xp: ModuleType, size: int, device: object) -> tuple[Array, ...]:
    angles = _angles(xp, xp.arange(size + _OFFSETS, dtype=xp.int64, device=device) + 1)
    return xp.cos(angles), xp.sin(angles)


@cache
def _kept_tables() -> tuple[Array, ...]:
    """In fp64, as what they multiply is. Making them takes longer than a small formula's run."""
    return tuple(table.astype(np.float64) for table in _tables(np, _KEPT_SIZE, "cpu"))


def _angles(xp: ModuleType, keys: Array) -> Array:
    for multiplier in _MULTIPLIERS:
        keys = (keys ^ ((keys >> 32) & 0xFFFFFFFF)) * multiplier
    return xp.asarray(keys >> 40, dtype=xp.float32) * (pi / 2**23)
