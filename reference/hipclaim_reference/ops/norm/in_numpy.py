"""The norms in NumPy, on matrices with a statistic for each row.

docs/internals/ops/norms.md derives the bounds.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.ops._norm import LIKE_X, PARAMETERS
from hipclaim_reference.bounds.arithmetic import Number
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import SumRule, sum_along
from hipclaim_reference.ops.norm.rules import DEFAULT_EPSILON, Rules, norm_of

_ALONG_ROW, _ALONG_COLUMN = 1, 0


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
