"""The launches of pooling and of its gradient."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import numpy as np

from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.resample.rules import (
    average_rule,
    counts_padding,
    crowded_rule,
    gradient_rule,
    is_max,
    overlap,
)
from hipclaim_reference.windows import Shape, Window

SOURCE = Path(__file__).with_name("kernels.hip")
GRADIENT_SOURCE = Path(__file__).with_name("gradient_kernels.hip")
_PILE_BYTES = 32  # The size of `Pile`.


def forward(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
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


def backward(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
    node, dx = problem.node, problem.node.ports["dx"]
    geometry = (Shape.of(dx.dims), Window.of(node.attrs["window"], node.attrs))
    dy, usual = inputs["dy"].spatial_3d(), DeviceSumRule(*gradient_rule(problem, overlap(node)))
    if not is_max(node):
        counts = np.int32(counts_padding(node))
        gpu.launch(GRADIENT_SOURCE, "spread", dx.size, dy, outputs["dx"], *geometry, counts, usual)
        return
    piles = np.uint64(gpu.scratch(_PILE_BYTES * dx.size))
    rules = (np.int64(overlap(node)), usual, DeviceSumRule(*crowded_rule(problem)))
    gpu.launch(GRADIENT_SOURCE, "clear_piles", dx.size, piles, np.int64(dx.size))
    index = inputs["index"].spatial_3d()
    gpu.launch(GRADIENT_SOURCE, "pile_on_winners", prod(dx.dims[:2]), dy, index, piles, *geometry)
    gpu.launch(GRADIENT_SOURCE, "store_piles", dx.size, piles, outputs["dx"], *rules)
