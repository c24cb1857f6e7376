"""Max and average pooling, and their gradients."""

from collections.abc import Mapping

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe, around, tiny_in
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.resample import fills, in_hip, in_numpy

# Each is held in memory several times over, unlike a multiply-add in a product of matrices.
_COST_OF_A_TAP = 8


class Pooling(Reference):
    def lacks(self, node: Node) -> str | None:
        return "more than 3 spatial dims" if len(node.attrs["window"]) > 3 else None

    def cpu_cost(self, node: Node) -> int:
        return _COST_OF_A_TAP * super().cpu_cost(node)

    def batches(self, node: Node) -> list[Batch]:
        dims = next(iter(node.ports.values())).dims
        return [Batch(dims[axis], dict.fromkeys(node.ports, axis)) for axis in (0, 1)]


class Forward(Pooling):
    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return fills.forward_recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        size = tiny_in(numerics, node.ports["x"], node.ports["y"])
        return {"x": around(size)} if size < 1 else {}

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return in_numpy.forward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        in_hip.forward(problem, inputs, outputs, gpu)


class Backward(Pooling):
    def lacks(self, node: Node) -> str | None:
        if not (node.ports["dy"].type.is_float and node.ports["dx"].type.is_float):
            return "integer gradients"
        return super().lacks(node)

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return fills.backward_recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return {"dy": fills.backward_edge(node, numerics)}

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        return fills.derived_index(node, inputs)

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return in_numpy.backward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        in_hip.backward(problem, inputs, outputs, gpu)


REFERENCES = {"ResampleFwd": Forward(), "ResampleBwd": Backward()}
