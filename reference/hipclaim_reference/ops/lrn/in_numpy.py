"""LRN and its bounds in NumPy."""

from collections.abc import Mapping

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims
from hipclaim.ops.lrn import window_axes
from hipclaim_reference.bounds.arithmetic import Number
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.lrn.rules import Rules


def evaluate(problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    rules, axes = Rules.of(problem), window_axes(problem.node)
    x = _operand(rules, inputs["x"])
    scale = _scale(rules, x, axes)
    if "dy" not in inputs:
        return {"y": (x / _power(rules, scale, rules.beta)).estimate}
    dy = _operand(rules, inputs["dy"])
    ratios = dy * x / _power(rules, scale, rules.beta + 1)
    # The windows that hold an element are those of its own window, mirrored.
    total = _window_sum(rules, ratios, axes, rules.after, rules.before)
    total = total.widened(_drift(rules, ratios, axes))
    weight = rules.precision(2 * rules.alpha * rules.beta) / rules.precision(rules.area)
    return {"dx": (dy / _power(rules, scale, rules.beta) - weight * x * total).estimate}


def _operand(rules: Rules, known: Estimate) -> Number:
    return _widened_by_share(rules.precision(known), rules.operand_roundoff)


def _saved(rules: Rules, number: Number) -> Number:
    """A plan with narrow partial sums may keep this in the output's type."""
    return _widened_by_share(number, rules.narrow_roundoff)


def _power(rules: Rules, base: Number, exponent: float) -> Number:
    return _saved(rules, (base.log() * rules.precision(exponent)).exp())


def _window_sum(rules: Rules, terms: Number, axes: Dims, before: int, after: int) -> Number:
    total, squares, carried = (
        _over_windows(part, axes, before, after)
        for part in (terms.value, terms.value**2, terms.error)
    )
    return rules.precision(Estimate(total, rules.rule.error(total, squares) + carried))


def _drift(rules: Rules, terms: Number, axes: Dims) -> Values:
    squares = np.where(np.isfinite(terms.value), terms.value**2, 0.0)
    return np.asarray(rules.drift * np.sqrt(squares.sum(axes, keepdims=True)))


def _scale(rules: Rules, x: Number, axes: Dims) -> Number:
    number, squares = rules.precision, x * x
    weight = number(rules.alpha) / number(rules.area)
    scale = number(rules.k) + weight * _window_sum(rules, squares, axes, rules.before, rules.after)
    drift = weight.value * _drift(rules, squares, axes)
    return _saved(rules, scale.widened(np.fmin(drift, rules.most_drift * scale.value)))


def _widened_by_share(number: Number, share: float) -> Number:
    return number.widened(share * np.abs(number.value)) if share else number


def _over_windows(values: Values, axes: Dims, before: int, after: int) -> Values:
    for axis in axes:
        line = values.swapaxes(0, axis)
        sums = line.copy(order="K")
        for step in range(1, min(before + 1, len(line))):
            sums[step:] += line[:-step]
        for step in range(1, min(after + 1, len(line))):
            sums[:-step] += line[step:]
        values = sums.swapaxes(0, axis)
    return values
