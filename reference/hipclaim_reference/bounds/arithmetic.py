"""Arithmetic that carries a bound on a correct kernel's error. include/arithmetic.hpp is its twin.

A formula written with `Number` gives the exact result in fp64, and how far a kernel that follows
the same formula in the node's compute type may stray. Whoever writes one must also allow for the
other forms that correct kernels use, with `widened`.
"""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every
from hipclaim.graph.node import Node
from hipclaim_reference.bounds.estimate import Estimate, exact, is_no_error
from hipclaim_reference.bounds.sums import accumulator, step_roundoff

# In unit round-offs. One is what IEEE 754 promises; a second allows for a constant's own rounding.
_OPERATION_ROUNDOFFS = 2
# Four units in the last place: what the vendors' math libraries keep to for the common functions.
_FUNCTION_ROUNDOFFS = 8
# The hardware's fast forms. The least exact, tanh, is good to about 11 bits.
_APPROXIMATE_RELATIVE, _APPROXIMATE_ABSOLUTE = 2.0**-10, 2.0**-20
# An error of no more than this many underflows leaves a 0 as it is.
_FLUSHES = 16


class Precision(NamedTuple):
    operation: float  # The relative error of a sum or a product.
    function: float  # That of a quotient, a root or a transcendental function.
    function_floor: float  # The absolute error of a fast log, sine or tanh near its zeros.
    tiny: float  # A smaller result may be flushed to zero.

    @classmethod
    def of(cls, node: Node, numerics: Numerics) -> "Precision":
        dtype, narrowing = accumulator(node), step_roundoff(node, numerics)
        operation = _OPERATION_ROUNDOFFS * dtype.roundoff + narrowing
        function, floor = _FUNCTION_ROUNDOFFS * dtype.roundoff, 0.0
        if numerics.approximate_functions:
            function, floor = _APPROXIMATE_RELATIVE, _APPROXIMATE_ABSOLUTE
        return cls(operation, function + narrowing, floor, dtype.smallest_normal)

    def __call__(self, known: Estimate | ArrayLike) -> "Number":
        """An input, the result of a sum, or an exact constant, as an operand."""
        if isinstance(known, Estimate):
            is_plain = is_no_error(known.error) or every(np.isfinite(known.error))
            return Number(*(known if is_plain else known.settled()), self)
        return Number(*exact(np.asarray(known, np.float64)), self)


class Number(msgspec.Struct, frozen=True):
    value: Values
    error: Values
    precision: Precision

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.error).broadcast()

    def widened(self, more: Values | float) -> "Number":
        return self.precision(Estimate(self.value, self.error + more))

    def undefined_where(self, condition: NDArray[np.bool_]) -> "Number":
        return Number(*Estimate(self.value, self.error).undefined_where(condition), self.precision)

    def __neg__(self) -> "Number":
        return Number(-self.value, self.error, self.precision)

    def __add__(self, other: "Number") -> "Number":
        return self._rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: "Number") -> "Number":
        return self + -other

    def __mul__(self, other: "Number") -> "Number":
        carried = _times(self.error, np.abs(other.value) + other.error)
        product = self._rounded(self.value * other.value, carried + _times(other.error, self.value))
        if every(np.isfinite(product.value)):
            return product
        # An infinity times what may be on either side of 0 has any sign.
        flushed = _FLUSHES * self.precision.tiny
        in_doubt = (
            np.isinf(a.value) & (b.error > flushed) & (np.abs(b.value) <= b.error)
            for a, b in ((self, other), (other, self))
        )
        return product.undefined_where(np.logical_or(*in_doubt))

    def __truediv__(self, other: "Number") -> "Number":
        value = self.value / other.value
        nearest_zero = np.maximum(np.abs(other.value) - other.error, 0)
        spread = self.error + _times(other.error, value)
        return self.function_result(value, _times(spread, 1 / nearest_zero))._unless_strayed(
            self, other
        )

    def sqrt(self) -> "Number":
        return self._monotonic(np.sqrt, np.maximum(self.value - self.error, 0))

    def rsqrt(self) -> "Number":
        return self._monotonic(lambda x: 1 / np.sqrt(x), np.maximum(self.value - self.error, 0))

    def log(self) -> "Number":
        result = self._monotonic(np.log, np.maximum(self.value - self.error, 0))
        return result.widened(self.precision.function_floor)

    def exp(self) -> "Number":
        # Kernels often scale the argument and take a power of two, which rounds it once more.
        scaled = self._rounded(self.value, self.error)
        return scaled._monotonic(np.exp, scaled.value - scaled.error)

    def function_result(self, value: Values, carried: Values) -> "Number":
        """A library function's result, given how far its argument's error can move it."""
        return self._result(value, carried, self.precision.function)

    def _monotonic(self, function: Callable[[Values], Values], lowest: Values) -> "Number":
        value = function(self.value)
        reach = np.maximum(*(abs(function(x) - value) for x in (lowest, self.value + self.error)))
        return self.function_result(value, np.where(self.error == 0, 0.0, reach))._unless_strayed(
            self
        )

    def _unless_strayed(self, *operands: "Number") -> "Number":
        """At a pole or outside the domain, finite operands with errors define no result."""
        if every(finite := np.isfinite(self.value)):
            return self
        strayed = ~finite & (self.error > 0)
        for operand in operands:
            strayed = strayed & np.isfinite(operand.value)
        return self.undefined_where(strayed)

    def _rounded(self, value: Values, carried: Values) -> "Number":
        return self._result(value, carried, self.precision.operation)

    def _result(self, value: Values, carried: Values, relative: float) -> "Number":
        error = carried + (relative * (np.abs(value) + carried) + self.precision.tiny)
        if not every(finite := np.isfinite(value)):
            error = np.where(finite, error, ~(carried <= self.precision.tiny))
        return Number(value, error, self.precision)


def _times(error: Values, size: Values) -> Values:
    """No error stays none, even beside an infinity."""
    if is_no_error(error):
        return error
    product: Values = error * np.abs(size)
    return product if every(np.isfinite(product)) else np.where(error == 0, 0.0, product)
