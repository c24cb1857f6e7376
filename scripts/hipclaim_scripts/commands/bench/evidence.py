"""Telling a change of speed from noise. Each side gives one time for each round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, geometric_mean
from typing import Literal

FALSE_ALARM_RATE = 0.01  # Of a whole comparison, however many cases it has.
_TRIMMED_SHARE = 0.2  # Of the rounds, at each end: a busy machine spoils a few.

Rounds = Sequence[float]
SpeedChange = Literal["slower", "faster", "unsure", "same"]


@dataclass(frozen=True)
class Change:
    """Both are natural logarithms of a ratio of times."""

    slowdown: float
    doubt: float  # As much as noise and drift could explain.

    @property
    def speed(self) -> float:
        """As a multiple of the baseline's."""
        return math.exp(-self.slowdown)

    @property
    def speed_range(self) -> tuple[float, float]:
        factor = math.exp(min(self.doubt, 100))  # A few wild rounds could overflow it.
        return self.speed / factor, self.speed * factor

    def classified(self, threshold: float) -> SpeedChange:
        size = abs(self.slowdown)
        if size <= math.log1p(threshold):
            return "same"
        if size <= self.doubt:
            return "unsure"
        return "slower" if self.slowdown > 0 else "faster"


def compare(
    pairs: Sequence[tuple[Rounds, Rounds]], drift: float | None
) -> tuple[list[Change], Change]:
    """Each case's change, from its candidate's and baseline's rounds, and their geometric mean.

    `drift` is None if the two sides took turns, so that their rounds pair off.
    """
    chance = FALSE_ALARM_RATE / (len(pairs) + 1)
    changes = [_change(ours, theirs, chance, drift) for ours, theirs in pairs]
    ours, theirs = (_mean_rounds(side) for side in zip(*pairs, strict=True))
    doubt = _change(ours, theirs, chance, drift).doubt
    return changes, Change(fmean(change.slowdown for change in changes), doubt)


def _mean_rounds(cases: Sequence[Rounds]) -> Rounds:
    return [geometric_mean(one_round) for one_round in zip(*cases, strict=True)]


def _change(ours: Rounds, theirs: Rounds, chance: float, drift: float | None) -> Change:
    if drift is None:
        mean, error, freedom = _trimmed_log([a / b for a, b in zip(ours, theirs, strict=True)])
        return Change(mean, student_quantile(chance, freedom) * error)
    means, errors, freedoms = zip(_trimmed_log(ours), _trimmed_log(theirs), strict=True)
    noise = student_quantile(chance, min(freedoms)) * math.hypot(*errors)
    drifted = -NormalDist().inv_cdf(chance) * math.log1p(drift)
    return Change(means[0] - means[1], math.hypot(noise, drifted))


def _trimmed_log(values: Rounds) -> tuple[float, float, int]:
    """The trimmed mean of the logarithms, Yuen's standard error, and its degrees of freedom."""
    logs = sorted(map(math.log, values))
    cut = int(len(logs) * _TRIMMED_SHARE)
    kept = logs[cut : len(logs) - cut]
    clamped = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre, freedom = fmean(clamped), len(kept) - 1
    squares = sum((value - centre) ** 2 for value in clamped)
    return fmean(kept), math.sqrt(squares / (len(kept) * freedom)), freedom


@cache
def student_quantile(chance: float, freedom: int) -> float:
    """What Student's t exceeds with this chance. SciPy would be a heavy need for one number."""
    tail = 2 * chance * _cosine_integral(0, freedom - 1)
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        too_likely = _cosine_integral(angle, freedom - 1) > tail
        low, high = (angle, high) if too_likely else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _cosine_integral(start: float, power: int) -> float:
    """Of cos^power, up to a right angle: with t = sqrt(power + 1) * tan(angle), t's density."""
    sine, cosine = math.sin(start), math.cos(start)
    area = 1 - sine if power % 2 else math.pi / 2 - start
    for n in range(2 + power % 2, power + 1, 2):
        area = ((n - 1) * area - cosine ** (n - 1) * sine) / n
    return area
