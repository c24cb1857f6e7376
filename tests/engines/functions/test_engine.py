"""How a FunctionEngine calls its functions, and what it makes of their results."""

import subprocess
import sys
from functools import partial, wraps

import numpy as np
import pytest

from hipclaim import Bound, Declined, Numerics, define_op
from hipclaim.authoring.ops.layernorm import layernorm
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise
from support.functions import DIMS, difference, graph_for, judged, scale, split, verdict
from support.graphs import graph_of

pytestmark = pytest.mark.usefixtures("torch")


@define_op("Shift", bound=Bound.elementwise())
def shift(x, gain=None, bias=None):
    return x * (1 if gain is None else gain) + (0 if bias is None else bias)


@define_op("Accumulate", bound=Bound.elementwise(), outputs=["y", "total"])
def accumulate(x, total):
    return -x, total + x


@define_op("Largest", bound=Bound.exact())
def largest(x):
    return x.max().reshape(1)


@define_op("RowMaxima", bound=Bound.exact())
def row_maxima(x):
    return x.max(1, keepdims=True).repeat(x.shape[1], 1)


@define_op("Rolled", bound=Bound.exact())
def rolled(x, *, shifts=2, dims=1):
    return np.roll(x, shifts, dims)


def passes(result):
    assert (result.outcome, result.warnings) == ("verified", ()), result.reason


def fails(result, outcome, kind, words):
    assert (result.outcome, result.findings[0].kind) == (outcome, kind), result.reason
    assert words in result.reason


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a - b,
        lambda b, a: a - b,
        lambda *, b, a: a - b,
        lambda x, y: x - y,  # Though y is the output's name.
        lambda b, c, block=64: b - c,
        lambda *both: both[0] - both[1],
        lambda **named: named["a"] - named["b"],
        lambda a, b: {"y": a - b},
        lambda a, b, out: out.copy_(a - b) is None,
        lambda out, p, q: out.copy_(p - q),
        lambda a, b, y: y.copy_(a - b),
    ],
)
def test_arguments_go_by_name_or_else_by_position(prepared, function):
    passes(verdict(prepared, function, difference))


def test_built_in_functions_and_modules_are_functions_too(prepared, torch):
    class Module(torch.nn.Module):
        def forward(self, b, a):
            return a - b

    for function in (torch.sub, torch.ops.aten.sub, Module()):
        passes(verdict(prepared, function, difference))
    passes(verdict(prepared, torch.roll, rolled))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, factor: x * factor,
        lambda x, *, factor=5: x * factor,
        lambda x, by: x * by,
        lambda x, **attributes: x * attributes["factor"],
        lambda *args, **more: args[0] * more.get("factor", 2),
    ],
)
def test_an_attribute_reaches_a_function_that_takes_it(prepared, function):
    for factor in (2.0, 3.0):
        passes(verdict(prepared, function, factor=factor))


def test_operators_and_autograd_functions_show_their_parameters(prepared, torch):
    from hipclaim.util.signatures import kernel_parameters

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, by):
            return x * by

    library = torch.library.Library("scaling", "DEF")
    library.define("scale(Tensor x, *, float factor) -> Tensor")
    library.impl("scale", lambda x, *, factor: x * factor, "CompositeExplicitAutograd")
    for function in (Scale.apply, torch.ops.scaling.scale):
        passes(verdict(prepared, function))
    library._destroy()
    made_by_pybind11 = torch._C._set_print_stack_traces_on_fatal_signal
    assert [p.name for p in kernel_parameters(made_by_pybind11)] == ["arg0"]


def test_a_result_of_one_element_may_have_no_dims(prepared, torch):
    for function in (torch.amax, lambda x, out: torch.amax(x, (0, 1), out=out.resize_(()))):
        passes(verdict(prepared, function, largest))


def test_an_attribute_is_never_dropped(prepared):
    passes(verdict(prepared, lambda x: x * 2))
    fails(verdict(prepared, lambda x: x * 3, factor=3.0), "declined", "declined", "takes no factor")


def test_what_a_partial_has_bound_stays(prepared):
    tripling = partial(lambda x, factor: x * factor, factor=3.0)
    for function in (tripling, wraps(tripling)(lambda *args, **more: tripling(*args, **more))):
        assert verdict(prepared, function).outcome == "wrong"
    passes(verdict(prepared, tripling, factor=3.0))
    assert verdict(prepared, tripling, factor=4.0).outcome == "declined"


@pytest.mark.parametrize(
    "function",
    [
        lambda x, gain, bias: x + bias if gain is None else None,
        lambda x, bias=None: x + bias,
        lambda v, g, b: v + b if g is None else None,
        lambda x, g=None, b=None: x + b if g is None else None,
    ],
)
def test_an_absent_input_is_none(prepared, function):
    passes(verdict(prepared, function, shift, bias=DIMS))


def test_an_input_is_never_dropped_or_passed_as_another(prepared):
    for function in (lambda x: x, lambda x, gain=None: x, lambda v, g=None, block=64: v):
        fails(verdict(prepared, function, shift, bias=DIMS), "declined", "declined", "no bias")
    fails(verdict(prepared, lambda a: a, difference), "query_error", "engine_error", "the input b")
    fails(
        verdict(prepared, lambda x, factor, n: x),
        "query_error",
        "engine_error",
        "asks for n\nthe op is Scale(x, factor) -> y",
    )


def test_tensors_have_the_strides_of_the_case(prepared):
    seen = set()

    def function(x, out):
        seen.add((x.stride(), out.stride()))
        out.copy_(x * 2)

    graph = graph_for(scale, "bf16 padded")
    passes(judged(prepared, graph, {"Scale": function}))
    assert seen == {(graph.inputs[0].strides, graph.outputs[0].strides)}
    passes(judged(prepared, graph, {"Scale": lambda x: (x * 2).T.contiguous().T}))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: (x * 2).double(), "y has the type torch.float64, but must have torch.float32"),
        (lambda x: (x * 2).half(), 'give the op types={"y": torch.float16}'),
        (lambda x: (x * 2)[None], "y has dims [1, 3, 37], but must have [3, 37]"),
        (lambda x: (x * 2)[:1], "y has dims [1, 37]"),
        (lambda x: (x * 2).to("meta"), "y is on the device meta"),
        (lambda x: (x * 2).cpu().numpy(), "y is of type ndarray"),
        (lambda x: (x * 2, x), "returned 2 results"),
        (lambda x: {"z": x * 2}, "a dict of z"),
        (lambda x: None, "returned None"),
        (lambda x, out: x * 2, "returned a new y"),
        (lambda x, out: out.resize_(37, 3).copy_((x * 2).view(37, 3)) is None, "was resized"),
    ],
)
def test_a_result_is_never_cast_or_broadcast(prepared, function, words):
    fails(verdict(prepared, function), "wrong", "bad_result", words)


def test_a_result_may_be_any_kind_of_dense_tensor(prepared, torch):
    for function in (
        torch.inference_mode()(lambda x: x * 2),
        lambda x: x.requires_grad_() * 2,
        lambda x: torch.nn.Parameter(x * 2),
        lambda x: torch._neg_view(x * -2),
        lambda x: torch.stack([x, x * 2], -1)[..., 1],
    ):
        passes(verdict(prepared, function))
    passes(verdict(prepared, lambda x: x.amax(1, True).expand(x.shape), row_maxima))


@pytest.mark.parametrize("wrong_path", [None, "given", "allocated"])
def test_an_optional_out_is_checked_both_ways(prepared, torch, wrong_path):
    def function(a, b, out=None):
        path = "allocated" if out is None else "given"
        out = torch.empty_like(a) if out is None else out
        return out.copy_(a + b if path == wrong_path else a - b)

    outcome = verdict(prepared, function, difference).outcome
    assert outcome == ("wrong" if wrong_path else "verified")


def test_several_outputs_are_in_the_order_of_the_op(prepared):
    def into(x, out):
        out[0].copy_(x.clamp(max=0))
        out[1].copy_(x.clamp(min=0))

    def one_of_each(x, high):
        high.copy_(x.clamp(min=0))
        return x.clamp(max=0)

    for function in (lambda x: [x.clamp(max=0), x.clamp(min=0)], into, one_of_each):
        passes(verdict(prepared, function, split))
    assert verdict(prepared, lambda x: (x.clamp(min=0), x.clamp(max=0)), split).outcome == "wrong"
    fails(verdict(prepared, lambda x: x.clamp(max=0), split), "wrong", "bad_result", "1 result,")


def test_a_result_may_be_a_view_of_an_input_but_may_not_overwrite_it(prepared):
    passes(verdict(prepared, lambda x, factor: x, factor=1.0))
    fails(verdict(prepared, lambda x: x.mul_(2)), "wrong", "input_overwritten", "input x")


def test_an_updated_input_must_be_updated_in_place(prepared):
    passes(verdict(prepared, lambda x, total: (-x, total.add_(x)), accumulate))
    passes(verdict(prepared, lambda x, total: (-x, total.add_(x))[0], accumulate))
    anew = verdict(prepared, lambda x, total: (-x, total + x), accumulate)
    fails(anew, "wrong", "bad_result", "returned a new total")


def test_it_declines_on_its_first_call_or_not_at_all(prepared):
    calls = []

    def function(x, after):
        calls.append(x.shape)
        if len(calls) > after:
            raise Declined("too wide")
        return x * 2

    result = verdict(prepared, lambda x: function(x, 0))
    assert (result.outcome, result.reason) == ("declined", "too wide")
    fails(verdict(prepared, lambda x: function(x, 3)), "error", "declined", "too wide")
    other = judged(prepared, graph_for(scale), {"Scael": abs})
    assert other.reason == "no function for Scale, only for Scael"


def test_an_exception_shows_the_users_line(prepared, torch):
    def function(x):
        return torch.nn.functional.layer_norm(x, (5,))

    [finding] = verdict(prepared, function).findings
    assert (finding.file, finding.line) == ("test_engine.py", function.__code__.co_firstlineno + 1)


def test_stock_ops_and_graphs_of_several_nodes(prepared, torch):
    def normalize(x, scale, bias, epsilon, **attributes):
        return torch.nn.functional.layer_norm(x, x.shape[1:], scale[0], bias[0], epsilon)

    def relu(x, operation, out):
        assert operation == "relu_fwd"
        torch.clamp(x, min=0, out=out)

    functions = {"Matmul": torch.matmul, "Layernorm": normalize, "Pointwise": relu}
    fused = matmul((3, 5), (5, 7)).then(pointwise("relu_fwd", (3, 7)), in_0="c")
    for problem in (layernorm(DIMS, 1, saved=False), fused):
        passes(judged(prepared, graph_of(problem.stored().graph), functions))
    functions["Matmul"] = lambda a, b: a[:, 1:] @ b[1:]
    assert judged(prepared, graph_of(fused.stored().graph), functions).outcome == "wrong"


def test_numerics_are_declared_for_all_ops_or_for_one(prepared):
    graph, functions = graph_for(scale), {"Scale": lambda x: x * 2, "Other": abs}
    fast = Numerics(approximate_functions=True)
    for numerics, is_declared in ((fast, True), ({"Scale": fast}, True), ({"Other": fast}, False)):
        assert bool(judged(prepared, graph, functions, numerics=numerics).numerics) == is_declared
    with pytest.raises(ValueError, match="did you mean 'Scale'"):
        judged(prepared, graph, functions, numerics={"Scal": fast})
    with pytest.raises(TypeError, match="functions must be a dict"):
        judged(prepared, graph, [abs])


def test_naming_the_class_loads_no_framework():
    code = "import sys; from hipclaim import FunctionEngine; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
