"""Calls of the activations that split a tensor in two, or have two gradients."""

from collections.abc import Iterator
from dataclasses import replace

from hipclaim.authoring.ops.composing import broadcast
from hipclaim.authoring.problem import sizes
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import packed
from hipclaim_scripts.workloads.traces.ops._composed import Composed
from hipclaim_scripts.workloads.traces.ops._results import axis_of, elementwise_strides
from hipclaim_scripts.workloads.wanted import Assuming


def _half(x: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, x)
    if not x.dims or x.dims[axis] % 2:
        raise HipclaimError("it halves a dim of odd size")
    return replace(x, dims=tuple(size // (1 + (at == axis)) for at, size in enumerate(x.dims)))


def _glu(call: Call) -> Iterator[Assuming]:
    half = _half(call.tensor(0), call.integer(1))
    graph = Composed(half.type)
    y = graph.given("x", half) * graph.given("gate", half).apply("sigmoid_fwd")
    new = replace(half, strides=elementwise_strides([half], half.dims))
    out = call.optional_tensor(2)
    graph.keep("y", y, out if out and out.dims == half.dims else new)
    yield graph.case(f"glu_{sizes(half.dims)}")


def _glu_backward(call: Call) -> Iterator[Assuming]:
    whole, dim = call.tensor(1), call.integer(2)
    half, graph = _half(whole, dim), Composed(whole.type)
    dy, x, gate = (
        graph.given("dy", call.tensor(0)),
        graph.given("x", half),
        graph.given("gate", half),
    )
    out = call.optional_tensor(3)
    gradient = _half(out if out and out.dims == whole.dims else packed(whole.dims, whole.type), dim)
    opened = gate.apply("sigmoid_fwd")
    graph.keep("dx", dy * opened, gradient)
    graph.keep("dgate", dy * x * opened * (1 - opened), gradient)
    yield graph.case(f"glubwd_{sizes(half.dims)}")


def _prelu_backward(call: Call) -> Iterator[Assuming]:
    """The slopes' gradient has x's dims. Autograd sums it in a call of its own."""
    tensors = [call.tensor(index) for index in (1, 2, 0)]
    graph, dims = Composed(tensors[0].type), broadcast(each.dims for each in tensors)
    x, slope, dy = map(graph.given, ("x", "slope", "dy"), tensors)
    out, is_positive = Tensor(dims, elementwise_strides(tensors, dims), tensors[0].type), x > 0
    graph.keep("dx", is_positive.choose(dy, dy * slope), out)
    graph.keep("dslope", is_positive.choose(0, dy * x), out)
    yield graph.case(f"prelubwd_{sizes(x.dims)}_{sizes(slope.dims)}")


CONVERTERS: dict[str, Converter] = {
    "aten::glu": _glu,
    "aten::glu_backward": _glu_backward,
    "aten::_prelu_kernel_backward": _prelu_backward,
}
