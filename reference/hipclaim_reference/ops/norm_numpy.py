"""The norms in NumPy, on matrices with a statistic for each row, and what decides their bounds.

docs/internals/ops/norms.md derives them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.ops._norm import LIKE_X, PARAMETERS, Norm
from hipclaim_reference.bounds.arithmetic import Number, Precision
from hipclaim_reference.bounds.estimate import Estimate, Texture
from hipclaim_reference.bounds.sums import (
    SumRule,
    accumulator,
    operand_roundoff,
    start_share,
    sum_along,
    sum_rule,
)
from hipclaim_reference.ops.base import Problem

# Where a backward pass has neither saved statistics nor an epsilon.
DEFAULT_EPSILON = 1e-5
_ALONG_ROW, _ALONG_COLUMN = 1, 0


@dataclass(frozen=True)
class Rules:
    precision: Precision
    mean: SumRule
    variance: SumRule
    gradient: SumRule  # For the sums along a row that dx needs.
    dscale: SumRule
    dbias: SumRule
    folding: float  # The relative error of each large part of a folded form, such as x*a + b.
    drift: float  # How much of the mean's error a running variance takes up, for each deviation.
    is_centred: bool
    has_row_parameters: bool
    is_one_pass: bool  # The variance may be E[x^2] - mean^2.


def rules_for(problem: Problem, is_centred: bool, has_row_parameters: bool) -> Rules:
    node, numerics = problem.node, problem.numerics
    rows, columns = norm_of(node).matrix(node)
    main = "dx" if "dy" in node.ports else "y"

    def rule(port: str, terms: int, *factors: Texture) -> SumRule:
        out = node.ports.get(port, node.ports[main]).type
        return sum_rule(node, out, terms, factors, numerics)

    # A kernel may scale each term before it sums them, so only dbias need be exact.
    x, dy = (problem.textures.get(port, Texture()) for port in ("x", "dy"))
    scaled_x, scaled_dy = (replace(of, step=0.0) for of in (x, dy))
    # Whole numbers less their mean are a few inexact values that recur.
    deviation = Texture(0.0, x.repeats or x.step > 0, x.ordered)
    terms = columns if has_row_parameters else rows
    precision = Precision.of(node, numerics)
    operand = operand_roundoff(numerics)
    started = start_share(node, node.ports["x"].type, x, numerics) if has_given_mean(node) else 0
    return Rules(
        precision,
        mean=rule(main, columns, scaled_x),
        variance=_of_squares(rule(main, columns, deviation, deviation), node, columns),
        gradient=rule(main, columns, scaled_dy, scaled_x),
        dscale=rule("dscale", terms, scaled_dy, scaled_x),
        dbias=rule("dbias", terms, dy),
        folding=2 * (precision.operation + operand) + started,
        drift=2 if x.ordered else 2 / sqrt(columns),
        is_centred=is_centred,
        has_row_parameters=has_row_parameters,
        is_one_pass=is_centred and numerics.one_pass_variance,
    )


def has_given_mean(node: Node) -> bool:
    """Whether it is a forward pass that scales x by factors known beforehand."""
    return "dy" not in node.ports and "mean" in node.inputs


def norm_of(node: Node) -> Norm:
    assert isinstance(node.op, Norm)
    return node.op


def _of_squares(rule: SumRule, node: Node, terms: int) -> SumRule:
    """A long sum of squares has two errors that do not cancel as they add up."""
    worst = terms * accumulator(node).roundoff
    # A narrow x has few values, and each rounds the same way whenever it comes.
    recurring = 2 * worst / sqrt(2 ** (node.ports["x"].type.precision - 1))
    # Squares crowd near zero, where they are lost whole.
    absorbed = worst * sqrt(worst) / 4
    return rule._replace(per_value=rule.per_value + recurring + absorbed)


class _Statistics(NamedTuple):
    mean: Number
    variance: Number
    inverse: Number


def evaluate(node: Node, rules: Rules, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    rows, shape = norm_of(node).row_axes(node), norm_of(node).matrix(node)
    order = [*rows, *(axis for axis in range(len(node.ports["x"].dims)) if axis not in rows)]
    matrices = {
        port: Estimate(*(_as_matrix(rules, port, part, order, shape) for part in known))
        for port, known in inputs.items()
    }
    results = (_backward if "dy" in inputs else _forward)(rules, matrices)
    return {
        port: Estimate(*(_as_tensor(node, port, part, order) for part in results[port].estimate))
        for port in node.outputs
    }


def _as_matrix(rules: Rules, port: str, values: Values, order: list[int], shape: Dims) -> Values:
    if port in LIKE_X:
        return values.transpose(order).reshape(shape)
    by_column = port in PARAMETERS and not rules.has_row_parameters
    return values.reshape((1, -1) if by_column else (-1, 1))


def _as_tensor(node: Node, port: str, matrix: Values, order: list[int]) -> Values:
    dims = node.ports[port].dims
    if port not in LIKE_X:
        return matrix.reshape(dims)
    back = [order.index(axis) for axis in range(len(dims))]
    return matrix.reshape([dims[axis] for axis in order]).transpose(back)


def _forward(rules: Rules, inputs: Mapping[str, Estimate]) -> dict[str, Number]:
    number = rules.precision
    x, scale, bias = (number(inputs.get(port, 0.0)) for port in ("x", "scale", "bias"))
    mean, variance, inverse = _statistics(rules, inputs)
    parts = _size(x, mean) * np.abs(inverse.value * scale.value) + np.abs(bias.value)
    y = ((x - mean) * inverse * scale + bias).widened(rules.folding * parts)
    results = {"y": y, "mean": mean, "inv_variance": inverse, "inv_rms": inverse}
    if "prev_running_mean" in inputs:
        count = x.value.shape[_ALONG_ROW]
        unbiased = variance * number(count / max(count - 1, 1))
        momentum = number(inputs["momentum"])
        for name, latest in (("mean", mean), ("variance", unbiased)):
            previous = number(inputs[f"prev_running_{name}"])
            blend = (number(1.0) - momentum) * previous + momentum * latest
            results[f"next_running_{name}"] = blend.widened(rules.folding * _size(previous, latest))
    return results


def _backward(rules: Rules, inputs: Mapping[str, Estimate]) -> dict[str, Number]:
    number = rules.precision
    x, dy, scale = (number(inputs[port]) for port in ("x", "dy", "scale"))
    mean, _, inverse = _statistics(rules, inputs)
    g = dy if rules.has_row_parameters else dy * scale
    total = number(sum_along(g.estimate, (_ALONG_ROW,), rules.gradient))
    # The mean's error is one shift of the whole row, so it meets the sum of g and not of |g|.
    shift = mean.error * (np.abs(total.value) + total.error)
    moment = _centred_sum(g, x, mean.value, _ALONG_ROW, rules.gradient).widened(shift)

    share = number(1 / x.value.shape[_ALONG_ROW])
    level = total * share if rules.is_centred else number(0.0)
    slope = moment * share * inverse * inverse
    parts = _size(x, mean) * np.abs(slope.value) + _size(g, level)
    dx = (g - level - (x - mean) * slope).widened(rules.folding * parts) * inverse

    if rules.has_row_parameters:
        axis, dx = _ALONG_ROW, dx * scale
        dscale = _centred_sum(dy, x, mean.value, axis, rules.dscale).widened(shift) * inverse
    else:
        axis = _ALONG_COLUMN
        dscale = _centred_sum(dy * inverse, x.widened(mean.error), mean.value, axis, rules.dscale)
    dbias = number(sum_along(dy.estimate, (axis,), rules.dbias))
    return {"dx": dx, "dscale": dscale, "dbias": dbias}


def _statistics(rules: Rules, inputs: Mapping[str, Estimate]) -> _Statistics:
    number = rules.precision
    epsilon = number(inputs.get("epsilon", DEFAULT_EPSILON))
    mean, variance = (number(inputs.get(port, 0.0)) for port in ("mean", "variance"))
    if "variance" in inputs:
        return _Statistics(mean, variance, _inverse_root(variance + epsilon))
    if inverse := inputs.get("inv_variance") or inputs.get("inv_rms"):
        return _Statistics(mean, variance, number(inverse))
    mean, variance = _moments(rules, inputs["x"])
    # No sum of squares is negative, so the error beyond its size can only lower the result.
    both_ways = variance.error if rules.is_one_pass else np.minimum(variance.error, variance.value)
    total = number(Estimate(variance.value, both_ways)) + epsilon
    root = _inverse_root(total)
    lowered = np.minimum(1, (variance.error - both_ways) / (2 * total.value))
    return _Statistics(mean, variance, root.widened(lowered * root.value))


def _moments(rules: Rules, x: Estimate) -> tuple[Number, Number]:
    count = x.value.shape[_ALONG_ROW]

    def average(values: Values) -> Values:
        return np.divide(_total(values, _ALONG_ROW), float(count))

    mean = rounding = carried = np.zeros((len(x.value), 1))
    if rules.is_centred:
        mean, carried = average(x.value), average(x.error)
        rounding = _rounding(x.value, _ALONG_ROW, rules.mean) / count
    deviation = np.abs(x.value - mean)
    variance = average(deviation**2)
    error = (
        _rounding(deviation**2, _ALONG_ROW, rules.variance) / count
        + average(x.error * (2 * deviation + x.error))
        + rounding * (rounding + rules.drift * np.sqrt(variance))
        + rules.precision.tiny
    )
    if rules.is_one_pass:
        error = error + _rounding(x.value**2, _ALONG_ROW, rules.variance) / count
        error = error + np.abs(mean) * (2 * rounding + rules.folding * np.abs(mean))
    number = rules.precision
    # A running mean is NaN after an infinity.
    return number(Estimate(mean, rounding + carried + np.isinf(mean))), number(
        Estimate(variance, error)
    )


def _inverse_root(total: Number) -> Number:
    """As one function, or as a root and a quotient."""
    root = total.rsqrt()
    return root.function_result(root.value, root.error)


def _centred_sum(weight: Number, x: Number, mean: Values, axis: int, rule: SumRule) -> Number:
    """The sum of weight * (x - mean): as it stands, or as the difference of two sums, which
    may be NaN where the first is infinite."""
    deviation = x.value - mean
    terms = weight.value * deviation
    expanded = sum(_rounding(weight.value * part, axis, rule) for part in (x.value, mean))
    carried = weight.error * (np.abs(deviation) + x.error) + np.abs(weight.value) * x.error
    error = np.maximum(_rounding(terms, axis, rule), expanded) + _total(carried, axis)
    total = _total(terms, axis)
    return x.precision(Estimate(total, error + np.isinf(total)))


def _rounding(terms: Values, axis: int, rule: SumRule) -> Values:
    return rule.error(_total(terms, axis), _total(terms**2, axis))


def _total(values: Values, axis: int) -> Values:
    total: Values = values.sum(axis, keepdims=True)
    return total


def _size(a: Number, b: Number) -> Values:
    size: Values = np.abs(a.value) + np.abs(b.value)
    return size
