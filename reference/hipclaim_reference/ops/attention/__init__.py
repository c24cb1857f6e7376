"""Attention, forward and backward."""

from collections.abc import Mapping
from math import gcd, prod

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.attention import Band, features, score_dims
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.attention import fills, in_hip, in_numpy
from hipclaim_reference.ops.attention.rules import LENGTHS

_BATCH, _HEAD, _QUERY = range(3)  # Axes.
_PER_HEAD = ("q", "k", "v", "o", "do", "stats", "dq", "dk", "dv")
# A score passes through many arrays, unlike a multiply-add in a product of matrices.
_COST_OF_A_SCORE = 128


class Attention(Reference):
    has_inner_operands = True

    def lacks(self, node: Node) -> str | None:
        if used := features(node):
            return ", ".join(used).replace("_", " ")
        for port in (*_PER_HEAD, "attn_mask"):
            tensor = node.ports.get(port)
            if tensor and not (tensor.type.is_float and tensor.type.bits >= 16):
                return f"{port} of type {tensor.dtype}"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return {} if self.lacks(node) else fills.recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return fills.edges(node, numerics)

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        return {} if self.lacks(node) else fills.derived(node, fill, inputs)

    def cpu_cost(self, node: Node) -> int:
        return super().cpu_cost(node) + _COST_OF_A_SCORE * prod(score_dims(node))

    def batches(self, node: Node) -> list[Batch]:
        mask = node.ports["attn_mask"].dims if "attn_mask" in node.ports else ()
        found = []
        for axis, split in _splits_of_scores(node).items():
            mask_axis = axis + len(mask) - 4
            if mask_axis >= 0 and mask[mask_axis] > 1:
                masks = _along(node, ("attn_mask", "dbias"), mask_axis)
                found.append(Batch(split.count, {**split.axes, **masks}))
            elif "dbias" not in node.ports:  # It sums along each axis that the mask lacks.
                found.append(split)
        return found


def _splits_of_scores(node: Node) -> dict[int, Batch]:
    """By the axis of the scores, as if there were no mask."""
    ports, dims = node.ports, score_dims(node)
    head_groups = gcd(ports["k"].dims[_HEAD], ports["v"].dims[_HEAD])
    splits = {_HEAD: Batch(head_groups, _along(node, _PER_HEAD, _HEAD))}
    lengths = {port: ports[port] for port in LENGTHS if port in ports}
    if all(tensor.size == dims[_BATCH] for tensor in lengths.values()):
        axes = {port: tensor.dims.index(tensor.size) for port, tensor in lengths.items()}
        splits[_BATCH] = Batch(dims[_BATCH], _along(node, _PER_HEAD, _BATCH) | axes)
    band = Band.of(node.attrs)
    if "do" not in ports and not lengths and band.left is None and band.right is None:
        splits[_QUERY] = Batch(dims[_QUERY], _along(node, ("q", "o", "stats"), _QUERY))
    return splits


def _along(node: Node, ports: tuple[str, ...], axis: int) -> dict[str, int]:
    return {port: axis for port in ports if port in node.ports}


class Forward(Attention):
    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return in_numpy.forward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        in_hip.forward(problem, inputs, outputs, gpu)


class Backward(Attention):
    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return in_numpy.backward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        in_hip.backward(problem, inputs, outputs, gpu)


REFERENCES = {"Sdpa": Forward(), "SdpaBackward": Backward()}
