"""Max and average pooling, and their gradients."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe, around, tiny_in
from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import resample_fills, resample_numpy
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.resample_numpy import (
    average_rule,
    counts_padding,
    crowded_rule,
    gradient_rule,
    is_max,
    overlap,
)
from hipclaim_reference.windows import Shape, Window

# Each is held in memory several times over, unlike a multiply-add in a product of matrices.
_COST_OF_A_TAP = 8
SOURCE = Path(__file__).with_suffix(".hip")
GRADIENT_SOURCE = Path(__file__).with_name("resample_backward.hip")
_PILE_BYTES = 32  # The size of `Pile`.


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
        if fill == "own":
            return {}
        recipe = resample_fills.max_recipe if is_max(node) else resample_fills.average_recipe
        return {"x": recipe(node, fill, numerics)}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        size = tiny_in(numerics, node.ports["x"], node.ports["y"])
        return {"x": around(size)} if size < 1 else {}

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return resample_numpy.forward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        attrs, y = problem.node.attrs, problem.node.ports["y"]
        window = Window.of(attrs["window"], attrs)
        common = (inputs["x"].spatial_3d(), outputs["y"], Shape.of(y.dims), window)
        if is_max(problem.node):
            zero_pad = np.int32(attrs["padding_mode"] != "neg_inf_pad")
            index = outputs.get("index", Result())
            gpu.launch(SOURCE, "pool_maximum", y.size, *common, index, zero_pad)
        else:
            counts = np.int32(counts_padding(problem.node))
            rule = DeviceSumRule(*average_rule(problem))
            gpu.launch(SOURCE, "pool_average", y.size, *common, counts, rule)


class Backward(Pooling):
    def lacks(self, node: Node) -> str | None:
        if not (node.ports["dy"].type.is_float and node.ports["dx"].type.is_float):
            return "integer gradients"
        return super().lacks(node)

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {}
        return {"dy": resample_fills.gradient_recipe(node, fill, numerics)}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return {"dy": resample_fills.gradient_edge(node, numerics)}

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        if not is_max(node) or node.ports["index"].virtual:
            return {}
        return {"index": resample_fills.index(node, inputs)}

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return resample_numpy.backward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node, dx = problem.node, problem.node.ports["dx"]
        geometry = (Shape.of(dx.dims), Window.of(node.attrs["window"], node.attrs))
        dy, usual = (
            inputs["dy"].spatial_3d(),
            DeviceSumRule(*gradient_rule(problem, overlap(node))),
        )
        if not is_max(node):
            counts = np.int32(counts_padding(node))
            gpu.launch(
                GRADIENT_SOURCE, "spread", dx.size, dy, outputs["dx"], *geometry, counts, usual
            )
            return
        piles = np.uint64(gpu.scratch(_PILE_BYTES * dx.size))
        rules = (np.int64(overlap(node)), usual, DeviceSumRule(*crowded_rule(problem)))
        gpu.launch(GRADIENT_SOURCE, "clear_piles", dx.size, piles, np.int64(dx.size))
        index = inputs["index"].spatial_3d()
        gpu.launch(
            GRADIENT_SOURCE, "pile_on_winners", prod(dx.dims[:2]), dy, index, piles, *geometry
        )
        gpu.launch(GRADIENT_SOURCE, "store_piles", dx.size, piles, outputs["dx"], *rules)


REFERENCES = {"ResampleFwd": Forward(), "ResampleBwd": Backward()}
