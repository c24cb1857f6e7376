"""Upstream's tolerances and validators: a second chance for an output that its bound fails."""

from collections.abc import Iterable
from math import sqrt

import numpy as np

from hipclaim.arrays import Values
from hipclaim.config import ToleranceOverride, ValidatorOverride
from hipclaim_runner.checks.compare import Comparison, Expected

# Of the type's largest value. No override excuses an infinity where less than this is wanted.
_NEAR_OVERFLOW = 0.5


def zeros_for(expected: Expected) -> Comparison:
    """An output of zeros. It keeps NaNs and overflows, which no override would excuse."""
    is_number = np.abs(expected.wanted) <= expected.tensor.type.largest
    return Comparison(expected, np.where(is_number, 0.0, expected.wanted))


def passes(
    override: ToleranceOverride | ValidatorOverride,
    parts: Iterable[Comparison],
    largest_wanted: float,
    scale: float,
) -> bool:
    """`parts` are one judge's. `scale` is the size of this fill's result over the first's."""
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


@np.errstate(all="ignore")
def _in_range(part: Comparison) -> tuple[Values, Values]:
    """What is wanted and each error, with an overflow counted as the type's largest value."""
    got, wanted, largest = part.got, part.expected.wanted, part.expected.tensor.type.largest
    is_number = np.isfinite(wanted)
    wanted = np.where(is_number, np.clip(wanted, -largest, largest), wanted)
    may_overflow = is_number & (np.sign(got) * wanted >= _NEAR_OVERFLOW * largest)
    return wanted, np.abs(np.where(may_overflow, np.clip(got, -largest, largest), got) - wanted)
