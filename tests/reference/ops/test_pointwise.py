import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.graph.arrays import rounded
from hipclaim.ops.pointwise import ARITY
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Estimate, Texture
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.ops.pointwise import Pointwise
from hipclaim_reference.sample import sample_of
from hipclaim_runner.case.compare import shares_of_bound
from support.graphs import graph_of, single
from support.references import (
    DECLARATIONS,
    FLOATS,
    PLAIN,
    any_strides,
    assert_references_agree,
    by_numpy,
    pick,
    sizes,
)

MODES = sorted(ARITY)
CLIPS = {"relu_lower_clip": -1.0, "relu_upper_clip": 2.0, "relu_lower_clip_slope": 0.25}
PARAMETERS = CLIPS | {"elu_alpha": 1.75, "swish_beta": 1.5, "softplus_beta": 2.5, "axis": 0}
EXACT = ("abs", "neg", "identity", "ceil", "floor", "min_op", "max_op", "relu_fwd", "relu_bwd")
EXACT += tuple(mode for mode in MODES if mode.startswith(("cmp", "logical", "binary")))
STEPS = tuple(mode for mode in MODES if mode.startswith(("cmp", "logical", "gen_index")))


def graph_for(mode, dtype="float", count=2000, **parameters):
    problem = pointwise(mode, *[(count,)] * ARITY[mode], **parameters)
    return graph_of(problem.stored(dtype).graph)


def worst_share(graph, compute, fill="own", numerics=PLAIN):
    inputs, outputs = by_numpy(graph, fill, numerics)
    (out,) = graph.outputs
    with np.errstate(all="ignore"):
        got = rounded(np.asarray(compute(*inputs.values()), float), out.dtype)
    assert np.isfinite(outputs[out.uid].error).mean() > 0.999  # All but the poles of tan.
    return shares_of_bound(got, *outputs[out.uid], out.type).max()


def through_torch(torch, mode, dtype):
    """With `PARAMETERS`. A backward mode comes from autograd."""
    functional = torch.nn.functional
    forward = {
        "relu": lambda a: torch.where(a <= -1, 0.25 * a - 0.75, a.clamp(max=2)),
        "elu": lambda a: functional.elu(a, 1.75),
        "gelu": functional.gelu,
        "gelu_approx_tanh": lambda a: functional.gelu(a, approximate="tanh"),
        "softplus": lambda a: functional.softplus(a, 2.5),
        "swish": lambda a: functional.silu(1.5 * a) / 1.5,
        "identity": torch.clone,
        "add_square": lambda a, b: torch.addcmul(a, b, b),
        "max_op": torch.maximum,
        "min_op": torch.minimum,
        "cmp_neq": torch.ne,
        "binary_select": lambda a, b, c: torch.where(c != 0, a, b),
        "gen_index": lambda a: torch.arange(len(a)),
    }
    name = mode.removesuffix("_fwd").removesuffix("_bwd")
    function = forward.get(name) or getattr(torch, name.removeprefix("cmp_"))

    def compute(*inputs):
        tensors = [torch.tensor(values, dtype=dtype) for values in inputs]
        if mode.endswith("_bwd"):
            gradient, x = tensors[0], tensors[1].requires_grad_()
            return torch.autograd.grad(function(x), x, gradient)[0].double().numpy()
        return function(*tensors).double().numpy()

    return compute


@pytest.mark.parametrize("mode", MODES)
def test_the_references_agree(prepared, mode):
    random = np.random.default_rng(MODES.index(mode))
    for fill in FILLS:
        dims = sizes(random, pick(random, (1, 2, 4, 5)), 1, 6)
        types = (*FLOATS, *FLOATS, "double", "int8", "int32", "boolean", "fp8_e4m3")
        ports = {"out_0": any_strides(random, 3, "out", dims, pick(random, types))}
        for uid in range(ARITY[mode]):
            own = [pick(random, (size, size, 1)) for size in dims[random.integers(len(dims)) :]]
            ports[f"in_{uid}"] = any_strides(random, uid, f"in{uid}", own, pick(random, types))
        attrs = pick(random, (PARAMETERS, {"axis": len(dims) - 1})) | {"operation": mode}
        attrs["compute_data_type"] = pick(random, ("float", "float", "int32"))
        graph = graph_of(single("Pointwise", ports, attrs))
        assert_references_agree(prepared, graph, fill, pick(random, DECLARATIONS))


@pytest.mark.parametrize("mode", MODES)
def test_numpy_matches_pytorch_in_fp64(torch, mode):
    problem = pointwise(mode, *[(500,)] * ARITY[mode], **PARAMETERS).computed_in("double")
    graph = graph_of(problem.stored("fp64").graph)
    for fill in FILLS:
        assert worst_share(graph, through_torch(torch, mode, torch.float64), fill) <= 1, fill


@pytest.mark.parametrize("mode", MODES)
def test_pytorch_in_fp32_passes_and_three_percent_more_does_not(torch, mode):
    compute = through_torch(torch, mode, torch.float32)
    for dtype in FLOATS:
        graph = graph_for(mode, dtype, **PARAMETERS)
        for fill in FILLS:
            assert worst_share(graph, compute, fill) <= 1, (dtype, fill)
        for numerics in () if mode in STEPS else (PLAIN, Numerics(approximate_functions=True)):
            assert worst_share(graph, lambda *x: 1.03 * compute(*x), "own", numerics) > 1, dtype


def in_fp32(form):
    return lambda *inputs: form(*(values.astype(np.float32) for values in inputs))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def erf(x):
    """Abramowitz and Stegun's 7.1.26, which vectorised libraries use."""
    t = 1 / (1 + 0.3275911 * abs(x))
    terms = np.float32([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0])
    return np.sign(x) * (1 - np.polyval(terms, t) * np.exp(-x * x))


def cubic(x):
    return 0.7978845608 * (x + 0.044715 * x**3)


@pytest.mark.parametrize(
    ("mode", "form"),
    [
        ("sigmoid_fwd", lambda a: 0.5 + 0.5 * np.tanh(a / 2)),
        ("sigmoid_bwd", lambda a, b: a * sigmoid(b) * (1 - sigmoid(b))),
        ("tanh_fwd", lambda a: 2 * sigmoid(2 * a) - 1),
        ("tanh_fwd", lambda a: 1 - 2 / (np.exp(2 * a) + 1)),
        ("tanh_bwd", lambda a, b: a * (1 - (2 * sigmoid(2 * b) - 1) ** 2)),
        ("erf", erf),
        ("gelu_fwd", lambda a: a / 2 * (1 + erf(a * 0.70710678))),
        ("gelu_approx_tanh_fwd", lambda a: a / 2 * (1 + np.tanh(cubic(a)))),
        ("gelu_approx_tanh_fwd", lambda a: a - a / (np.exp(2 * cubic(a)) + 1)),
        ("swish_fwd", lambda a: a / 2 + a / 2 * np.tanh(a / 2)),
        ("elu_fwd", lambda a: np.where(a > 0, a, np.exp(a) - 1)),
        ("elu_bwd", lambda a, b: np.where(b > 0, a, a * (np.expm1(b) + 1))),
        ("softplus_fwd", lambda a: np.where(a > 20, a, np.log(1 + np.exp(a)))),
        ("exp", lambda a: np.exp2(a * 1.44269504)),
        ("log", lambda a: np.log2(a) * 0.69314718),
        ("sqrt", lambda a: np.where(a == 0, 0, a * (1 / np.sqrt(a)))),
        ("tan", lambda a: np.sin(a) / np.cos(a)),
        ("div", lambda a, b: a * (1 / b)),
    ],
)
def test_forms_that_cancel_pass(mode, form):
    for fill in FILLS:
        assert worst_share(graph_for(mode, count=20_000), in_fp32(form), fill) <= 1, fill


@pytest.mark.parametrize(
    ("mode", "fill", "form"),
    [
        ("sigmoid_fwd", "extreme", lambda a: np.exp(a) / (1 + np.exp(a))),
        ("tanh_fwd", "extreme", lambda a: (np.exp(2 * a) - 1) / (np.exp(2 * a) + 1)),
        ("softplus_fwd", "extreme", lambda a: np.log1p(np.exp(a))),
        ("elu_fwd", "extreme", lambda a: (a > 0) * a + (a <= 0) * np.expm1(a)),
        ("floor", "extreme", lambda a: np.floor(a).astype(np.int32)),
        ("rsqrt", "extreme", lambda a: 1 / np.sqrt(a + 1e-12)),
        ("gelu_fwd", "own", lambda a: a / 2 * (1 + np.tanh(cubic(a)))),
        ("sigmoid_fwd", "own", lambda a: sigmoid(a.astype(np.float16))),
        ("relu_bwd", "integers", lambda a, b: a * (b >= 0)),
        ("cmp_gt", "integers", lambda a, b: a >= b),
        ("ceil", "integers", lambda a: np.floor(a) + 1),
    ],
)
def test_faulty_forms_fail(mode, fill, form):
    assert worst_share(graph_for(mode), in_fp32(form), fill) > 1


@pytest.mark.parametrize("mode", EXACT)
def test_exact_modes_have_no_bound(mode):
    for dtype in FLOATS:
        for fill in FILLS:
            (result,) = by_numpy(graph_for(mode, dtype, count=200), fill)[1].values()
            assert not result.error.any(), (dtype, fill)


def test_integer_arithmetic_is_exact():
    problem = pointwise("mul", (99,), (99,)).computed_in("int32")
    (result,) = by_numpy(graph_of(problem.stored("int32").graph), "extreme")[1].values()
    assert abs(result.value).min() > 2**24
    assert not result.error.any()


def applied(mode, *inputs, **parameters):
    node = graph_for(mode, count=len(inputs[0].value), **parameters).nodes[0]
    problem = Problem(node, dict.fromkeys(node.inputs, Texture()), PLAIN)
    with np.errstate(all="ignore"):
        return Pointwise().on_cpu(problem, dict(zip(sorted(node.inputs), inputs, strict=True)))[
            "out_0"
        ]


@pytest.mark.parametrize("mode", MODES)
def test_a_bound_covers_every_input_within_its_error(mode):
    random = np.random.default_rng(0)
    values = random.uniform(-4, 4, (ARITY[mode], 2000))
    errors = 10 ** random.uniform(-4, 0.5, values.shape)
    result = applied(mode, *map(Estimate, values, errors), **PARAMETERS)
    judged = np.isfinite(result.error)
    assert judged.mean() > 0.3
    for _ in range(8):
        moved = values + errors * random.uniform(-1.5, 1.5, values.shape).clip(-1, 1)
        other = applied(mode, *map(Estimate, moved, 0 * errors), **PARAMETERS).value
        is_near = abs(other - result.value) <= result.error * (1 + 1e-9)
        assert np.where(np.isnan(result.value), np.isnan(other), is_near)[judged].all()


@pytest.mark.parametrize("mode", ["relu_bwd", "cmp_gt", "cmp_eq", "ceil", "floor"])
def test_either_side_of_a_step_is_right_only_within_the_error(mode):
    near = Estimate(np.array([-0.2, -0.05, 0.05, 0.2]), np.full(4, 0.1))
    other = Estimate(np.full(4, float(mode == "relu_bwd")), np.zeros(4))
    result = applied(mode, *[other, near][-ARITY[mode] :])
    assert (result.error > 0.5).tolist() == [False, True, True, False]


def test_a_sample_keeps_the_counted_axis_whole():
    graph = graph_of(pointwise("gen_index", (300, 400, 50), axis=1).stored().graph)
    dims = sample_of(graph, 0).graph.outputs[0].dims
    assert dims[0] < 300
    assert dims[1] == 400


def test_a_softplus_with_no_meaning_is_named():
    graph = graph_for("softplus_bwd", softplus_beta=0)
    assert "softplus_beta of 0" in evaluate.missing_reference(graph)


@pytest.mark.parametrize(
    ("mode", "form"),
    [
        ("relu_fwd", lambda a: np.where(a <= 0, 0, -1)),
        ("relu_bwd", lambda a, b: 0 * a),
    ],
)
def test_a_lower_clip_above_the_upper_is_applied_first(prepared, mode, form):
    graph = graph_for(mode, count=99, relu_upper_clip=-1)
    assert worst_share(graph, form) == 0
    assert_references_agree(prepared, graph)
