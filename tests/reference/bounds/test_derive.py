"""Bounds from formulas alone, against honest and faulty kernels imitated in NumPy's fp32."""

import math
import operator
from typing import NamedTuple

import numpy as np
import pytest

from hipclaim import Bound, Numerics
from hipclaim.graph.arrays import rounded
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.evaluate import on_cpu
from hipclaim_runner.case.compare import shares_of_bound
from support.formulas import graph_for, judged, on_every_fill
from support.references import FLOATS

F = np.float32
LOG2E = F(math.log2(math.e))
ROWS = {"x": (12, 259)}
erf = np.vectorize(math.erf)


def through(x, dtype="half"):
    return rounded(x.astype(float), dtype).astype(F)


def in_order(x):
    return np.cumsum(x, -1)[..., -1:]


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def online(x):
    """Each row's maximum and its sum of exponentials, in one pass by blocks, in base 2."""
    top, total = np.full((len(x), 1), -np.inf, F), np.zeros((len(x), 1), F)
    for block in np.array_split(x * LOG2E, 9, -1):
        new = np.maximum(top, block.max(-1, keepdims=True))
        top, total = new, total * np.exp2(top - new) + in_order(np.exp2(block - new))
    return top, total


def online_softmax(x):
    top, total = online(x)
    return np.exp2(x * LOG2E - top) * (1 / total)


def log_sum_exp(x):
    top, total = online(x)
    return (top + np.log2(total)) / LOG2E


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def two_pass(x):
    count = F(x.shape[-1])
    mean = in_order(x * (1 / count))
    scale = 1 / np.sqrt(in_order((x - mean) ** 2) / count + F(1e-5))
    return x * scale - mean * scale


def welford(x):
    mean = squares = np.zeros((len(x), 1), F)
    for count, column in enumerate(x.T[..., None], 1):
        step = column - mean
        mean = mean + step / F(count)
        squares = squares + step * (column - mean)
    return (x - mean) / np.sqrt(squares / F(x.shape[-1]) + F(1e-5))


def one_pass(x):
    mean = x.mean(-1, keepdims=True)
    variance = np.maximum((x * x).mean(-1, keepdims=True) - mean * mean, 0)
    return (x - mean) / np.sqrt(variance + F(1e-5))


def rms_norm(x, w):
    return x / np.sqrt(np.mean(x**2, -1, keepdims=True) + 1e-6) * w


def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def turned(x, angles):
    a, b = np.split(x, 2, -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def rope(x):
    count, width = x.shape
    return turned(x, np.arange(count)[:, None] * 10000.0 ** (-np.arange(0, width, 2) / width))


def rope_by_exp2(x, base=10000):
    count, width = x.shape
    speeds = np.exp2(np.arange(0, width, 2, dtype=F) * F(-math.log2(base) / width))
    return turned(x, np.arange(count, dtype=F)[:, None] * speeds)


def attention(q, k, v):
    scores = np.einsum("id,jd->ij", q, k) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(len(q), dtype=bool), scores, -np.inf)) @ v


def flash(q, k, v, narrow=lambda p: p):
    scores = (q * (LOG2E / np.sqrt(F(q.shape[-1])))) @ k.T
    scores[np.tri(len(q)) == 0] = -np.inf
    powers = np.exp2(scores - scores.max(-1, keepdims=True))
    return narrow(powers) @ v / in_order(powers)


def recurrence(x, gate):
    state, states = np.zeros(x.shape[1]), np.empty(x.shape)
    for t in range(len(x)):
        state *= 1 / (1 + np.exp(-gate[t]))
        state += x[t]
        states[t] = state
    return states


def by_doubling(x, gate):
    decay, step = 1 / (1 + np.exp(-gate)), 1
    while step < len(x):
        x[step:], decay[step:] = x[step:] + decay[step:] * x[:-step], decay[step:] * decay[:-step]
        step *= 2
    return x


def entropy(x):
    return -(softmax(x) * log_softmax(x)).sum(-1)


def entropy_by_moments(x):
    shifted = x - x.max(-1, keepdims=True)
    total = in_order(np.exp(shifted))
    return np.log(total) - in_order(np.exp(shifted) * shifted) / total


class Op(NamedTuple):
    formula: object
    dims: dict
    honest: list
    faulty: list


OPS = {
    "softmax": Op(
        softmax,
        ROWS,
        [online_softmax, lambda x: np.exp(x - log_sum_exp(x))],
        [
            lambda x: np.exp(x) / in_order(np.exp(x)),
            lambda x: softmax(np.pad(x, ((0, 0), (0, 1))))[:, :-1],
        ],
    ),
    "log_softmax": Op(
        log_softmax,
        ROWS,
        [lambda x: x - log_sum_exp(x)],
        [lambda x: np.log(softmax(x))],
    ),
    "layer_norm": Op(
        layer_norm,
        ROWS,
        [two_pass, welford],
        [
            lambda x: (x - x.mean(-1, keepdims=True)) / (x.std(-1, keepdims=True) + F(1e-5)),
            lambda x: (
                (x - x[:, 1:].mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
            ),
        ],
    ),
    "short_norm": Op(layer_norm, {"x": (999, 2)}, [two_pass, welford], []),
    "rms_norm": Op(
        rms_norm,
        ROWS | {"w": (259,)},
        [lambda x, w: (x * w) * (in_order(x * x) / F(259) + F(1e-6)) ** F(-0.5)],
        [lambda x, w: x / (np.sqrt(np.mean(x**2, -1, keepdims=True)) + F(1e-6)) * w],
    ),
    "gelu": Op(
        gelu,
        ROWS,
        [lambda x: x / (1 + np.exp2(-LOG2E * x * (F(1.5957691216) + F(0.0713548163) * x * x)))],
        [
            lambda x: x / 2 * (1 + erf(x / np.sqrt(2))),
            lambda x: x / 2 * (1 + np.tanh(F(0.7978845608) * (x + F(0.0447) * x**3))),
        ],
    ),
    "soft_cap": Op(
        lambda x: 30 * np.tanh(x / 30),
        ROWS,
        [lambda x: 30 * (2 / (1 + np.exp(x * F(-2 / 30))) - 1)],
        [lambda x: np.clip(x, -30, 30)],
    ),
    "rope": Op(rope, {"x": (300, 16)}, [rope_by_exp2], [lambda x: rope_by_exp2(x, 10010)]),
    "attention": Op(
        attention,
        dict.fromkeys("qkv", (33, 16)),
        [flash],
        [lambda q, k, v: flash(q * F(1.01), k, v)],
    ),
    "recurrence": Op(
        recurrence,
        dict.fromkeys(("x", "gate"), (12, 16)),
        [by_doubling],
        [lambda x, gate: by_doubling(x, np.roll(gate, 1, 0))],
    ),
    "entropy": Op(entropy, ROWS, [entropy_by_moments], [lambda x: entropy(x[:, :256])]),
    "linear": Op(
        lambda x, w, b: x @ w.T + b,
        {"x": (12, 700), "w": (9, 700), "b": (9,)},
        [lambda x, w, b: in_order(np.insert(x[:, None] * w, 0, b, -1))],
        [lambda x, w, b: x @ w.T + b * F(0.99)],
    ),
    "product": Op(
        lambda a, b: a @ b,
        {"a": (5, 3000), "b": (3000, 4)},
        [lambda a, b: in_order(a[:, None] * b.T)],
        [lambda a, b: a[:, 1:] @ b[1:]],
    ),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", OPS)
def test_honest_kernels_pass_on_every_fill_and_faulty_ones_fail_on_some(name, dtype):
    formula, dims, honest, faulty = OPS[name]
    fills = on_every_fill(graph_for(formula, dims, dtype))
    for fill, known in fills.items():
        for at, kernel in enumerate([formula, *honest]):
            assert known.share(kernel) <= (0.5 if dtype == "float" else 1), (fill, at)
    assert np.isfinite(fills["own"].bound).all()
    for at, kernel in enumerate(faulty):
        assert max(known.share(kernel) for known in fills.values()) > 1, at


@pytest.mark.parametrize("name", [name for name in OPS if name != "entropy"])
def test_an_input_that_goes_through_fp16_fails_unless_declared(name):
    formula, dims, *_ = OPS[name]
    graph = graph_for(formula, dims)

    def kernel(*inputs):
        return formula(*map(through, inputs))

    assert judged(graph).share(kernel) > 2
    assert judged(graph, "own", Numerics(rounded_operands="half")).share(kernel) <= 1


def test_bounds_repeat():
    graph = graph_for(softmax, ROWS)
    assert np.array_equal(judged(graph).bound, judged(graph).bound)


def eager_norm(dtype):
    def kernel(x, w):
        mean = through(through(x * x, dtype).mean(-1, keepdims=True), dtype)
        root = through(np.sqrt(through(mean + F(1e-6), dtype)), dtype)
        return through(x / root, dtype) * w

    return kernel


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_a_kernel_that_rounds_every_step_must_declare_it(dtype):
    graph, kernel = graph_for(rms_norm, OPS["rms_norm"].dims, dtype), eager_norm(dtype)
    assert judged(graph).share(kernel) > 1
    fills = on_every_fill(graph, Numerics(narrow_intermediates=True))
    assert all(known.share(kernel) <= 1 for known in fills.values())
    assert fills["own"].share(lambda x, w: kernel(x, w) * F(1.06)) > 1


def test_narrow_intermediates_leave_a_table_of_angles_in_fp32():
    def eager(x, base=10000):
        def low(values):
            return through(values, "bfloat16")

        speeds = F(base) ** (-np.arange(0, 16, 2, dtype=F) / 16)
        angles = np.arange(len(x), dtype=F)[:, None] * speeds
        (a, b), cos, sin = np.split(x, 2, -1), low(np.cos(angles)), low(np.sin(angles))
        return np.concatenate([low(a * cos) - low(b * sin), low(b * cos) + low(a * sin)], -1)

    graph = graph_for(rope, {"x": (3000, 16)}, "bfloat16")
    known = judged(graph, "own", Numerics(narrow_intermediates=True))
    assert np.isfinite(known.bound).all()
    assert known.share(eager) <= 1 < known.share(lambda x: eager(x, 10010))


def test_narrow_intermediates_let_a_function_be_spelt_out():
    graph = graph_for(lambda x: np.logaddexp(x, 0), ROWS, "half")
    known = judged(graph, "own", Numerics(narrow_intermediates=True))
    assert known.share(lambda x: np.log(through(1 + through(np.exp(x))))) <= 1


def test_narrow_intermediates_reach_constants_and_what_is_assigned():
    def formula(x, low=lambda values: values):
        kept = np.zeros(x.shape)
        kept[:, 1:][...] = x[:, 1:]
        return low(low(kept - low(np.array(0.3))) * low(np.arange(259) / 77)) - low(
            np.arange(259) / 99
        )

    known = judged(
        graph_for(lambda x: formula(x), ROWS, "half"), "own", Numerics(narrow_intermediates=True)
    )
    assert known.share(lambda x: formula(x, through)) <= 1


@pytest.mark.parametrize(
    ("name", "dtype", "declared", "kernel"),
    [
        ("layer_norm", "float", {"one_pass_variance": True}, one_pass),
        (
            "softmax",
            "float",
            {"approximate_functions": True},
            lambda x: (softmax(x).view(np.int32) & -(2**12)).view(F),
        ),
        ("attention", "half", {"rounded_operands": "half"}, lambda *x: flash(*x, through)),
        (
            "product",
            "half",
            {"narrow_partial_sums": True},
            lambda a, b: sum(through(a[:, at::4] @ b[at::4]) for at in range(4)),
        ),
        (
            "product",
            "float",
            {"rounded_operands": "tf32"},
            lambda *x: np.matmul(*((each.view(np.int32) & -(2**13)).view(F) for each in x)),
        ),
    ],
)
def test_declarations_apply(name, dtype, declared, kernel):
    graph = graph_for(OPS[name].formula, OPS[name].dims, dtype)
    plain = on_every_fill(graph)
    assert max(known.share(kernel) for known in plain.values()) > 1
    for fill in ("own", "same-sign", "constant", "integers"):
        assert judged(graph, fill, Numerics(**declared)).share(kernel) <= 1, fill


def test_a_cast_is_one_rounding_that_a_kernel_may_make():
    def llama(x, w):
        return (w * rms_norm(x.astype(np.float32), 1.0).astype(x.dtype)).astype(x.dtype)

    dims = OPS["rms_norm"].dims
    cast, plain = (judged(graph_for(formula, dims, "bfloat16")) for formula in (llama, rms_norm))

    def kernel(x, w):
        return w * through(rms_norm(x, 1), "bfloat16")

    assert plain.share(kernel) > 1 >= max(cast.share(kernel), cast.share(rms_norm))
    assert np.median(cast.bound / plain.bound) < 2.7


@pytest.mark.parametrize("add", [operator.iadd, lambda r, x: r.__setitem__(..., r + x)])
def test_a_kernel_may_read_back_what_it_wrote_to_an_updated_input(add):
    def formula(x, residual):
        add(residual, x)
        return rms_norm(residual, 1)

    def kernel(x, residual):
        return x + residual, rms_norm(through(x + residual), 1)

    graph = graph_for(formula, ROWS | {"residual": ROWS["x"]}, "half", outputs=["residual", "y"])
    assert judged(graph).share(kernel) <= 1


def test_a_last_cast_adds_nothing_to_the_rounding_of_the_output():
    cast = judged(graph_for(lambda x: gelu(x).astype(x.dtype), ROWS, "half"))
    np.testing.assert_allclose(cast.bound, judged(graph_for(gelu, ROWS, "half")).bound, rtol=0.1)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x[:, ::-1].T.copy(),
        lambda x: np.where(x > 0, x, -np.inf),
        lambda x: np.maximum(x.max(0), -abs(x)),
        lambda x: np.sort(x)[:, -3:],
        lambda x: x.astype(np.float32).astype(x.dtype),
        lambda x: np.einsum("ij->ji", x) + 0,
    ],
)
def test_an_exact_op_has_no_slack(formula):
    for numerics in (Numerics(), Numerics(narrow_intermediates=True)):
        for fill, known in on_every_fill(graph_for(formula, ROWS, "half"), numerics).items():
            assert not known.bound[abs(known.expected[0].wanted) >= 2**-14].any(), fill


def test_nan_infinity_overflow_and_underflow():
    graph = graph_for(lambda x: np.exp(x).astype(x.dtype), {"x": (6,)}, "half")
    x = np.array([np.nan, np.inf, -np.inf, 12, -12, 0.5])
    [(wanted, bound)] = on_cpu(graph, {0: x}, {0: Texture(special=True)}, Numerics()).values()

    def shares(*got):
        return shares_of_bound(np.array(got), wanted, bound, graph.outputs[0].type)

    assert (shares(np.nan, np.inf, 0, np.inf, 0, 1.6484375) <= 1).all()
    assert (shares(np.nan, np.inf, 0, 65504, 6.14e-6, 1.6484375) <= 1).all()
    assert (shares(0, 65504, 1e-3, 6e4, 1e-4, 1.6494140625) > 1).all()


def test_a_finite_mask_leaves_the_rest_judged():
    def masked(x, mask):
        return softmax(x + (1.0 - (mask > 0).astype(float)) * -1e9)

    known = judged(graph_for(masked, ROWS | {"mask": (259,)}))
    assert known.bound.max() < 1e-6


@pytest.mark.parametrize(
    "formula",
    [lambda x: (x + 1e9) - 1e9, lambda x: np.sqrt(-1 - x * x), lambda x: x / (x / 3 * 3 - x)],
)
def test_an_unstable_formula_judges_nothing(formula):
    assert np.isinf(judged(graph_for(formula, ROWS)).bound).mean() > 0.95


def test_a_norm_of_constant_rows_still_refuses_nan():
    known = judged(graph_for(layer_norm, ROWS), "constant")
    assert known.share(lambda x: (x - x.mean()) / x.std()) > 1


def test_a_result_that_is_zero_by_design_is_judged():
    known = judged(graph_for(layer_norm, {"x": (9, 1)}))
    assert known.share(two_pass) <= 1 < known.share(lambda x: x)


def test_a_long_sum_of_few_distinct_terms_may_drift():
    known = judged(graph_for(lambda x: x.var(-1), {"x": (40, 4096)}), "integers")
    assert known.share(lambda x: in_order((x - x.mean(-1, keepdims=True)) ** 2) / F(4096)) <= 0.5


def test_a_clamp_that_all_noise_reaches_is_no_step():
    """The largest of many noisy thresholds is always too high, so each run gives 0."""

    def sparsemax(x):
        ranks = np.arange(1, x.shape[-1] + 1).astype(x.dtype)
        ordered = np.take_along_axis(x, np.argsort(-x, -1), -1)
        return np.maximum(x - ((np.cumsum(ordered, -1) - 1) / ranks).max(-1, keepdims=True), 0)

    known = judged(graph_for(sparsemax, {"x": (5, 1000)}), "same-sign")
    assert known.share(sparsemax) <= 1
    assert known.share(lambda x: sparsemax(x * F(1.1))) > 1


def test_a_jump_from_a_kink_is_not_scaled_as_a_rounding_is():
    """In 16 bits a kernel finds 0.1 * x on either side of its equal, and the reference on it."""

    def formula(x):
        return np.sign((x * 0.1).astype(np.float16) - x * 0.1) + 4 * x

    known = judged(graph_for(formula, ROWS))
    assert known.share(lambda x: np.sign(through(x * F(0.1)) - x * F(0.1)) + 4 * x) <= 1
    assert known.share(lambda x: 2 + 4 * x) > 1


def test_either_side_of_a_step_is_right_but_not_what_lies_between():
    def quantised(x):
        return np.round(x / F(0.1)) * F(0.1)

    known = judged(graph_for(lambda x: np.round(x / 0.1) * 0.1, ROWS, "bfloat16", {"y": "float"}))
    assert known.share(quantised) <= 1
    assert known.share(lambda x: np.floor(x * 10 + F(0.5)) / 10) <= 1
    assert known.share(lambda x: np.ceil(x * 10 - F(0.5)) / 10) <= 1
    assert known.share(lambda x: np.where(abs(x) == 0.25, x, quantised(x))) > 1
    assert known.share(lambda x: np.floor(x * 10 + F(0.49)) / 10) > 1


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("out", "largest"), [("int8", 127), ("fp8_e4m3", 448)])
def test_quantising(dtype, out, largest):
    def formula(x):
        scale = np.maximum(abs(x).max(-1, keepdims=True), 1e-12) / largest
        return np.round(x / scale) if out == "int8" else (x / scale).astype(out)

    def kernel(x, error=1):
        found = x * (F(largest * error) / np.maximum(abs(x).max(-1, keepdims=True), F(1e-12)))
        return np.round(found) if out == "int8" else found

    pytest.importorskip("ml_dtypes")
    out = out if out == "int8" else "float8_e4m3fn"
    fills = on_every_fill(graph_for(formula, ROWS, dtype, {"y": out}))
    assert all(known.share(kernel) <= 1 for known in fills.values())
    assert fills["own"].share(lambda x: kernel(x, 0.999)) > 1


def last_best(x):
    return x.shape[1] - 1 - x[:, ::-1].argmax(-1)


@pytest.mark.parametrize("formula", [lambda x: x.argmax(-1), lambda x: softmax(x / 256).argmax(-1)])
def test_any_of_many_equal_keys_is_right_and_no_other(formula):
    fills = on_every_fill(graph_for(formula, {"x": (6, 4099)}, "bfloat16", {"y": "int32"}))
    for known in fills.values():
        assert known.share(last_best) <= 1 and known.share(lambda x: x.argmax(-1)) <= 1
    for wrong in (lambda x: x[:, :2000].argmax(-1) + 1, lambda x: 0 * last_best(x) + 4099):
        assert fills["own"].share(wrong) > 1
    assert fills["own"].share(lambda x: np.where(x == x.max(), -1, x).argmax(-1)) > 1


def top(x, kind=None):
    chosen = np.argsort(-x, kind=kind)[:, :4]
    return np.take_along_axis(x, chosen, -1), chosen


def test_the_indices_of_a_top_few_may_swap_equal_keys_but_not_repeat_one():
    def backwards(x):
        values, chosen = top(x[:, ::-1], "stable")
        return values, x.shape[1] - 1 - chosen

    def repeated(x):
        values, chosen = top(x)
        return values, chosen[:, [0, 0, 2, 3]]

    types = {"y1": "int32"}
    known = judged(graph_for(lambda x: top(x), ROWS, types=types), "integers")
    assert known.share(backwards) <= 1 < known.share(repeated)
    stable = judged(graph_for(lambda x: top(x, "stable"), ROWS, types=types), "integers")
    assert stable.share(lambda x: top(x, "stable")) <= 1 < stable.share(backwards)


def test_the_argmax_of_a_mask_is_its_first_place():
    def first(x):
        return (x > 0.5).argmax(-1)

    known = judged(graph_for(first, ROWS, types={"y": "int32"}))
    assert known.share(first) <= 1 < known.share(lambda x: last_best(x > 0.5))


def test_a_scale_that_is_a_power_of_two_may_not_be_the_next_one():
    def scale(x):
        return np.exp2(np.floor(np.log2(abs(x).max(-1))))

    known = judged(graph_for(scale, ROWS, types={"y": "fp8_e8m0"}))
    assert known.share(scale) <= 1 < min(known.share(lambda x, f=f: f * scale(x)) for f in (0.5, 2))


def test_keys_that_underflow_in_fp32_tie():
    def runners_up(x):
        return top(softmax(x), "stable")[1]

    known = judged(graph_for(runners_up, {"x": (24, 5)}, types={"y": "int32"}), "extreme")
    assert known.share(runners_up) <= 1


def test_what_a_tie_selects_is_open_too():
    def pick(x, w, best=lambda x: x.argmax(-1)):
        return w[np.arange(len(x)), best(x)]

    dims = dict.fromkeys("xw", (400, 100))
    for fill, known in on_every_fill(graph_for(pick, dims, "bfloat16")).items():
        assert known.share(lambda x, w: pick(x, w, last_best)) <= 1, fill
    own = judged(graph_for(pick, dims, "bfloat16"))
    assert np.isfinite(own.bound).mean() > 0.9
    assert own.share(lambda x, w: (pick(x, w) + pick(x, w, last_best)) / 2) > 1


@pytest.mark.parametrize("width", [5, 37, 300])
@pytest.mark.parametrize("best", [lambda x: x.argmax(-1)[:, None], lambda x: top(x)[1]])
def test_any_equal_key_may_be_the_one_that_a_dense_output_marks(width, best):
    def marked(x, order=slice(None)):
        out = np.zeros(x.shape)
        np.put_along_axis(out, np.arange(width)[order][best(x[:, order])], 1, -1)
        return out

    graph, random = graph_for(lambda x: marked(x), {"x": (8, width)}), np.random.default_rng(0)
    for known in (judged(graph, fill) for fill in ("integers", "constant")):
        for _ in range(20):
            assert known.share(lambda x: marked(x, random.permutation(width))) <= 1
    assert judged(graph).share(lambda x: marked(-x)) > 1


@pytest.mark.parametrize("width", [2, 3])
def test_a_stated_bound_passes_norms_of_very_short_rows(width):
    graph = graph_for(layer_norm, {"x": (4000, width)}, bound=Bound.sum(lambda x: x[-1]))
    for fill, known in on_every_fill(graph).items():
        assert known.share(two_pass) <= 1 and known.share(welford) <= 1, fill
    assert judged(graph).share(lambda x: layer_norm(x) * F(1.001)) > 1
