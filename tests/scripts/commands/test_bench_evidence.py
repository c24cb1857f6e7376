"""How `hipclaim bench` tells a change of speed from noise."""

import math
import random
from statistics import fmean

import pytest

from hipclaim_scripts.commands.bench.evidence import compare, student_quantile


@pytest.mark.parametrize(
    ("chance", "freedom", "tabled"),
    [(0.025, 1, 12.706), (0.005, 2, 9.925), (0.0005, 9, 4.781), (0.01, 30, 2.457)],
)
def test_students_quantiles(chance, freedom, tabled):
    assert student_quantile(chance, freedom) == pytest.approx(tabled, abs=1e-3)


def test_a_slowdown_needs_both_size_and_evidence():
    def classified(ours):
        return compare([(ours, [1.0] * 5)], None)[0][0].classified(0.05)

    assert classified([1.04] * 5) == "same"
    assert classified([0.6, 0.9, 1.2, 1.6, 2.0]) == "unsure"
    assert classified([1.06, 1.06, 1.06, 1.06, 0.1]) == "slower"


def is_alarmed(rng, noise, drift, slowdowns):
    """One comparison at the default flags. One round in 20 is held up, to as much as twice."""

    def rounds(factor):
        delays = (rng.uniform(1, 2) if rng.random() < 0.05 else 1 for _ in range(16))
        return [factor * delay * math.exp(rng.gauss(0, noise)) for delay in delays]

    pairs = [(rounds(s * math.exp(rng.gauss(0, drift or 0))), rounds(1)) for s in slowdowns]
    changes, overall = compare(pairs, drift)
    return any(change.classified(0.05) == "slower" for change in (*changes, overall))


@pytest.mark.parametrize(
    ("noise", "drift", "slow_cases", "factor", "least", "most"),
    [
        (0.01, None, 0, 1, 0, 0.01),
        (0.01, None, 1, 1.1, 0.9, 1),
        (0.10, None, 0, 1, 0, 0.02),
        (0.10, None, 1, 1.5, 0.9, 1),
        (0.10, None, 20, 1.1, 0.9, 1),
        (0.01, 0.02, 0, 1, 0, 0.02),
        (0.01, 0.02, 1, 1.15, 0.9, 1),
    ],
)
def test_simulated_rates(noise, drift, slow_cases, factor, least, most):
    rng, slowdowns = random.Random(0), [factor] * slow_cases + [1] * (20 - slow_cases)
    share = fmean(is_alarmed(rng, noise, drift, slowdowns) for _ in range(300))
    print(f"\nnoise {noise}, drift {drift}, {slow_cases} cases times {factor}: {share:.1%}")
    assert least <= share <= most
