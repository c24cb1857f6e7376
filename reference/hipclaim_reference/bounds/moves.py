"""Moving values by their errors, in the directions of one run. `Noise` says how far."""

from math import inf
from types import ModuleType

from hipclaim.graph.dtypes import DataType
from hipclaim_reference.bounds.narrowing import (
    HUGE,
    SINGLE,
    is_inexact,
    may_have,
    nearest_in,
    rounding_error,
)
from hipclaim_reference.bounds.phases import Array, Phases, Turn, Wheel

# Noise is this many times the largest error that it stands for. That is the bound's margin.
REACH = 3


class Moves:
    def __init__(self, xp: ModuleType, turn: Turn, wheel: Wheel, by_value: bool) -> None:
        """With `by_value`, equal values move alike."""
        self._xp, self._phases, self._by_value = xp, Phases(wheel, turn), by_value
        self._reach, self._is_odd = REACH * turn.sign, turn.draw % 2 == 1
        self.has_moved = False  # Until it has, every turn gives the same run.

    def moved(self, x: Array, error: Array, by_place: bool = False) -> Array:
        self.has_moved = True
        by_value = self._by_value and not by_place
        moved = error * (self._phases.by_value(x) if by_value else self._phases.by_place(x))
        moved *= self._reach
        moved += x
        return moved

    def together(self, x: Array, error: Array) -> Array:
        """Elements over which `error` is broadcast move as one."""
        return x + self._reach * error * self._phases.by_place(error)

    def number(self, value: float, error: float) -> float:
        """It moves alike wherever the formula has it."""
        self.has_moved |= bool(error)
        return value + self._reach * error * self._phases.shared(value) if error else value

    def biased(self, x: Array, share: float) -> Array:
        self.has_moved = True
        return x * (1 + self._reach * share * self._phases.shared())

    def rounded(self, x: Array, dtype: DataType, roundoff: float) -> Array:
        xp = self._xp
        is_off = is_inexact(xp, x) if dtype is SINGLE else nearest_in(xp, x, dtype) != x
        if not is_off.any():
            self._phases.skip()  # So that the later steps keep their angles.
            return self.overflowed(x, dtype)
        error = rounding_error(xp, x, dtype, roundoff).clip(None, HUGE) * is_off
        return self.overflowed(self.moved(x, error), dtype)

    def overflowed(self, x: Array, dtype: DataType | None) -> Array:
        """In every other draw, since a kernel need not make the rounding."""
        if dtype is None or dtype.name != "half" or self._is_odd:
            return x
        return self._xp.where(abs(x) > dtype.largest, x * inf, x)

    def flushed(self, moved: Array, out: Array, dtype: DataType) -> Array:
        """In every other draw an underflow is really 0, which a logarithm or a quotient shows."""
        if not (self._is_odd and may_have(is_tiny := abs(out) < dtype.smallest_normal)):
            return moved
        return self._xp.where(is_tiny, out * 0, moved)
