"""Holding an output against what is wanted, element by element, in NumPy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hipclaim.arrays import Values, every
from hipclaim.dtypes import DataType
from hipclaim.tensor import Tensor
from hipclaim_runner.checks.generator import Indices


@np.errstate(all="ignore")
def shares_of_bound(got: Values, wanted: Values, bound: Values, dtype: DataType) -> Values:
    """Each error as a share of its bound: more than 1 is wrong. Never NaN."""
    reach = np.abs(wanted) + bound
    if every(reach <= dtype.largest) and every(np.isfinite(got)):
        # With no special value, only an exact match under a bound of 0 is left to settle.
        return np.where(got == wanted, 0.0, np.abs(got - wanted) / bound)
    distance = np.abs(got - wanted)
    if dtype.is_float:
        # A result that the type may be unable to hold can overflow or saturate.
        for sign in (1, -1):
            short = np.maximum(dtype.largest - sign * wanted, 0)
            overflowed = (sign * got >= dtype.largest) | (np.isnan(got) & (not dtype.has_infinity))
            distance = np.where(
                overflowed & (reach > dtype.largest), np.fmin(distance, short), distance
            )
    shares = np.where(
        distance == 0, 0.0, np.nan_to_num(distance / bound, nan=np.inf, posinf=np.inf)
    )
    shares = np.where(np.isinf(bound), 0.0, shares)
    as_infinity = (got == wanted) | (np.isnan(got) & (bound > 0))
    if not dtype.has_infinity:
        as_infinity |= np.isnan(got) | (got == np.copysign(dtype.largest, wanted))
    is_right = np.where(np.isnan(wanted), np.isnan(got), as_infinity)
    return np.where(np.isfinite(wanted), shares, np.where(is_right, 0.0, np.inf))


def is_judged(wanted: Values, bound: Values, dtype: DataType) -> NDArray[np.bool_]:
    """Whether some value of the type would be wrong."""
    return ~np.isfinite(wanted) | (bound - np.abs(wanted) < max(dtype.largest, 2))


@dataclass(frozen=True, eq=False)
class Expected:
    """What one judge wants of some of an output's elements. The arrays are flat."""

    judge: str
    tensor: Tensor
    indices: Indices | range
    wanted: Values
    bound: Values

    @property
    def is_whole(self) -> bool:
        return len(self.indices) == self.tensor.size


@dataclass(frozen=True, eq=False)
class Comparison:
    expected: Expected
    got: Values

    @cached_property
    def shares(self) -> Values:
        expected = self.expected
        return shares_of_bound(self.got, expected.wanted, expected.bound, expected.tensor.type)

    @cached_property
    def wrong(self) -> NDArray[np.bool_]:
        return ~(self.shares <= 1)

    def coordinates(self, positions: NDArray[np.int64] | int) -> tuple[NDArray[np.int64], ...]:
        """In the tensor, of the elements at these positions in the arrays."""
        indices = self.expected.indices
        logical = indices.start + positions if isinstance(indices, range) else indices[positions]
        return np.unravel_index(logical, self.expected.tensor.dims)

    def worst_place(self) -> tuple[int, ...]:
        return tuple(map(int, self.coordinates(int(self.shares.argmax()))))

    def worst_described(self, got: str = "got", wanted: str = "wanted") -> str:
        at, expected = int(self.shares.argmax()), self.expected
        return (
            f"worst at {list(self.worst_place())}: {got} {self.got[at]:.9g}, "
            f"{wanted} {expected.wanted[at]:.9g}, bound {expected.bound[at]:.3g}"
        )
