"""The fills of an op with no bound: the faults that they show, and the inputs that they keep to."""

import functools

import numpy as np
import pytest

from hipclaim import Domain, define_op
from hipclaim.authoring.registry import problem_of
from hipclaim.graph.arrays import rounded
from hipclaim.ops.registry import knowing
from hipclaim.ops.softmax import softmax as stock_softmax
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import FILLS
from hipclaim_reference.ops.user_trial import Trial
from hipclaim_runner.case.compare import shares_of_bound
from hipclaim_runner.case.inputs import sources_for
from support.references import FLOATS, PLAIN, by_numpy, on_inputs


def graph_of(formula, dtype="float", keywords=None, **arguments):
    op = formula if hasattr(formula, "outputs") else define_op("Mine", **keywords or {})(formula)
    with knowing(op):
        return parse_graph(problem_of(op, **arguments).stored(dtype).graph)


def inputs_of(graph, fill, seed=None):
    sources = sources_for(Case("test", graph), fill, seed, PLAIN)
    return {source.tensor.name: source.values() for source in sources.values()}


def worst_shares(graph, fill, *kernels):
    inputs, results = by_numpy(graph, fill)
    [out] = graph.outputs
    arrays = [
        inputs[t.uid].astype(np.float32 if t.type.is_float else np.int64) for t in graph.inputs
    ]
    with np.errstate(all="ignore"):
        got = [rounded(kernel(*arrays).astype(float), out.dtype) for kernel in kernels]
    return [shares_of_bound(each, *results[out.uid], out.type).max() for each in got]


def mean(x):
    return x.mean(-1, keepdims=True)


def rms(x, w, eps=1e-6):
    return x / np.sqrt(mean(x * x) + eps) * w


def layer_norm(x, w):
    return (x - mean(x)) / np.sqrt(mean((x - mean(x)) ** 2) + 1e-5) * w + w


def softmax(x, start=-np.inf):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=start))
    return powers / powers.sum(-1, keepdims=True)


def softplus(x, w):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def one_pass(x, w):
    return (x - mean(x)) / np.sqrt(mean(x * x) - mean(x) ** 2 + 1e-5) * w + w


# The formula, a fault, and the fill that is meant to show it.
FAULTS = {
    "epsilon outside": (rms, lambda x, w: x / (np.sqrt(mean(x * x)) + 1e-6) * w, "edges"),
    "another epsilon": (rms, lambda x, w: rms(x, w, 1e-5), "edges"),
    "no epsilon": (lambda x, w: rms(x, w, 1e-12), lambda x, w: rms(x, w, 0), "edges"),
    "one-pass variance": (layer_norm, one_pass, "same-sign"),
    "fp16 squares": (
        rms,
        lambda x, w: x / np.sqrt(mean(np.float32(np.float16(x * x))) + 1e-6) * w,
        "extreme",
    ),
    "no maximum": (
        lambda x, w: softmax(x),
        lambda x, w: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
        "extreme",
    ),
    "maximum from 0": (lambda x, w: softmax(x), lambda x, w: softmax(x, 0), "extreme"),
    "plain softplus": (softplus, lambda x, w: np.log1p(np.exp(x)), "extreme"),
    "cut short": (softplus, lambda x, w: np.where(x < -8, 0, softplus(x, w)), "extreme"),
    "no clamp": (
        lambda x, w: np.clip(x * w, -7, 7),
        lambda x, w: np.minimum(x * w, 7),
        "extreme",
    ),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_shows_on_its_fill_and_the_formula_itself_passes(fault, dtype):
    formula, faulty, fill = FAULTS[fault]
    graph = graph_of(formula, dtype, x=(6, 100), w=(100,))
    right, wrong = worst_shares(graph, fill, formula, faulty)
    assert right <= 1 < wrong


def is_caught(formula, faulty, dtype, keywords=None, **dims):
    graph = graph_of(formula, dtype, keywords, **dims)
    right, wrong = np.max([worst_shares(graph, fill, formula, faulty) for fill in FILLS], 0)
    return right <= 1 < wrong


@pytest.mark.parametrize("kept", [slice(1, None), slice(-1)])
@pytest.mark.parametrize("dims", [(3001,), (3, 1001), (1001, 3)])
@pytest.mark.parametrize("of", [np.max, np.min, lambda x, axis: np.abs(x).max(axis)])
def test_an_extremum_that_leaves_out_either_end_is_caught(of, dims, kept):
    axis = int(np.argmax(dims))
    faulty = lambda x: of(np.moveaxis(x, axis, 0)[kept], 0)  # noqa: E731
    assert is_caught(lambda x: of(x, axis), faulty, "bfloat16", x=dims)


def batch_norm(x, variance=None):
    return (x - x.mean(0)) / np.sqrt((x.var(0) if variance is None else variance) + 1e-5)


def segment_mean(x, i, least=1):
    members = (i == np.arange(3)[:, None]) * 1.0
    return members @ x / np.maximum(members.sum(-1, keepdims=True), least)


def mixed(x, i, w, weights=softmax):
    return (x[i] * weights(w)[..., None]).sum(1)


INDEX = {"domains": {"i": (0, 2)}, "types": {"i": "int32"}}
# Chance hardly ever shows these. The formula, a fault, and the op's keywords and dims.
RARE = {
    "the end of a long mean": (
        lambda x: mean(x * x),
        lambda x: (x * x)[:-1].sum(keepdims=True) / x.size,
        {"x": (50021,)},
    ),
    "a slope at 0": (lambda d, x: d * (x > 0), lambda d, x: d * (x >= 0), {"d": (99,), "x": (99,)}),
    "one row's maximum from 0": (lambda x: softmax(x), lambda x: softmax(x, 0), {"x": (1, 99)}),
    "one pass down the columns": (
        lambda x: batch_norm(x),
        lambda x: batch_norm(x, (x * x).mean(0) - x.mean(0) ** 2),
        {"x": (67, 9)},
    ),
    "the smaller input's epsilon": (
        lambda q, k: rms(q, 1)[:, :1] * rms(k, 1) + rms(k, 1),
        lambda q, k: rms(q, 1)[:, :1] * rms(k, 1, 1e-5) + rms(k, 1, 1e-5),
        {"q": (6, 64), "k": (6, 32)},
    ),
    "an empty segment": (
        lambda x, i: segment_mean(x, i),
        lambda x, i: segment_mean(x, i, 0),
        {"keywords": INDEX, "x": (99, 4), "i": (99,)},
    ),
    "an empty mask": (
        lambda x, m: (x * m).sum(-1) / np.maximum(m.sum(-1), 1),
        lambda x, m: (x * m).sum(-1) / m.sum(-1),
        {"keywords": {"types": {"m": "bool"}}, "x": (4, 99), "m": (4, 99)},
    ),
    "the end of a mask": (
        lambda x, m: x * m.any(-1),
        lambda x, m: x * m[:, :-1].any(-1),
        {"keywords": {"types": {"m": "bool"}}, "x": (4,), "m": (4, 99)},
    ),
    "large weights for each output row": (
        lambda x, i, w: mixed(x, i, w),
        lambda x, i, w: mixed(x, i, w, lambda w: np.exp(w) / np.exp(w).sum(-1, keepdims=True)),
        {"keywords": INDEX, "x": (3, 67), "i": (11, 2), "w": (11, 2)},
    ),
}


@pytest.mark.parametrize("dtype", ["float", "bfloat16"])
@pytest.mark.parametrize("fault", RARE)
def test_a_fault_that_needs_rare_inputs_is_caught(fault, dtype):
    formula, faulty, arguments = RARE[fault]
    assert is_caught(formula, faulty, dtype, **arguments)


def merged(x, lse, shift):
    weights = np.exp(lse - shift(lse.max(-1, keepdims=True)))
    return x * (weights / weights.sum(-1, keepdims=True))[:, :1]


def attention(q, k, start=-np.inf):
    return softmax(q @ k.T / 4, start) @ k


def test_scores_and_a_row_s_own_values_get_extreme_too():
    graph = graph_of(lambda q, k: attention(q, k), q=(6, 16), k=(9, 16))
    right, wrong = worst_shares(graph, "same-sign", attention, lambda q, k: attention(q, k, 0))
    assert right <= 1 < wrong
    stable, plain = (functools.partial(merged, shift=f) for f in (np.positive, np.zeros_like))
    graph = graph_of(lambda x, lse: stable(x, lse), x=(16, 50), lse=(16, 2))
    right, wrong = worst_shares(graph, "extreme", stable, plain)
    assert right <= 1 < wrong


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, w: np.log(x) * w,
        lambda x, w: (np.sqrt(x) * w).sum(-1),
        lambda x, w: -(x * np.log(x) + (1 - x) * np.log(1 - x)).sum(-1),
        lambda x, w: np.arccosh(x) + w,
    ],
)
def test_an_input_with_no_domain_is_kept_where_the_formula_has_a_value(formula):
    graph = graph_of(formula, "half", x=(6, 50), w=(50,))
    inputs, results = by_numpy(graph)
    [(_, bound)] = results.values()
    assert np.isfinite(bound).mean() > 0.99
    assert inputs[1].min() < 0 <= inputs[0].min()


def test_results_stay_within_their_type():
    for formula in (lambda x, w: np.exp(x) * w, lambda x, w: x * x @ w):
        graph = graph_of(formula, "half", x=(6, 300), w=(300,))
        for fill in FILLS:
            assert np.abs(formula(**inputs_of(graph, fill))).max() < 65504, fill


@pytest.mark.parametrize("dtype", ["int16", "uint16", "int32", "uint32"])
def test_packed_integers_get_every_bit(dtype):
    graph = graph_of(lambda x: (x >> 4) & 15, dtype, x=(6, 100))
    x, bits = inputs_of(graph, "extreme")["x"].astype(np.int64), graph.inputs[0].type.bits
    assert all(0.4 < (x >> bit & 1).mean() < 0.6 for bit in range(bits))


def test_a_large_node_is_tried_small():
    for formula, w in ((rms, (8192,)), (lambda x, w: x @ w, (8192, 8192))):
        [node] = graph_of(formula, x=(8192, 8192), w=w).nodes
        trial = Trial.of(node)
        assert max(tensor.size for tensor in trial.node.ports.values()) <= 2**16
    # The sums keep their terms, or else the trial allows for those that it lacks.
    assert trial.node.ports["x"].dims[1] * trial.growth["y"] == pytest.approx(8192)


def is_offsets(a):
    return a[0] == 0 and a[-1] == 20 and (np.diff(a) >= 0).all()


def are_slots(a):
    return len(set(a[a >= 0])) == (a >= 0).sum() and a.min() >= -1 and a.max() < 20


# What always holds, and what some fill reaches.
STRUCTURES = [
    (Domain.distinct(lambda x: x[0]), lambda a: len(set(a)) == 9, lambda a: {0, 19} <= set(a)),
    (Domain.slots(20), are_slots, lambda a: {-1, 0, 19} <= set(a)),
    (Domain.slots(20), are_slots, lambda a: {-1, 0, 19} & set(a) == {-1}),
    (Domain.offsets(20), is_offsets, lambda a: (np.diff(a) == 0).any()),
    (Domain.lengths(20, least=1), lambda a: a.min() >= 1, lambda a: {1, 20} <= set(a)),
    (Domain.probabilities(), lambda a: abs(a.sum() - 1) < 1e-6, lambda a: 0 < a.min() < 0.01),
    (Domain.labels(3), lambda a: set(a) <= {-100, 0, 1, 2}, lambda a: set(a) == {-100}),
    (Domain.labels(3, ignored=9), lambda a: set(a) <= {0, 1, 2, 9}, lambda a: 9 not in a),
    (Domain.probabilities(), lambda a: a.min() >= 0, lambda a: a.min() == 0),
    (Domain.drawn(lambda rng, i: 2 * rng.integers(0, 9, i)), lambda a: not (a % 2).any(), any),
    ((0, 5000), lambda a: 0 <= a.min() <= a.max() <= 5000, lambda a: {0, 5000} <= set(a)),
]


@pytest.mark.parametrize(("domain", "holds", "is_awkward"), STRUCTURES)
def test_a_structure_holds_on_every_fill_and_varies(domain, holds, is_awkward):
    keywords = {"domains": {"i": domain}, "types": {"i": "int32"} if type(domain) is tuple else {}}
    graph = graph_of(lambda x, i: x.sum() * i, keywords=keywords, x=(20,), i=(9,))
    for seed in range(5):
        drawn = [inputs_of(graph, fill, seed)["i"] for fill in FILLS]
        assert all(map(holds, drawn)) and any(map(is_awkward, drawn))
        assert len({tuple(each) for each in drawn}) > 3
        assert np.array_equal(drawn[0], inputs_of(graph, FILLS[0], seed)["i"])


def test_an_index_that_its_type_cannot_hold_is_refused():
    keywords = {"domains": {"i": Domain.offsets(300)}, "types": {"i": "int8"}}
    with pytest.raises(OpError, match="which int8 cannot hold"):
        inputs_of(graph_of(lambda x, i: x * i, keywords=keywords, x=(4,), i=(4,)), "own")


@pytest.mark.parametrize("log2", [False, True])
def test_the_stock_softmax(log2):
    graph = graph_of(stock_softmax, p=(3, 4), stats=True, stats_use_log2=log2)
    p = np.array([np.log([1, 2, 3, 2]), [-np.inf] * 4, [700, -np.inf, 700, -700]])
    (s, s_bound), (stats, stats_bound) = on_inputs(graph, {0: p}).values()
    assert np.allclose(s, [[1 / 8, 2 / 8, 3 / 8, 2 / 8], [0] * 4, [0.5, 0, 0.5, 0]])
    assert np.allclose(stats.T * (np.log(2) if log2 else 1), [np.log(8), -np.inf, 700 + np.log(2)])
    assert s_bound.max() < 1e-2 and stats_bound.max() < 1e-2
    right, wrong = worst_shares(graph_of(stock_softmax, p=(5, 99)), "own", softmax, np.abs)
    assert right <= 1 < wrong
