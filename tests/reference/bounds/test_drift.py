"""Sums as long as a vocabulary, added in series, whose terms all round one way."""

import numpy as np
import pytest

from hipclaim import Bound, define_op
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim_reference.bounds.derive import derive
from hipclaim_reference.bounds.drift import Addends
from hipclaim_reference.bounds.setting import Setting
from support.on_arrays import case_of, judged

COLUMNS = 32_000
MASK = np.arange(COLUMNS) % 3 > 0


def powers(x):
    return np.exp(x - x.max(-1, keepdims=True))


def in_series(terms):
    return terms.cumsum(-1)[:, -1:]


def masked(x):
    return powers(x) * MASK


def with_torch(x):
    import torch

    return (x - x.amax(-1, keepdim=True)).exp() * (torch.arange(COLUMNS) % 3 > 0)


def softmax(x):
    return powers(x) / powers(x).sum(-1, keepdims=True)


def softmax_by(add, x):
    return powers(x) / add(powers(x))


# The formula, its options, the fill that makes like terms, and a kernel that takes a way to add.
SUMS = {
    "masked": (lambda x: masked(x).sum(-1)[:, None], {}, "edges", lambda add, x: add(masked(x))),
    "clamped": (
        lambda x: x.clip(0, 0.3).sum(1, keepdims=True),
        {},
        "extreme",
        lambda add, x: add(x.clip(0, 0.3)),
    ),
    "scan": (lambda x: masked(x).cumsum(-1)[:, -1:], {}, "edges", lambda add, x: add(masked(x))),
    "product": (
        lambda x: masked(x) @ np.ones((COLUMNS, 1)),
        {},
        "edges",
        lambda add, x: add(masked(x)),
    ),
    "torch": (
        lambda x: with_torch(x).sum(-1, keepdim=True),
        {"using": "torch"},
        "edges",
        lambda add, x: add(masked(x)),
    ),
    "torch product": (
        lambda x: with_torch(x) @ x.new_ones(COLUMNS, 1),
        {"using": "torch"},
        "edges",
        lambda add, x: add(masked(x)),
    ),
    "stated": (softmax, {"bound": Bound.sum(COLUMNS)}, "integers", softmax_by),
}
FAULTS = {
    "drops a term": lambda terms: in_series(terms[:, :-1]),
    "adds in 16 bits": lambda terms: in_series(terms.astype(np.float16)).astype(np.float32),
    "is 1% off": lambda terms: in_series(terms) * np.float32(1.01),
}


def result_of(prepared, name, add, **settings):
    formula, options, _, kernel = SUMS[name]
    if options.get("using"):
        pytest.importorskip("torch", reason="PyTorch is not installed")
    op = define_op("LongSum", outputs=["y"], **options)(formula)

    def run(x, y):
        y[:] = kernel(add, x)

    return judged(prepared, case_of(op, x=(2, COLUMNS)), run, **settings)


@pytest.mark.parametrize("name", SUMS)
def test_a_right_sum_in_series_passes(prepared, name):
    result = result_of(prepared, name, in_series, fills=(SUMS[name][2],))
    assert (result.outcome, result.not_judged) == ("verified", 0), result.reason


@pytest.mark.parametrize("fault", ["adds in 16 bits", "is 1% off"])
@pytest.mark.parametrize("name", ["masked", "clamped", "product", "stated"])
def test_a_faulty_one_fails_on_the_same_fill(prepared, name, fault):
    assert result_of(prepared, name, FAULTS[fault], fills=(SUMS[name][2],)).outcome == "wrong"


@pytest.mark.parametrize("name", ["masked", "product"])
def test_one_that_drops_a_term_fails_on_some_fill(prepared, name):
    assert result_of(prepared, name, FAULTS["drops a term"]).outcome == "wrong"


def test_a_sum_of_unlike_terms_gains_nothing_with_or_without_zeros():
    def error_of(x):
        def run(noise):
            addends = Addends(x, (1,))
            return {"y": noise.summed(x.sum(1), (x * x).sum(1), COLUMNS, False, addends=addends)}

        found = derive(run, np, Setting(), {"y": DATA_TYPES["float"]})["y"]
        return found.error / found.value * 2**24

    unlike = np.random.default_rng(0).uniform(0, 1, (8, COLUMNS))
    for x in (unlike, unlike * MASK):
        root = np.sqrt((x * x).sum(1)) / x.sum(1)
        np.testing.assert_allclose(error_of(x), 9 * COLUMNS**0.5 * (1 + root), 1e-5)
    assert (error_of(0.3 * MASK[None]) > COLUMNS / 3).all()
