"""Bounds from formulas alone, against honest and faulty kernels imitated in NumPy's fp32."""

import operator

import numpy as np
import pytest

from hipclaim import Bound, Numerics
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.evaluate import on_cpu
from hipclaim_runner.case.compare import shares_of_bound
from support.formulas import graph_for, judged, on_every_fill
from support.imitated_kernels import (
    OPS,
    ROWS,
    F,
    flash,
    gelu,
    in_order,
    layer_norm,
    one_pass,
    rms_norm,
    rope,
    softmax,
    through,
    two_pass,
    welford,
)
from support.references import FLOATS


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


@pytest.mark.parametrize("width", [2, 3])
def test_a_stated_bound_passes_norms_of_very_short_rows(width):
    graph = graph_for(layer_norm, {"x": (4000, width)}, bound=Bound.sum(lambda x: x[-1]))
    for fill, known in on_every_fill(graph).items():
        assert known.share(two_pass) <= 1 and known.share(welford) <= 1, fill
    assert judged(graph).share(lambda x: layer_norm(x) * F(1.001)) > 1
