"""Every norm's references: x as a matrix, with a statistic for each row."""

from collections.abc import Mapping
from dataclasses import dataclass

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.ops._norm import LIKE_X, PARAMETERS, SCALARS
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe, constant
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.norm import fills, in_hip, in_numpy
from hipclaim_reference.ops.norm.rules import DEFAULT_EPSILON, has_given_mean, norm_of, rules_for

# NumPy makes some dozens of passes over x.
_COST_OF_AN_ELEMENT = 64


@dataclass(frozen=True)
class NormReference(Reference):
    own: Mapping[str, Recipe]  # Upstream's default ranges, but for epsilon.
    is_centred: bool = True
    has_row_parameters: bool = False
    has_inner_operands = True

    def lacks(self, node: Node) -> str | None:
        if node.attrs.get("peer_stats"):
            return "peer_stats"
        if "dy" in node.ports and not self.is_centred and "inv_rms" not in node.ports:
            return "no inv_rms"
        if not all(tensor.type.is_float for tensor in node.ports.values()):
            return "integer tensors"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {**self.own, "epsilon": constant(DEFAULT_EPSILON)}
        return fills.recipes(node, fill, numerics, norm_of(node).matrix(node)[1], self.is_centred)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return fills.edges(node, numerics)

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        return fills.planted(node, fill, inputs, norm_of(node).matrix(node)[1], self.is_centred)

    def normalises(self, node: Node) -> bool:
        return "dy" not in node.ports

    def scales(self, node: Node) -> bool:
        return has_given_mean(node)

    def cpu_cost(self, node: Node) -> int:
        return _COST_OF_AN_ELEMENT * super().cpu_cost(node)

    def batches(self, node: Node) -> list[Batch]:
        if "dy" in node.ports and not self.has_row_parameters:
            return []  # dx joins a row's elements, and dscale a column's.
        x, batches = node.ports["x"].dims, []
        shared = SCALARS if self.has_row_parameters else (*SCALARS, *PARAMETERS)
        split = {port: t.dims for port, t in node.ports.items() if port not in shared}
        long_axes = [axis for axis in norm_of(node).row_axes(node) if x[axis] > 1]
        for place, axis in enumerate(long_axes):
            # The other tensors may have dims of 1 anywhere, so only their long axes count.
            axes = {
                port: axis if port in LIKE_X else _long_axes(dims)[place]
                for port, dims in split.items()
            }
            batches.append(Batch(x[axis], axes))
        return batches

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        rules = rules_for(problem, self.is_centred, self.has_row_parameters)
        return in_numpy.evaluate(problem.node, rules, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        rules = rules_for(problem, self.is_centred, self.has_row_parameters)
        in_hip.launch(problem.node, rules, inputs, outputs, gpu)


def _long_axes(dims: Dims) -> list[int]:
    return [axis for axis, size in enumerate(dims) if size > 1]
