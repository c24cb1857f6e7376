"""What references pass from node to node: values, each with a bound on a correct kernel's error."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hipclaim.arrays import Values, every, rounded
from hipclaim.tensor import Tensor

_ZERO = np.zeros(1)
_ZERO.flags.writeable = False


class Estimate(NamedTuple):
    """An infinite error means that the op leaves the element undefined."""

    value: Values
    error: Values

    @property
    def is_exact(self) -> bool:
        return is_no_error(self.error) or not self.error.any()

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

    @classmethod
    def mixed(cls, parts: Collection["Texture"]) -> "Texture":
        """Of values computed from these in a way that keeps no step."""
        return cls(0.0, any(part.repeats for part in parts), any(part.ordered for part in parts))


def exact(value: Values) -> Estimate:
    """Its error takes no memory: one read-only zero stands for every element."""
    return Estimate(value, np.ndarray(value.shape, np.float64, _ZERO, 0, (0,) * value.ndim))


def is_no_error(error: Values) -> bool:
    """Whether `exact` made it, which takes no look at its elements."""
    return error.base is _ZERO


def stored(result: Estimate, tensor: Tensor) -> Estimate:
    """Add the error of storing a result in its tensor's type. `store` in result.hpp is its twin."""
    dtype = tensor.type
    value, error = (
        a if a.shape == tensor.dims else np.broadcast_to(a, tensor.dims) for a in result
    )
    if not every(np.isfinite(error)):
        error = np.where(np.isnan(error), np.inf, error)
    if not dtype.is_float:
        whole = np.trunc(value)
        reach = np.maximum(np.trunc(value + error) - whole, whole - np.trunc(value - error))
        return Estimate(whole, np.where(np.isinf(error), np.inf, reach))
    size = np.abs(value)
    fits = every(size <= dtype.largest)
    held = size if fits else np.minimum(size, dtype.largest)
    bound = error + dtype.roundoff * (held + error) + dtype.smallest_normal
    is_exact = error == 0
    if np.count_nonzero(is_exact):
        is_normal = (size == 0) | (size >= dtype.smallest_normal)
        bound = np.where(is_exact & is_normal & (rounded(value, tensor.dtype) == value), 0.0, bound)
    if not fits:
        if tensor.virtual:
            # It may overflow, or be kept in a wider type: neither is wrong.
            bound[size > dtype.largest] = np.inf
        special = ~np.isfinite(value)
        bound[special] = np.where(np.isinf(error[special]), np.inf, 0)
    return Estimate(value, bound)
