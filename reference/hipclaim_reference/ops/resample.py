"""Max and average pooling, and their gradients."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims, Node
from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import SumRule, sum_rule
from hipclaim_reference.fills import (
    Recipe,
    around,
    constant,
    exact_integers,
    has_ties,
    largest_in,
    may_overflow,
    tiny_in,
)
from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference
from hipclaim_reference.windows import PADDING, Shape, Window, gather, scatter, window_sources

# Each is held in memory several times over, unlike a multiply-add in a product of matrices.
_COST_OF_A_TAP = 8
SOURCE = Path(__file__).with_suffix(".hip")
GRADIENT_SOURCE = Path(__file__).with_name("resample_backward.hip")
_PILE_BYTES = 32  # The size of `Pile`.
_LOWEST_FLOAT = DATA_TYPES["float"].lowest
Sources = NDArray[np.int64]
# The forward pass that makes an index visits about this many taps. Further planes repeat its own.
_DERIVED_TAPS = 2**22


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
        return {"x": (_max_recipe if _is_max(node) else _average_recipe)(node, fill, numerics)}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        size = tiny_in(numerics, node.ports["x"], node.ports["y"])
        return {"x": around(size)} if size < 1 else {}

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node = problem.node
        x, y = node.ports["x"].dims, node.ports["y"].dims
        sources = _sources_of(x, y, node.attrs)
        pool = _maximum if _is_max(node) else _average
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
        if _is_max(problem.node):
            zero_pad = np.int32(attrs["padding_mode"] != "neg_inf_pad")
            index = outputs.get("index", Result())
            gpu.launch(SOURCE, "pool_maximum", y.size, *common, index, zero_pad)
        else:
            counts = np.int32(_counts_padding(problem.node))
            rule = DeviceSumRule(*_average_rule(problem))
            gpu.launch(SOURCE, "pool_average", y.size, *common, counts, rule)


class Backward(Pooling):
    def lacks(self, node: Node) -> str | None:
        if not (node.ports["dy"].type.is_float and node.ports["dx"].type.is_float):
            return "integer gradients"
        return super().lacks(node)

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {}
        dy, dx, terms = node.ports["dy"], node.ports["dx"], _overlap(node)
        large = largest_in(numerics, dy, dx) / (4 * terms)
        # Where windows overlap, some sums then overflow.
        largest = largest_in(numerics, dy, dx) if may_overflow(dx, numerics) else large
        by_fill = {
            "integers": exact_integers(terms, dx.type, numerics, thinned=True),
            "same-sign": Recipe(min(1, large) / 2, min(1, large)),
            "constant": constant(min(1, large)),
            "extreme": Recipe(largest / 2, largest, random_sign=True),
        }
        return {"dy": by_fill[fill]}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return {"dy": _backward_edge(node, numerics)}

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        """The index of a forward pass over a scratch input."""
        if not _is_max(node) or node.ports["index"].virtual:
            return {}
        dy, dx = node.ports["dy"], node.ports["dx"]
        sources = _sources_of(dx.dims, dy.dims, node.attrs)
        # An odd period is the least likely to hide a wrong plane.
        planes = min(prod(dx.dims[:2]), max(3, _DERIVED_TAPS // sources.size) | 1)
        dims = (1, planes, *dx.dims[2:])
        x = inputs.draw(Tensor(dx.uid, "x", dims, strides_for(dims), "float"), Recipe())
        index = _winning_positions(_candidates_of(node, x, sources), sources)
        nameable = index <= node.ports["index"].type.largest
        return {"index": np.where(nameable, index, PADDING).astype(np.float64)}

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node = problem.node
        sources = _sources_of(node.ports["dx"].dims, node.ports["dy"].dims, node.attrs)
        rows = {
            port: Estimate(*(part.reshape(*part.shape[:2], 1, -1) for part in known))
            for port, known in inputs.items()
        }
        if _is_max(node):
            return {"dx": _to_winners(problem, rows["dy"], rows["index"], sources)}
        return {"dx": _over_windows(problem, rows["dy"], sources)}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node, dx = problem.node, problem.node.ports["dx"]
        geometry = (Shape.of(dx.dims), Window.of(node.attrs["window"], node.attrs))
        dy, usual = (
            inputs["dy"].spatial_3d(),
            DeviceSumRule(*_gradient_rule(problem, _overlap(node))),
        )
        if not _is_max(node):
            counts = np.int32(_counts_padding(node))
            gpu.launch(
                GRADIENT_SOURCE, "spread", dx.size, dy, outputs["dx"], *geometry, counts, usual
            )
            return
        piles = np.uint64(gpu.scratch(_PILE_BYTES * dx.size))
        rules = (np.int64(_overlap(node)), usual, DeviceSumRule(*_crowded_rule(problem)))
        gpu.launch(GRADIENT_SOURCE, "clear_piles", dx.size, piles, np.int64(dx.size))
        index = inputs["index"].spatial_3d()
        gpu.launch(
            GRADIENT_SOURCE, "pile_on_winners", prod(dx.dims[:2]), dy, index, piles, *geometry
        )
        gpu.launch(GRADIENT_SOURCE, "store_piles", dx.size, piles, outputs["dx"], *rules)


def _is_max(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "maxpool")


def _counts_padding(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "avgpool_include_padding")


def _overlap(node: Node) -> int:
    """No element of x lies in more windows than this."""
    axes = zip(node.attrs["window"], node.attrs["stride"], node.ports["dy"].dims[2:], strict=True)
    return int(prod(min(-(-window // stride), outputs) for window, stride, outputs in axes))


def _average_rule(problem: Problem) -> SumRule:
    node, texture = problem.node, problem.textures["x"]
    out = node.ports["y"].type
    if out.is_float:
        # A kernel may scale each term before it sums them, so no sum need be exact.
        texture = replace(texture, step=0.0)
    return sum_rule(node, out, prod(node.attrs["window"]), [texture], problem.numerics)


def _gradient_rule(problem: Problem, terms: int) -> SumRule:
    node, texture = problem.node, problem.textures["dy"]
    if not _is_max(node):
        texture = replace(texture, step=0.0)  # Its terms are quotients.
    return sum_rule(node, node.ports["dx"].type, terms, [texture], problem.numerics)


def _crowded_rule(problem: Problem) -> SumRule:
    """For an element that a bundle's own index names more often than any forward pass could."""
    return _gradient_rule(problem, prod(problem.node.ports["dy"].dims[2:]))


def _sources_of(x: Dims, y: Dims, attrs: Mapping[str, Any]) -> Sources:
    return window_sources(x[2:], attrs["window"], y[2:], attrs)


def _candidates_of(node: Node, x: Values, sources: Sources) -> Values:
    """[N, C, tap, output]: what competes for each maximum. What cannot win is -inf."""
    skips_padding = node.attrs["padding_mode"] == "neg_inf_pad"
    candidates = gather(x, sources, -np.inf if skips_padding else 0.0)
    candidates[np.isnan(candidates)] = -np.inf
    return candidates


def _winning_positions(candidates: Values, sources: Sources) -> NDArray[np.int64]:
    winners = sources[candidates.argmax(axis=2), np.arange(sources.shape[1])]
    return np.where(candidates.max(axis=2) > _LOWEST_FLOAT, winners, PADDING)


def _divisors(node: Node, sources: Sources) -> NDArray[np.int64]:
    """Of each output's average."""
    counted = (sources != PADDING) | _counts_padding(node)
    return np.asarray(np.maximum(counted.sum(axis=0), 1))


def _maximum(problem: Problem, x: Estimate, sources: Sources) -> dict[str, Estimate]:
    node = problem.node
    candidates = _candidates_of(node, x.value, sources)
    best = candidates.max(axis=2)
    found = best > _LOWEST_FLOAT

    # Only inputs that carry an error can change the winner.
    error, contested = np.zeros(best.shape), np.zeros(best.shape, bool)
    if not x.is_exact:
        errors = gather(x.error, sources)
        error = errors.max(axis=2)
        rivals = candidates + errors >= (best - error)[:, :, None]
        contested = (error > 0) & (rivals.sum(axis=2) > 1)
    undefined = ~found & (sources != PADDING).any(axis=0)

    out = node.ports["y"].type
    value = np.where(found, best, _LOWEST_FLOAT if out.is_float else out.lowest)
    results = {"y": Estimate(value, np.where(undefined, np.inf, error))}
    if "index" in node.ports:
        position = _winning_positions(candidates, sources).astype(np.float64)
        index_error = np.where(undefined | contested, np.inf, 0.0)
        results["index"] = Estimate(position, index_error)
    return results


def _average(problem: Problem, x: Estimate, sources: Sources) -> dict[str, Estimate]:
    terms = gather(x.value, sources)
    total = terms.sum(axis=2)
    error = _average_rule(problem).error(total, (terms**2).sum(axis=2))
    if not x.is_exact:
        error += gather(x.error, sources).sum(axis=2)
    divisor = _divisors(problem.node, sources)
    return {"y": Estimate(total / divisor, error / divisor)}


def _spread(per_output: Values, sources: Sources, node: Node) -> Values:
    """Each output's value, added to every element of its window."""
    taps = np.broadcast_to(per_output, (*per_output.shape[:2], *sources.shape))
    return scatter(taps, sources, node.ports["dx"].dims)


def _over_windows(problem: Problem, dy: Estimate, sources: Sources) -> Estimate:
    node = problem.node
    share, error = (part / _divisors(node, sources) for part in dy)
    total = _spread(share, sources, node)
    own = _gradient_rule(problem, _overlap(node)).error(total, _spread(share**2, sources, node))
    return Estimate(total, own + _spread(error, sources, node) if error.any() else own)


def _to_winners(problem: Problem, dy: Estimate, index: Estimate, sources: Sources) -> Estimate:
    node, dims = problem.node, problem.node.ports["dx"].dims
    in_range = (index.value >= 0) & (index.value < prod(dims[2:]))
    winners = np.where(in_range, index.value, PADDING).astype(np.int64)
    total, squares, carried, count = (
        scatter(part, winners, dims)
        for part in (dy.value, dy.value**2, dy.error, np.ones(winners.shape))
    )
    usual = _gradient_rule(problem, _overlap(node)).error(total, squares)
    own = np.where(count > _overlap(node), _crowded_rule(problem).error(total, squares), usual)
    error = np.where(count > 1, own, 0.0) + carried
    if index.error.any():
        # Another node's maximum was too close to call: any element of that window may have won.
        error[_spread(np.sign(index.error), sources, node) > 0] = np.inf
    return Estimate(total, error)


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
    top = min(1, scale)
    return constant(top) if fill == "constant" else Recipe(top / 2, top)


def _backward_edge(node: Node, numerics: Numerics) -> Recipe:
    dy, dx = node.ports["dy"], node.ports["dx"]
    if _is_max(node) and _overlap(node) > 1 and has_ties(dx, numerics):
        return Recipe(2 ** (dx.type.precision - 1), 2**dx.type.precision, whole=True)
    return around(tiny_in(numerics, dy, dx))


REFERENCES = {"ResampleFwd": Forward(), "ResampleBwd": Backward()}
