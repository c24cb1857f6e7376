"""Local response normalisation. docs/internals/ops/lrn.md derives the bound."""

from collections.abc import Mapping

from hipclaim.engine.plan import Numerics
from hipclaim.graph.node import Node
from hipclaim.ops.lrn import window_axes
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe, around, tiny_in
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops import Batch, Problem, Reference
from hipclaim_reference.ops.lrn import fills, in_hip, in_numpy

_COST_OF_AN_ELEMENT = 128
_TINY = 2.0**-30


class Lrn(Reference):
    def lacks(self, node: Node) -> str | None:
        if not all(tensor.type.is_float for tensor in node.ports.values()):
            return "integer tensors"
        if node.attrs["k"] <= 0 or node.attrs["alpha"] < 0:
            return "a scale that need not be positive"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return {} if self.lacks(node) else fills.recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return {"x": around(max(tiny_in(numerics, *node.ports.values()), _TINY))}

    def cpu_cost(self, node: Node) -> int:
        elements = sum(tensor.size for tensor in node.inputs.values())
        return super().cpu_cost(node) + _COST_OF_AN_ELEMENT * elements

    def batches(self, node: Node) -> list[Batch]:
        return [
            Batch(size, dict.fromkeys(node.ports, axis))
            for axis, size in enumerate(node.ports["x"].dims)
            if axis not in window_axes(node)
        ]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return in_numpy.evaluate(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        in_hip.launch(problem, inputs, outputs, gpu)


REFERENCES = dict.fromkeys(("LrnFwd", "LrnBwd"), Lrn())
