"""Pooling and its gradients in NumPy, and what decides their bounds."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims, Node
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import SumRule, sum_rule
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.windows import PADDING, gather, scatter, window_sources

_LOWEST_FLOAT = DATA_TYPES["float"].lowest
Sources = NDArray[np.int64]


def forward(problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    node = problem.node
    x, y = node.ports["x"].dims, node.ports["y"].dims
    sources = sources_of(x, y, node.attrs)
    pool = _maximum if is_max(node) else _average
    return {
        port: Estimate(result.value.reshape(y), result.error.reshape(y))
        for port, result in pool(problem, inputs["x"], sources).items()
    }


def backward(problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    node = problem.node
    sources = sources_of(node.ports["dx"].dims, node.ports["dy"].dims, node.attrs)
    rows = {
        port: Estimate(*(part.reshape(*part.shape[:2], 1, -1) for part in known))
        for port, known in inputs.items()
    }
    if is_max(node):
        return {"dx": _to_winners(problem, rows["dy"], rows["index"], sources)}
    return {"dx": _over_windows(problem, rows["dy"], sources)}


def is_max(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "maxpool")


def counts_padding(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "avgpool_include_padding")


def overlap(node: Node) -> int:
    """No element of x lies in more windows than this."""
    axes = zip(node.attrs["window"], node.attrs["stride"], node.ports["dy"].dims[2:], strict=True)
    return int(prod(min(-(-window // stride), outputs) for window, stride, outputs in axes))


def average_rule(problem: Problem) -> SumRule:
    node, texture = problem.node, problem.textures["x"]
    out = node.ports["y"].type
    if out.is_float:
        # A kernel may scale each term before it sums them, so no sum need be exact.
        texture = replace(texture, step=0.0)
    return sum_rule(node, out, prod(node.attrs["window"]), [texture], problem.numerics)


def gradient_rule(problem: Problem, terms: int) -> SumRule:
    node, texture = problem.node, problem.textures["dy"]
    if not is_max(node):
        texture = replace(texture, step=0.0)  # Its terms are quotients.
    return sum_rule(node, node.ports["dx"].type, terms, [texture], problem.numerics)


def crowded_rule(problem: Problem) -> SumRule:
    """For an element that a bundle's own index names more often than any forward pass could."""
    return gradient_rule(problem, prod(problem.node.ports["dy"].dims[2:]))


def sources_of(x: Dims, y: Dims, attrs: Mapping[str, Any]) -> Sources:
    return window_sources(x[2:], attrs["window"], y[2:], attrs)


def candidates_of(node: Node, x: Values, sources: Sources) -> Values:
    """[N, C, tap, output]: what competes for each maximum. What cannot win is -inf."""
    skips_padding = node.attrs["padding_mode"] == "neg_inf_pad"
    candidates = gather(x, sources, -np.inf if skips_padding else 0.0)
    candidates[np.isnan(candidates)] = -np.inf
    return candidates


def winning_positions(candidates: Values, sources: Sources) -> NDArray[np.int64]:
    winners = sources[candidates.argmax(axis=2), np.arange(sources.shape[1])]
    return np.where(candidates.max(axis=2) > _LOWEST_FLOAT, winners, PADDING)


def _divisors(node: Node, sources: Sources) -> NDArray[np.int64]:
    """Of each output's average."""
    counted = (sources != PADDING) | counts_padding(node)
    return np.asarray(np.maximum(counted.sum(axis=0), 1))


def _maximum(problem: Problem, x: Estimate, sources: Sources) -> dict[str, Estimate]:
    node = problem.node
    candidates = candidates_of(node, x.value, sources)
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
        position = winning_positions(candidates, sources).astype(np.float64)
        index_error = np.where(undefined | contested, np.inf, 0.0)
        results["index"] = Estimate(position, index_error)
    return results


def _average(problem: Problem, x: Estimate, sources: Sources) -> dict[str, Estimate]:
    terms = gather(x.value, sources)
    total = terms.sum(axis=2)
    error = average_rule(problem).error(total, (terms**2).sum(axis=2))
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
    own = gradient_rule(problem, overlap(node)).error(total, _spread(share**2, sources, node))
    return Estimate(total, own + _spread(error, sources, node) if error.any() else own)


def _to_winners(problem: Problem, dy: Estimate, index: Estimate, sources: Sources) -> Estimate:
    node, dims = problem.node, problem.node.ports["dx"].dims
    in_range = (index.value >= 0) & (index.value < prod(dims[2:]))
    winners = np.where(in_range, index.value, PADDING).astype(np.int64)
    total, squares, carried, count = (
        scatter(part, winners, dims)
        for part in (dy.value, dy.value**2, dy.error, np.ones(winners.shape))
    )
    usual = gradient_rule(problem, overlap(node)).error(total, squares)
    own = np.where(count > overlap(node), crowded_rule(problem).error(total, squares), usual)
    error = np.where(count > 1, own, 0.0) + carried
    if index.error.any():
        # Another node's maximum was too close to call: any element of that window may have won.
        error[_spread(np.sign(index.error), sources, node) > 0] = np.inf
    return Estimate(total, error)
