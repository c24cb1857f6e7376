"""Reductions. docs/internals/ops/reduction.md derives their bounds."""

from collections.abc import Mapping

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.reduction import fills, in_hip, in_numpy


class Reduction(Reference):
    def lacks(self, node: Node) -> str | None:
        return "the mode not_set" if node.attrs["mode"] == "not_set" else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        recipe = fills.recipe_for(node, fill, numerics)
        return {"in": recipe} if recipe else {}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        recipe = fills.edge_recipe(node, numerics)
        return {"in": recipe} if recipe else {}

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return ("in",) if node.attrs["mode"] in ("add", "avg", "norm1") else ()

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        values = fills.planted(node, fill, inputs)
        return {} if values is None else {"in": values}

    def batches(self, node: Node) -> list[Batch]:
        sizes = enumerate(node.ports["out"].dims)
        return [Batch(size, dict.fromkeys(node.ports, axis)) for axis, size in sizes if size > 1]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return in_numpy.evaluate(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        in_hip.launch(problem, inputs, outputs, gpu)


REFERENCES = {"Reduction": Reduction()}
