"""Max and average pooling. Their gradients are in _resample_backward.py."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from hipclaim.dtypes import DATA_TYPES
from hipclaim.engine import Numerics
from hipclaim.fills import Fill
from hipclaim.graph import Node
from hipclaim_reference.estimate import Estimate
from hipclaim_reference.fills import Recipe, constant, exact_integers, largest_in
from hipclaim_reference.gpu import DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops._resample import (
    LOWEST_FLOAT,
    Pooling,
    Sources,
    candidates_of,
    counts_padding,
    divisors,
    is_max,
    sources_of,
    winning_positions,
)
from hipclaim_reference.ops._resample_backward import Backward
from hipclaim_reference.ops._window import PADDING, Shape, Window, gather
from hipclaim_reference.sums import SumRule, sum_rule

SOURCE = Path(__file__).with_suffix(".hip")


class Forward(Pooling):
    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {}
        return {"x": (_max_recipe if is_max(node) else _average_recipe)(node, fill, numerics)}

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node = problem.node
        x, y = node.ports["x"].dims, node.ports["y"].dims
        sources = sources_of(x, y, node.attrs)
        pool = _maximum if is_max(node) else _average
        return {
            port: Estimate(result.value.reshape(y), result.error.reshape(y))
            for port, result in pool(problem, inputs["x"], sources).items()
        }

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
            rule = DeviceSumRule(*_average_rule(problem))
            gpu.launch(SOURCE, "pool_average", y.size, *common, counts, rule)


def _max_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    x, y = node.ports["x"], node.ports["y"]
    largest = largest_in(numerics, x, y)
    if fill == "integers":
        return Recipe(-2, 2, whole=True)  # Ties, with the padding too.
    if fill == "same-sign":
        return Recipe(1, min(largest, 1024))
    if fill == "constant":
        return constant(1)
    if not x.type.is_float:
        return Recipe(x.type.lowest, x.type.lowest + 2)
    return Recipe(-0.99 * largest, -0.5 * largest, nan_share=1 / 32 if x.type.bits >= 16 else 0)


def _average_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    x, y = node.ports["x"], node.ports["y"]
    terms = prod(node.attrs["window"])
    largest = largest_in(numerics, x, y)
    if not x.type.is_float:
        lowest, top = max(x.type.lowest, -256), min(largest, 255)
        ranges = {"integers": (-3, 3), "same-sign": (top / 2, top), "constant": (top, top)}
        return Recipe(*ranges.get(fill, (lowest, lowest + 8)))
    if fill == "integers":
        return exact_integers(terms, y.type, numerics, thinned=True)
    # The sum must fit wherever the plan may keep it; only the average must fit in the output.
    sum_limit = largest if numerics.narrow_partial_sums else DATA_TYPES["float"].largest
    scale = min(largest / 2, sum_limit / (4 * terms))
    if fill == "extreme":
        return Recipe(-scale, -scale / 2)
    return (
        constant(min(1, scale)) if fill == "constant" else Recipe(min(1, scale) / 2, min(1, scale))
    )


def _maximum(problem: Problem, x: Estimate, sources: Sources) -> dict[str, Estimate]:
    node = problem.node
    candidates = candidates_of(node, x.value, sources)
    best = candidates.max(axis=2)
    found = best > LOWEST_FLOAT

    # Only inputs that carry an error can change the winner.
    error, contested = np.zeros(best.shape), np.zeros(best.shape, bool)
    if not x.is_exact:
        errors = gather(x.error, sources)
        error = errors.max(axis=2)
        rivals = candidates + errors >= (best - error)[:, :, None]
        contested = (error > 0) & (rivals.sum(axis=2) > 1)
    undefined = ~found & (sources != PADDING).any(axis=0)

    out = node.ports["y"].type
    value = np.where(found, best, LOWEST_FLOAT if out.is_float else out.lowest)
    results = {"y": Estimate(value, np.where(undefined, np.inf, error))}
    if "index" in node.ports:
        position = winning_positions(candidates, sources).astype(np.float64)
        index_error = np.where(undefined | contested, np.inf, 0.0)
        results["index"] = Estimate(position, index_error)
    return results


def _average(problem: Problem, x: Estimate, sources: Sources) -> dict[str, Estimate]:
    terms = gather(x.value, sources)
    total = terms.sum(axis=2)
    error = _average_rule(problem).error(total, (terms**2).sum(axis=2))
    if not x.is_exact:
        error += gather(x.error, sources).sum(axis=2)
    divisor = divisors(problem.node, sources)
    return {"y": Estimate(total / divisor, error / divisor)}


def _average_rule(problem: Problem) -> SumRule:
    node, texture = problem.node, problem.textures["x"]
    out = node.ports["y"].type
    if out.is_float:
        # A kernel may scale each term before it sums them, so no sum need be exact.
        texture = replace(texture, step=0.0)
    return sum_rule(node, out, prod(node.attrs["window"]), [texture], problem.numerics)


REFERENCES = {"ResampleFwd": Forward(), "ResampleBwd": Backward()}
