"""Noise in place of each rounding of a formula. docs/internals/ops/user.md explains the sizes.

A front end runs the formula in fp64, hands each step's result to a `Noise`, and goes on with what
that returns. The arrays are NumPy's or PyTorch's, and none is changed in place.
"""

from collections.abc import Callable
from math import inf, prod
from types import ModuleType

import numpy as np

from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim_reference.bounds.drift import SHORT_SUM, Addends
from hipclaim_reference.bounds.estimate import narrowing_roundoff
from hipclaim_reference.bounds.functions import FUNCTIONS
from hipclaim_reference.bounds.moves import Moves
from hipclaim_reference.bounds.narrowing import (
    HUGE,
    SINGLE,
    TF32,
    at_most,
    constant_error,
    is_inexact,
    may_have,
    nearest_in,
    rounding_error,
)
from hipclaim_reference.bounds.phases import Array, Turn, Wheel
from hipclaim_reference.bounds.setting import Setting
from hipclaim_reference.bounds.sums import NARROW_MARGIN, TRUNCATION, operand_roundoff
from hipclaim_reference.bounds.ties import Orders

__all__ = ["FUNCTIONS", "Noise", "Unseen"]

# In unit round-offs. One is IEEE 754's; the others allow for a kernel's other order of steps.
_OPERATION = 3
# The hardware's fast forms. The least exact, tanh, is good to about 11 bits.
APPROXIMATE_RELATIVE, APPROXIMATE_ABSOLUTE = 2.0**-11, 2.0**-20
# Terms whose sum's square is this share of the most that it could be are all but equal.
_ALIKE = 0.99
_SMALL_WHOLE = 256
_NUMBERS = (int, float)
_WIDEST_EXPONENT = 88  # Of an exponential that fp32 holds.
# On an H200, cuBLAS split products of matrices with 129 terms, and none with fewer.
_LONGEST_UNSPLIT = 128


class Unseen(Exception):
    """A step whose roundings are hidden. To take it for one rounding would fail right kernels."""

    is_advice = True

    def __init__(self, step: str) -> None:
        advice = "write it in simpler steps, or give the op a bound"
        super().__init__(f"no bound can be derived through {step}: {advice}")


class Noise:
    """That of one run. With no `turn` it is silent, and the run gives the reference."""

    def __init__(
        self,
        xp: ModuleType,
        setting: Setting,
        turn: Turn | None = None,
        wheel: Wheel | None = None,
        orders: Orders | None = None,
    ) -> None:
        self._xp, self._setting, self._numerics = xp, setting, setting.numerics
        self.is_silent, self._accumulator = turn is None, setting.accumulator
        self._unit, self._draw = self._accumulator.roundoff, turn.draw if turn else 0
        self.moves = Moves(xp, turn or Turn(0), wheel or Wheel(xp), setting.has_few_values)
        self.may_be_single = setting.accumulator.bits > SINGLE.bits and not self.is_silent
        self.may_narrow = self._numerics.narrow_intermediates and not self.is_silent
        self._narrow = setting.narrow if self.may_narrow else None
        # Of the latest sum: its shape, and its second operand, which may be a maximum or a mean.
        self._centred: tuple[Array, Array] = (None, 0.0)
        self._shift: Array = 0.0  # That operand, if the sum's exponential was taken.
        self._exponent: Array = 0.0  # The argument of the latest exponential.
        self._latest_sum = (-1, 0)  # Its elements and terms, until more than a factor is applied.
        self.orders = orders or Orders(xp)
        self.argsort = self.orders.argsort
        self.has_steps = False
        self.coarse_steps = 0  # Roundings to fewer bits than the accumulator has.
        self.last_casts: list[tuple[DataType, Array, Array]] = []  # Each before, and after.

    def begin_step(self, reads_narrow: bool, is_single: bool = False) -> None:
        """Only what is made from 16-bit values may be narrowed, and so not a table of angles.
        A step that the formula itself takes in fp32 has fp32's errors in an fp64 case too."""
        self._accumulator = (
            SINGLE if is_single and self.may_be_single else self._setting.accumulator
        )
        self._unit = self._accumulator.roundoff
        self._narrow = self._setting.narrow if self.may_narrow and reads_narrow else None

    def stepped(self, *operands: Array) -> None:
        """The formula has compared or rounded floats. Unless all are known and free of noise, its
        result may jump."""
        if not (self.is_silent or self.has_steps):
            xp, is_known = self._xp, operands and self._setting.accumulator is SINGLE
            arrays = (xp.asarray(x, dtype=xp.float64) for x in operands)
            self.has_steps = not is_known or any(is_inexact(xp, x).any() for x in arrays)

    def argmax(self, keys: Array, axis: int, largest: bool = True) -> Array:
        """Its ties are open; but that of a mask means the first place that is set."""
        is_set, is_clear = keys == 1, keys == 0
        is_mask = (is_set | is_clear).all() and is_set.any() and is_clear.any()
        # Small whole inputs may look like a mask by chance.
        is_first = bool(is_mask) and not self._setting.has_few_values
        return self.orders.argmax(keys, axis, largest, is_first)

    def input(self, x: Array, error: Array | None = None) -> Array:
        """`error` is the bound of the node that computed it."""
        if self.is_silent:
            return x
        if error is not None:
            self.coarse_steps += 1
            x = self._xp.where(error < inf, self.moves.moved(x, error), self._xp.nan)
        if self._setting.accumulator is SINGLE:
            x = self.moves.rounded(x, SINGLE, self._unit)
        return self.operand(x)

    def constant(self, value: Array) -> Array:
        """A kernel holds it in the type in which it takes this step."""
        dtype = self._narrow or self._accumulator
        if self.is_silent or dtype.bits > SINGLE.bits:
            return value
        self.coarse_steps += dtype is self._narrow
        if not isinstance(value, _NUMBERS):
            return self.moves.rounded(value, dtype, dtype.roundoff)
        return self.moves.number(value, constant_error(value, dtype))

    def added(self, out: Array, a: Array, b: Array) -> Array:
        """The error goes by the operands, since a kernel may scale each before it adds them."""
        if self.is_silent:
            return out
        size_a, size_b = abs(a), abs(b)
        error = (size_a + size_b) * (_OPERATION * self._unit)
        if self._narrow:
            error = error + self._narrowing(out, self._narrow)
        if self._latest_sum[0] == _count(out):
            error = error + self._started_from(size_a, size_b)
        error = at_most(error, HUGE)
        for size in (size_a, size_b):
            if not isinstance(size, _NUMBERS) or size == 0:
                error = _none_where(size == 0, error)
            elif size <= _SMALL_WHOLE and float(size).is_integer():  # As in (1 - mask) * -1e9.
                error = error * ((out != out.round()) | (abs(out) > _SMALL_WHOLE))
        if _count(b):
            self._centred = out.shape, size_b
        return self.moves.overflowed(self.moves.moved(out, error), self._narrow)

    def multiplied(self, out: Array, a: Array, b: Array) -> Array:
        if self.is_silent:
            return out
        error = abs(out) * (_OPERATION * self._unit)
        if self._narrow:
            error = error + self._narrowing(out, self._narrow)
        error = _none_where(out == 1, at_most(error, HUGE))  # A product of masks is a mask.
        moved = self._result(out, error)
        return self._squared(moved) if a is b and self._numerics.one_pass_variance else moved

    def function(self, name: str, out: Array, *args: Array) -> Array:
        if name in ("remainder", "fmod"):
            self.stepped()
        if self.is_silent:
            return out
        exponent = args[1] if name == "power" and isinstance(args[1], _NUMBERS) else None
        if exponent == 2:
            return self.multiplied(out, args[0], args[0])
        self._latest_sum = (-1, 0)
        if name in ("exp", "exp2"):
            self._shift = self._centred[1] if self._centred[0] == out.shape else 0.0
        xp, size, (ulps, more) = self._xp, abs(out), FUNCTIONS[name]
        flushed = at_most(size, self._accumulator.smallest_normal)
        error = size * (2 * ulps * self._unit) + flushed
        if more:
            error = error + more(xp, size, *args) * self._unit
        if name in ("exp", "expit"):
            self._exponent = args[0]
        elif name == "log" and _count(self._exponent) and self._exponent.shape == out.shape:
            # A kernel may stay among logarithms, and take log(1 - p) as log(p) - x.
            error = error + abs(self._exponent).clip(None, _WIDEST_EXPONENT) * self._unit
        if self._numerics.approximate_functions:
            # Its error is a smooth function of the argument, so a sum does not average it away.
            self.coarse_steps += 1
            error = error + size * APPROXIMATE_RELATIVE + self._approximate_floor(name, *args)
            out = self.moves.biased(out, APPROXIMATE_RELATIVE / 2)
        if self._narrow:
            # A kernel may spell these out, around 1 + exp(x).
            spelt = 3 * size if name == "expit" else 2 * size + 1 if "logaddexp" in name else size
            error = error + self._narrowing(spelt, self._narrow)
        return self._result(out, xp.where(error < inf, error, 0.0))

    def contracted(
        self, out: Array, squares: Array, terms: int, count: Callable[[], Array]
    ) -> Array:
        """A product of matrices. `count` gives how many of each sum's terms are not 0."""
        # Eager PyTorch lets cuBLAS add a long one's parts in 16 bits.
        is_split = self._narrow is not None and terms > _LONGEST_UNSPLIT
        may_drift = terms > SHORT_SUM and not self._setting.has_few_values
        present = count() if may_drift and (out * out > SHORT_SUM * squares).any() else None
        return self.summed(out, squares, terms, is_split=is_split, present=present)

    def summed(
        self,
        out: Array,
        squares: Array,
        terms: Array,
        is_signed: bool = True,
        is_split: bool = False,
        addends: Addends | None = None,
        present: Array | None = None,
    ) -> Array:
        """`squares` is the sum of the squared terms. Unless `is_signed`, none is negative.
        The terms themselves, or else how many are not 0, show whether their roundings cancel."""
        if self.is_silent:
            return out
        xp, texture, narrow = self._xp, self._setting.texture, self._setting.narrow
        root, size = xp.sqrt(squares), abs(out)
        if isinstance(terms, int):
            self._latest_sum = _count(out), terms
        roundings = terms**0.5 * _OPERATION + (terms / 4 if self._setting.has_few_values else 0)
        if self._numerics.truncated_sums:
            roundings = roundings + terms * TRUNCATION
        error = (root + size) * (roundings * self._unit)
        # The roundings of like terms need not cancel, and ordered ones make large partial sums.
        drift = terms * (self._unit / 2)
        drift = root * (terms**0.5 * drift) if is_signed else size * drift  # Of the largest sum.
        error = error + (drift if texture.repeats else drift * self._are_alike(out, squares, terms))
        if addends and not self._setting.has_few_values:  # Those have been allowed for.
            lost = addends.drift(xp, xp.maximum(root, size), self._unit, self._draw)
            error = error if lost is None else xp.maximum(error, xp.minimum(lost, drift))
        if present is not None:
            lost = size * present * (self._unit / 2)
            error = xp.maximum(error, xp.where(self._are_alike(out, squares, present), lost, 0.0))
        if texture.ordered:
            error = error + root * (terms * self._unit)
        if (is_split or self._numerics.narrow_partial_sums) and narrow:
            error = error + NARROW_MARGIN * self._narrowing(root + size, narrow)
        if may_have(is_count := out == squares):
            error = error * ~(is_count & (out == out.round()) & (out <= 1 / self._unit))
        if _count(self._shift) == _count(out) > 0:
            # A kernel may keep the maximum and the logarithm of the sum in one number.
            error = error + size * self._shift.reshape(out.shape) * (_OPERATION * self._unit)
            self._shift = 0.0
        if self._narrow:
            error = error + self._narrowing(out, self._narrow)
        if self._numerics.rounded_operands == "tf32":  # It may truncate.
            out = self.moves.biased(out, operand_roundoff(self._numerics))
        # Equal sums may have been added in different orders.
        moved = self.moves.moved(out, xp.where(error < inf, error, 0.0), by_place=not self._narrow)
        return self.moves.overflowed(moved, self._narrow)

    def product(self, out: Array, terms: Array) -> Array:
        """A kernel may take it as the exponential of a sum of logarithms."""
        if self.is_silent:
            return out
        xp, size = self._xp, abs(out)
        roundings = terms if self._setting.texture.repeats else terms**0.5
        error = size * (1 + abs(xp.log(size))) * (roundings * (_OPERATION * self._unit))
        if self._narrow:
            error = error + self._narrowing(out, self._narrow) * roundings
        return self.moves.overflowed(
            self.moves.moved(out, xp.where(error < inf, error, 0.0)), self._narrow
        )

    def operand(self, x: Array) -> Array:
        """Of a product of matrices."""
        name = self._numerics.rounded_operands
        if self.is_silent or not name:
            return x
        self.coarse_steps += 1
        dtype = TF32 if name == "tf32" else DATA_TYPES[name]
        return self.moves.rounded(x, dtype, operand_roundoff(self._numerics))

    def cast(self, x: Array, dtype: str) -> Array:
        """To 8 bits or fewer it is what the op is for. Otherwise a kernel may leave it out."""
        target = DATA_TYPES[dtype]
        if target.is_small_float:
            self.stepped(x)
            nearest = nearest_in(self._xp, x, target)
            if self.is_silent:
                return nearest
            # Past the type's range, some kernels saturate and others give NaN.
            return self._xp.where(abs(nearest) > target.largest, self._xp.nan, nearest)
        if self.is_silent or dtype == "double":
            return x
        self.coarse_steps += target.precision < self._setting.accumulator.precision
        moved = self.moves.rounded(x, target, narrowing_roundoff(target, self._numerics))
        if target.bits == 16:
            self.last_casts = [(target, x, moved + 0), *self.last_casts[:2]]
        return moved

    def _result(self, out: Array, error: Array) -> Array:
        """Of a step that may underflow or overflow."""
        moved = self.moves.flushed(self.moves.moved(out, error), out, self._accumulator)
        return self.moves.overflowed(moved, self._narrow)

    def _started_from(self, size_a: Array, size_b: Array) -> Array:
        """A kernel may start a sum from its bias, and round or lose each term at that size."""
        terms, self._latest_sum = self._latest_sum[1], (-1, 0)
        unit, smaller = (
            (size_a + size_b) * self._unit,
            self._xp.where(size_a < size_b, size_a, size_b),
        )
        return unit * (_OPERATION * terms**0.5) + self._xp.minimum(smaller, unit * (terms / 4))

    def _are_alike(self, total: Array, squares: Array, terms: Array) -> Array:
        """Whether terms are few and close, or differ by less than their sum's last place."""
        if self._setting.narrow or self._setting.has_few_values:
            return total * total > squares * (_ALIKE * terms)
        scatter = squares * terms / (total * total) - 1
        return (scatter < 1 - _ALIKE) & (scatter < (2 * self._unit * terms) ** 2)

    def _narrowing(self, x: Array, dtype: DataType) -> Array:
        self.coarse_steps += 1
        return rounding_error(self._xp, x, dtype, narrowing_roundoff(dtype, self._numerics))

    def _squared(self, out: Array) -> Array:
        """A variance in one pass is off as a sum of the squared means is."""
        shape, mean = self._centred
        if shape != out.shape or _count(mean) == _count(out):
            return out
        terms = _count(out) / _count(mean)
        roundings = _OPERATION * 2 * terms**0.5 + (terms if self._setting.texture.repeats else 0)
        error = mean * mean * (roundings * self._unit)
        return self.moves.together(out, error)

    def _approximate_floor(self, name: str, x: Array, *_: Array) -> Array:
        if name in ("sin", "cos", "tan"):
            return APPROXIMATE_ABSOLUTE + abs(x) * (2 * self._unit)
        is_relative = name in ("divide", "reciprocal", "sqrt", "rsqrt", "exp", "exp2", "power")
        return 0.0 if is_relative else APPROXIMATE_ABSOLUTE


def _none_where(mask: Array, error: Array) -> Array:
    return error * (mask ^ True) if may_have(mask) else error


def _count(x: Array) -> int:
    return x.size if type(x) is np.ndarray else prod(getattr(x, "shape", (0,)))
