"""A forward convolution, a bias and, if there is one, an activation, in one kernel."""

from dataclasses import dataclass, replace

import msgspec

from hipclaim import Declined, Device, Graph, Node, Parameters, Run, Solver, Target, Tensor
from hipclaim_engines.hip.axes import strides_at_rank
from hipclaim_engines.hip.calls import run_of
from hipclaim_engines.hip.elements import FLOATS
from hipclaim_engines.hip.functions import Function
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers.direct_tiled import Tiling
from hipclaim_engines.hip.solvers.planar import Layout, forward
from hipclaim_engines.node_by_node import is_scalar

_BIASED = ["ConvolutionFwdAttributes", "PointwiseAttributes"]
# A thread finishes its 32 outputs in turn.
_FINISH_SECONDS = 5e-6


@dataclass(frozen=True)
class _Fusion:
    problem: Problem  # Its y is the graph's output.
    bias: Tensor
    activation: Node | None

    @classmethod
    def of(cls, graph: Graph) -> "_Fusion":
        if [node.type for node in graph.nodes] not in (_BIASED, [*_BIASED, "PointwiseAttributes"]):
            raise Declined("not a forward convolution, a bias and at most one activation")
        convolution, add, *rest = graph.nodes
        problem, activation = Problem.of(convolution), next(iter(rest), None)
        others = [tensor for tensor in add.inputs.values() if tensor.uid != problem.y.uid]
        if add.attrs["operation"] != "add" or len(others) != 1:
            raise Declined("the second node adds no bias to the convolution")
        if activation and not _activates(activation, add.ports["out_0"]):
            raise Declined("the last node is no activation of the biased sum")
        *between, output = (tensor for node in graph.nodes for tensor in node.outputs.values())
        if not all(tensor.virtual for tensor in between):
            raise Declined("an intermediate result is kept")
        if output.dims != problem.y.dims:
            raise Declined("a bias that is larger than the convolution's output")
        for tensor in graph.tensors.values():
            if tensor.dtype not in FLOATS:
                raise Declined(f"{tensor.dtype} tensors")
            if is_scalar(tensor):
                raise Declined("a scalar that is baked or passed by value")
        return cls(replace(problem, y=output), others[0], activation)

    def bias_layout(self) -> Layout:
        dims = self.problem.y.dims
        strides = tuple(strides_at_rank(self.bias, len(dims)))
        stretched = msgspec.structs.replace(self.bias, dims=dims, strides=strides)
        return Layout.of(stretched, self.problem.groups)


def _activates(node: Node, biased: Tensor) -> bool:
    return bool(node.attrs["operation"].endswith("_fwd") and node.ports["in_0"].uid == biased.uid)


class FusedBiasActivation(Solver):
    name, id = "fused_bias_activation", 8

    def check(self, graph: Graph, target: Target) -> None:
        Tiling(forward(_Fusion.of(graph).problem)).check(target)

    def estimate(self, graph: Graph, target: Target) -> float:
        return Tiling(forward(_Fusion.of(graph).problem)).seconds() + _FINISH_SECONDS

    def build(self, graph: Graph, device: Device, parameters: Parameters) -> Run:
        fusion = _Fusion.of(graph)
        problem, layout = fusion.problem, fusion.bias_layout()
        function = Function.of(fusion.activation) if fusion.activation else Function.identity()
        arguments = layout, function, problem.x, problem.w, fusion.bias, problem.y
        return run_of(Tiling(forward(problem)).call(device, __file__, self.name, *arguments))


SOLVERS = (FusedBiasActivation(),)
