"""What references pass from node to node: values, each with a bound on a correct kernel's error."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every, rounded
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.tensor import Tensor

_ZERO = np.zeros(1)
_ZERO.flags.writeable = False


class Estimate(NamedTuple):
    """A finite value with an infinite error is an element that the op leaves undefined.

    NaN and the infinities are always judged, whatever arithmetic on them has made of their errors.
    An infinity with any error but 0 is one for which some correct kernels give NaN.
    """

    value: Values
    error: Values

    @property
    def is_exact(self) -> bool:
        return is_no_error(self.error) or not self.error.any()

    @property
    def is_undefined(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.value) & ~np.isfinite(self.error))

    def undefined_where(self, condition: NDArray[np.bool_]) -> "Estimate":
        if not np.count_nonzero(condition):
            return self
        value = np.where(condition & ~np.isfinite(self.value), 0.0, self.value)
        return Estimate(value, np.where(condition, np.inf, self.error))

    def settled(self) -> "Estimate":
        """With no NaN for an error, and 0 for that of a NaN, and 0 or 1 for that of an infinity."""
        if is_no_error(self.error) or every(np.isfinite(self.value + self.error)):
            return self
        of_finite = np.where(np.isnan(self.error), np.inf, self.error)
        of_others = np.isinf(self.value) & (self.error != 0)
        return Estimate(self.value, np.where(np.isfinite(self.value), of_finite, of_others))

    def broadcast(self) -> "Estimate":
        """With values and errors of one shape."""
        is_alike = self.value.shape == self.error.shape
        return self if is_alike else Estimate(*np.broadcast_arrays(*self))


@dataclass(frozen=True)
class Texture:
    """What is known of a tensor's values, as far as it decides how their sums round."""

    step: float = 0.0  # A power of two of which every value is a multiple; 0 if none is known.
    repeats: bool = False  # The same few values recur, so roundings need not cancel.
    ordered: bool = False  # Signs may come in runs, so a partial sum can dwarf the whole.
    terms: int = 1  # Of the sum that made each value, to which a fused kernel may add its own.
    special: bool = False  # It may hold NaN or an infinity.

    @classmethod
    def mixed(cls, parts: Collection["Texture"]) -> "Texture":
        """Of values computed from these in a way that keeps no step."""
        return cls(
            repeats=any(part.repeats for part in parts),
            ordered=any(part.ordered for part in parts),
            special=any(part.special for part in parts),
        )


def exact(value: Values) -> Estimate:
    """Its error takes no memory: one read-only zero stands for every element."""
    return Estimate(value, np.ndarray(value.shape, np.float64, _ZERO, 0, (0,) * value.ndim))


def is_no_error(error: Values) -> bool:
    """Whether `exact` made it, which takes no look at its elements."""
    return error.base is _ZERO


class Storing(NamedTuple):
    """How a plan may round a result to its tensor's type."""

    roundoff: float
    to_even: bool  # A result that is exact before this rounding has one right value.
    # Every earlier rounding is in its error, so this one costs just half the type's spacing there.
    is_only: bool = False
    # Only with `is_only`, and for a NumPy formula, so result.hpp has no twin of it.
    keeps_subnormals: bool = False

    @classmethod
    def of(cls, tensor: Tensor, numerics: Numerics, is_final: bool = True) -> "Storing":
        """A result is final if nothing else is made from it, or moved into it."""
        to_even = is_final and not numerics.rounding and tensor.type.precision > 1
        # Scaling can take a first rounding from the foot of one binade to the top of another.
        times = 3 if numerics.rounding == "twice" else 1
        return cls(times * narrowing_roundoff(tensor.type, numerics), to_even)


def narrowing_roundoff(dtype: DataType, numerics: Numerics) -> float:
    return dtype.roundoff * (2 if numerics.rounding == "truncate" else 1)


def stored(result: Estimate, tensor: Tensor, storing: Storing) -> Estimate:
    """Add the error of storing a result in its tensor's type. result.hpp has its twin."""
    dtype = tensor.type
    value, error = (
        a if a.shape == tensor.dims else np.broadcast_to(a, tensor.dims) for a in result.settled()
    )
    if not dtype.is_float:
        whole = np.trunc(value)
        reach = np.maximum(np.trunc(value + error) - whole, whole - np.trunc(value - error))
        return Estimate(whole, reach).undefined_where(~np.isfinite(value + error))
    size = np.abs(value)
    fits = size <= dtype.largest
    held = np.minimum(size, dtype.largest)
    flushed_below = 0.0 if storing.keeps_subnormals else dtype.smallest_normal
    bound = error + storing.roundoff * (held + error) + dtype.smallest_normal
    if storing.is_only:
        power = _binade(held + error, dtype)
        above = storing.roundoff * power
        below = storing.roundoff * np.maximum(power / 2, dtype.smallest_normal)
        flushed = np.where(size - error < flushed_below, flushed_below, 0.0)
        # Just above a power of two, nothing is rounded by more than its distance from that.
        bound = error + np.minimum(above, np.maximum(below, held + error - power)) + flushed
    is_exact = error == 0
    if np.count_nonzero(is_exact):
        nearest = rounded(value, tensor.dtype)
        is_certain = nearest == value
        if storing.to_even:
            is_certain |= rounded(value, "float") == value
        is_certain &= is_exact & fits & ((size == 0) | (size >= flushed_below))
        value, bound = np.where(is_certain, nearest, value), np.where(is_certain, 0.0, bound)
    if not every(fits):
        if tensor.virtual:
            # It may overflow, or be kept in a wider type: neither is wrong.
            bound = np.where(fits, bound, np.inf)
        bound = np.where(np.isfinite(value), bound, error)
    return Estimate(value, bound)


def _binade(size: Values, dtype: DataType) -> Values:
    """The power of two at or below it, down to the smallest normal number."""
    power: Values = np.ldexp(0.5, np.frexp(np.maximum(size, dtype.smallest_normal))[1])
    return power
