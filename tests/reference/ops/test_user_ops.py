"""The stock bounds and the fills of users' ops, against kernels imitated in NumPy's fp32."""

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.graph.arrays import rounded
from hipclaim.ops.registry import forget_ops, op_named, use_ops
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.graph_json import graph_json
from hipclaim.suite.metadata import FILLS
from hipclaim_runner.case.compare import shares_of_bound
from support.graphs import graph_of, tensor
from support.references import FLOATS, PLAIN, by_numpy

OPS = """
import numpy as np
from hipclaim import Bound, define_op

def op(name, function, bound=Bound.elementwise(), **keywords):
    globals()[name] = define_op(name, bound=bound, **keywords)(function)

def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / np.cumsum(powers, -1)[..., -1:]

ROW = Bound.sum(lambda x: x[-1])
op("Soft", softmax, ROW)
op("Derived", softmax, None)
op("Dot", lambda x, w: np.cumsum(x * w, -1)[:, -1:], ROW, shapes=lambda x: (x[0], 1))
op("Squares", lambda x, w: x * x - w * w)
op("Turn", lambda x: 0.6 * x - 0.8 * np.roll(x, 32, -1))
op("Expm1", lambda x: np.exp(x) - 1, Bound.elementwise(scale=1))
op("Gelu", lambda x: x / 2 * (1 + np.tanh(0.8 * (x + x**3 / 22))),
   Bound.elementwise(scale=lambda x: x))
op("Silu", lambda x: x / (1 + np.exp(-x)))
op("Naive", lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True), ROW)
op("LogSoft", lambda x: x - np.logaddexp.reduce(x, -1, keepdims=True),
   Bound.sum(lambda x: x[-1], scale=lambda x: 1 + abs(x)))
op("Logit", lambda x: np.log(x / (1 - x)), domains={"x": (1e-9, 0.9999)})
op("Flip", lambda x: x[:, ::-1], Bound.exact())
op("Masked", lambda x: np.where(x > 0, x, -np.inf), Bound.exact())
op("Quantise", lambda x: np.clip(np.round(x * 37.3), -127, 127))
op("Take", lambda x, w: np.take_along_axis(x, w, 1), Bound.exact(),
   domains={"w": lambda x: (0, x[1] - 1)})
op("Step", lambda x, w: (x > w) * x)
op("Nowhere", lambda x: np.sqrt(-1 - x * x))
op("Raises", lambda x: x.no_such_method())
op("Short", lambda x: x[:1], shapes=lambda x: x)
op("Narrow", lambda x: x.astype(np.float32))
op("Nothing", lambda x: None)
op("Pair", lambda x: x, outputs=["y", "z"])
"""
SMOOTH = ("Soft", "Dot", "Squares", "Turn", "Expm1", "Gelu", "Silu", "LogSoft", "Logit")


@pytest.fixture(scope="module", autouse=True)
def ops(tmp_path_factory):
    path = tmp_path_factory.mktemp("ops") / "ops.py"
    path.write_text(OPS)
    use_ops([path])
    yield
    forget_ops()


def graph_for(name, dtype="float", dims=(40, 300), **types):
    op = op_named(name)
    shapes = dict.fromkeys(op.inputs, dims)
    shapes |= op.output_dims(shapes, {})
    ports = {p: tensor(i, p, d, types.get(p, dtype)) for i, (p, d) in enumerate(shapes.items())}
    return graph_of(graph_json([(op, ports, {})]))


def worst_share(graph, fill, kernel=None, numerics=PLAIN):
    """Of the op's own formula in fp32, unless another kernel is given."""
    inputs, results = by_numpy(graph, fill, numerics)
    [out], kernel = graph.outputs, kernel or graph.nodes[0].op.function
    with np.errstate(all="ignore"):
        got = kernel(*(values.astype(np.float32) for values in inputs.values()))
    wanted, bound = results[out.uid]
    assert np.isfinite(bound).mean() > 0.99
    return shares_of_bound(rounded(got.astype(float), out.dtype), wanted, bound, out.type).max()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SMOOTH)
def test_a_right_kernel_passes_on_every_fill_and_a_scaled_one_does_not(name, dtype):
    graph = graph_for(name, dtype)
    for fill in FILLS:
        assert worst_share(graph, fill) <= (0.5 if dtype == "float" else 1), fill
    factor, function = 1.001 if dtype == "float" else 1.03, graph.nodes[0].op.function
    assert worst_share(graph, "own", lambda *inputs: factor * function(*inputs)) > 1


@pytest.mark.parametrize("name", SMOOTH)
def test_fills_keep_results_in_range(name):
    for fill in FILLS:
        [(wanted, _)] = by_numpy(graph_for(name, "half"), fill)[1].values()
        assert np.abs(wanted).max() < 65504, fill


@pytest.mark.parametrize("dtype", FLOATS)
def test_fills_stay_inside_a_domain_whose_ends_the_type_lacks(dtype):
    for fill in FILLS:
        x = by_numpy(graph_for("Logit", dtype), fill)[0][0]
        assert x.min() >= 1e-9 and x.max() <= 0.9999, fill


def test_a_function_that_overflows_in_fp64_still_judges_the_extreme_fill():
    graph, stable = graph_for("Naive"), op_named("Soft").function
    assert worst_share(graph, "extreme", stable) <= 1
    assert worst_share(graph, "extreme") > 1


def test_one_term_lost_from_a_long_narrow_sum_shows():
    graph = graph_for("Dot", "bfloat16", (64, 8192))
    assert worst_share(graph, "integers", lambda x, w: (x * w)[:, 1:].sum(1, keepdims=True)) > 1


def test_an_exact_op_has_no_slack_and_its_infinities_are_judged():
    for name in ("Flip", "Masked"):
        for fill in FILLS:
            assert not by_numpy(graph_for(name), fill)[1][1].error.any()


def test_an_index_keeps_to_its_domain():
    for fill in FILLS:
        inputs, results = by_numpy(graph_for("Take", w="int32"), fill)
        assert (inputs[1].min(), inputs[1].max()) == (0, 299)
        assert not results[2].error.any()


def test_an_integer_result_may_be_off_only_near_a_tie():
    graph = graph_for("Quantise", y="int8")
    assert worst_share(graph, "own") <= 1
    assert (by_numpy(graph)[1][1].error == 0).mean() > 0.99


def test_no_result_and_a_jump_are_undefined():
    assert np.isinf(by_numpy(graph_for("Nowhere"))[1][1].error).all()
    assert np.isinf(by_numpy(graph_for("Step"), "constant")[1][2].error).all()


@pytest.mark.parametrize("name", ["Soft", "Dot", "Squares", "Turn"])
def test_rounded_operands_pass_only_if_declared(name):
    graph = graph_for(name)

    def kernel(*inputs):
        return graph.nodes[0].op.function(*(rounded(x, "bfloat16") for x in inputs))

    assert worst_share(graph, "own", kernel) > 1
    for fill in FILLS:
        assert worst_share(graph, fill, kernel, Numerics(rounded_operands="bfloat16")) <= 1


def test_approximate_functions_pass_only_if_declared():
    graph = graph_for("Expm1")

    def kernel(x):
        return np.exp(x) * (1 + 2**-12) - 1

    assert worst_share(graph, "own", kernel) > 1
    assert worst_share(graph, "own", kernel, Numerics(approximate_functions=True)) <= 1


@pytest.mark.parametrize("name", ["Soft", "Derived", "Turn", "Flip"])
def test_the_error_of_an_earlier_node_is_carried(name):
    dims = (40, 300)
    a, b, between = (tensor(i, "", dims, "half", virtual=i == 2) for i in range(3))
    product = {"in_0": a, "in_1": b, "out_0": between}
    own = {"x": between, "y": tensor(3, "y", dims)}
    nodes = [(op_named("Pointwise"), product, {"operation": "mul"}), (op_named(name), own, {})]
    graph, function = graph_of(graph_json(nodes)), op_named(name).function
    assert worst_share(graph, "own", lambda a, b: function(rounded(a * b, "half"))) <= 1
    assert worst_share(graph, "own", lambda a, b: 1.03 * function(a * b)) > 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Raises", r"its function raised AttributeError.*ops.py, line \d+"),
        ("Short", r"returned the shape \[1, 300\], but the case has \[40, 300\]"),
        ("Narrow", "returned float32"),
        ("Nothing", "must return an array"),
        ("Pair", "an array for each of y, z"),
    ],
)
def test_a_broken_function_is_blamed(name, message):
    with pytest.raises(OpError, match=f"^op {name}: .*{message}"):
        by_numpy(graph_for(name))
