"""Holding an output against what is wanted, element by element, in NumPy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from hipclaim.claims.findings import Finding, FindingKind, number
from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.config import ToleranceOverride, ValidatorOverride
from hipclaim_reference.bounds.estimate import Estimate, Storing, stored
from hipclaim_reference.bounds.ties import Ties
from hipclaim_runner.case.kernels.generator import Indices

# Of the type's largest value. No override excuses an infinity where less than this is wanted.
_NEAR_OVERFLOW = 0.5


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
    # If each has several right values: those nearest to an output's, with their bounds.
    nearest: Callable[[Values], Estimate] | None = None

    @property
    def is_whole(self) -> bool:
        return self.nearest is None and len(self.indices) == self.tensor.size


def at_ties(judge: str, tensor: Tensor, ties: Ties, numerics: Numerics) -> Expected:
    """The bound of such an element spans all its right values. This refuses those between."""
    flat = structs.replace(tensor, dims=ties.indices.shape, strides=(1,))

    @np.errstate(all="ignore")
    def nearest(got: Values) -> Estimate:
        return stored(ties.nearest(got), flat, Storing.of(tensor, numerics))

    return Expected(judge, tensor, ties.indices, *nearest(np.full(flat.dims, np.nan)), nearest)


@dataclass(frozen=True, eq=False)
class Comparison:
    expected: Expected
    got: Values

    def __post_init__(self) -> None:
        if self.expected.nearest:
            wanted, bound = self.expected.nearest(self.got)
            object.__setattr__(self, "expected", replace(self.expected, wanted=wanted, bound=bound))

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

    def finding(self, kind: FindingKind, count: int, text: str = "") -> Finding:
        """About its worst element, of `count` that are wrong in the whole tensor."""
        at, expected = int(self.shares.argmax()), self.expected
        return Finding(
            kind,
            text,
            tensor=expected.tensor.label,
            dims=expected.tensor.dims,
            count=count,
            index=self.worst_place(),
            got=number(self.got[at]),
            wanted=number(expected.wanted[at]),
            bound=number(expected.bound[at]),
            judge=expected.judge,
        )


def zeros_for(expected: Expected) -> Comparison:
    """An output of zeros. It keeps NaNs and overflows, which no override would excuse."""
    is_number = np.abs(expected.wanted) <= expected.tensor.type.largest
    return Comparison(expected, np.where(is_number, 0.0, expected.wanted))


def override_passes(
    override: ToleranceOverride | ValidatorOverride,
    parts: Iterable[Comparison],
    largest_wanted: float,
    scale: float,
) -> bool:
    """Upstream's tolerances and validators are a second chance for an output that its bound fails.

    `parts` are one judge's. `scale` is the size of this fill's result over the first's.
    """
    squared_error, count = 0.0, 0
    for part in parts:
        wanted, error = _in_range(part)
        if not np.isfinite(error[part.wrong]).all():
            return False
        if isinstance(override, ToleranceOverride):
            allowed = override.atol * scale + override.rtol * np.abs(wanted[part.wrong])
            if (error[part.wrong] > allowed).any():
                return False
        counted = np.isfinite(error) & np.isfinite(part.expected.bound)
        squared_error += float(np.sum(error[counted] ** 2))
        count += int(counted.sum())
    if isinstance(override, ToleranceOverride):
        return True
    # Unlike upstream's, this magnitude is the expected tensor's alone.
    return sqrt(squared_error / max(count, 1)) <= (override.rms_threshold or 0) * largest_wanted


def is_near(part: Comparison, largest_wanted: float) -> bool:
    """Whether no error passes its bound by as much as a lost element's or a wrong sign's would."""
    _, error = _in_range(part)
    return every(error[part.wrong] <= part.expected.bound[part.wrong] + largest_wanted / 4)


@np.errstate(all="ignore")
def _in_range(part: Comparison) -> tuple[Values, Values]:
    """What is wanted and each error, with an overflow counted as the type's largest value."""
    got, wanted, largest = part.got, part.expected.wanted, part.expected.tensor.type.largest
    is_number = np.isfinite(wanted)
    wanted = np.where(is_number, np.clip(wanted, -largest, largest), wanted)
    may_overflow = is_number & (np.sign(got) * wanted >= _NEAR_OVERFLOW * largest)
    return wanted, np.abs(np.where(may_overflow, np.clip(got, -largest, largest), got) - wanted)
