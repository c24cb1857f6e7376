"""No kernel is verified by a bound that an output of zeros would pass."""

import numpy as np
import pytest

from hipclaim import Bound, Numerics, define_op
from hipclaim.authoring.ops.reduction import reduction
from support.functions import graph_for
from support.numpy_engines import InNumpy, run

NARROW = Numerics(narrow_intermediates=True)


def doubling(name, ulps):
    return define_op(name, bound=Bound.elementwise(ulps=ulps))(lambda x: 2 * x)


@pytest.mark.parametrize(("factor", "outcome"), [(2, "verified"), (0, "unverifiable")])
def test_a_declaration_that_lets_zeros_pass_is_done_without(host, factor, outcome):
    graph = graph_for(doubling(f"Doubles{factor}", ulps=1000), "bf16")
    result = run(host, graph, InNumpy(lambda x: factor * x, NARROW))
    assert (result.outcome, result.gap) == (outcome, None)
    assert ("it needed narrow_intermediates" in result.reason) == (factor == 0)


def test_a_stated_bound_that_lets_zeros_pass_judges_nothing(host):
    result = run(host, graph_for(doubling("Careless", ulps=1e8)), InNumpy(np.zeros_like))
    assert result.outcome == "unverifiable"
    assert "the bound that Careless states" in result.reason


@pytest.mark.parametrize("storage", ["fp32", "fp16"])
@pytest.mark.parametrize("threshold", [2e3, 5e4])
def test_a_threshold_that_no_fill_reaches_is_passed(host, storage, threshold):
    def spikes(x):
        return np.where(x > threshold, x, 0)

    graph = graph_for(define_op("Spikes")(spikes), storage)
    assert run(host, graph, InNumpy(spikes)).outcome == "verified"
    assert run(host, graph, InNumpy(np.zeros_like)).outcome == "wrong"


def test_zeros_are_right_where_the_formula_has_nothing_else(host):
    centred = define_op("Centred")(lambda x: x - x.max(-1, keepdims=True))
    assert run(host, graph_for(centred, x=(5, 1)), InNumpy(np.zeros_like)).outcome == "verified"


def test_a_long_product_of_zero_is_neither_excused_nor_given_a_hint(host):
    product = reduction("mul", (5, 4099), (1,)).stored("fp16")
    plain = run(host, product, InNumpy(lambda x: 0 * x[:, :1]))
    assert (plain.outcome, "would cover" in plain.reason) == ("wrong", False)
    declared = InNumpy(lambda x: 0 * x[:, :1], Numerics(rounded_operands="bfloat16"))
    assert run(host, product, declared).outcome in ("wrong", "unverifiable")
