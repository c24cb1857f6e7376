"""Each pointwise mode in NumPy, with its bound. docs/internals/ops/pointwise.md derives them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hipclaim.graph.arrays import Values, every, rounded
from hipclaim_reference.bounds.arithmetic import Number
from hipclaim_reference.ops.pointwise.curves import reach, smooth
from hipclaim_reference.ops.pointwise.rules import Accumulation, Parameters

_COMPARISONS = {
    "cmp_eq": np.equal,
    "cmp_neq": np.not_equal,
    "cmp_ge": np.greater_equal,
    "cmp_gt": np.greater,
    "cmp_le": np.less_equal,
    "cmp_lt": np.less,
}


def unary(mode: str, a: Number, parameters: Parameters) -> Number:
    match mode:
        case "identity":
            return a
        case "neg":
            return -a
        case "abs":
            return _like(a, np.abs(a.value), a.error)
        case "ceil" | "floor":
            step = np.ceil if mode == "ceil" else np.floor
            return _like(a, step(a.value), reach(step, a.value, a.error))
        case "logical_not":
            return _like(a, a.value == 0, truth(a).error)
        case "relu_fwd":
            return _relu(a, parameters)
        case "reciprocal":
            return _quotient(a.precision(1.0), a)
        case "rsqrt":
            return smooth(mode, a, parameters).undefined_where(a.value == 0)
    return smooth(mode, a, parameters)


def binary(
    mode: str, a: Number, b: Number, parameters: Parameters, sums: Sequence[Accumulation]
) -> Number:
    match mode:
        case "add":
            return _sum(a, b, sums)
        case "sub":
            return _sum(a, -b, sums)
        case "add_square":
            return _sum(a, _product(b, b), sums[:1])
        case "mul":
            return _product(a, b)
        case "div":
            return _quotient(a, b)
        case "max_op":
            return _larger(a, b)
        case "min_op":
            return -_larger(-a, -b)
        case "logical_and":
            return -_larger(-truth(a), -truth(b))
        case "logical_or":
            return _larger(truth(a), truth(b))
        case "relu_bwd":
            passed = _product(a, _relu_slope(b, parameters))
            return passed.undefined_where(~np.isfinite(a.value) | np.isnan(b.value))
    if compare := _COMPARISONS.get(mode):
        return _like(a, compare(a.value, b.value), _overlap(a.value - b.value, a.error + b.error))
    return _product(a, smooth(mode, b, parameters))


def select(a: Number, b: Number, condition: Number) -> Number:
    holds = truth(condition)
    value = np.where(holds.value, a.value, b.value)
    error = np.where(holds.value, a.error, b.error)
    other = np.abs(a.value - b.value) + np.where(holds.value, b.error, a.error)
    chosen = _like(a, value, np.where(holds.error, np.maximum(error, other), error))
    return chosen.undefined_where((holds.error > 0) & ~np.isfinite(other))


def truth(a: Number) -> Number:
    return _like(a, a.value != 0, _overlap(a.value, a.error))


def _like(a: Number, value: ArrayLike, error: ArrayLike) -> Number:
    return Number(np.asarray(value, np.float64), np.asarray(error, np.float64), a.precision)


def _overlap(distance: Values, error: Values) -> NDArray[np.bool_]:
    return (error > 0) & (np.abs(distance) <= error)


def _is_exact(result: Number, a: Number, b: Number) -> NDArray[np.bool_]:
    """IEEE 754 leaves no choice where the operands are exact and fp32 holds the result."""
    held = rounded(result.value, "float") == result.value
    normal = (result.value == 0) | (np.abs(result.value) >= result.precision.tiny)
    return np.asarray((a.error == 0) & (b.error == 0) & held & normal)


def _product(a: Number, b: Number) -> Number:
    result = a * b
    return _like(a, result.value, np.where(_is_exact(result, a, b), 0.0, result.error))


def _quotient(a: Number, b: Number) -> Number:
    # Nothing fixes the sign of a zero that another node computed.
    return (a / b).undefined_where(b.value == 0)


def _sum(a: Number, b: Number, sums: Sequence[Accumulation]) -> Number:
    result = a + b
    is_exact = _is_exact(result, a, b)
    error = np.where(is_exact, 0.0, result.error)
    for (share, partial), total, start in zip(sums, (a, b), (b, a), strict=False):
        if share:
            # An exact total's error leaves no room for the roundings that a fraction brings.
            size = np.abs(start.value) + np.where(total.error, 0, np.abs(total.value) + partial)
            stays_exact = is_exact & (start.value == np.floor(start.value))
            error = error + np.where(stays_exact, 0.0, share * size)
    if not every(finite := np.isfinite(result.value)):
        # An infinite term swallows the other's error.
        own = (np.where(np.isfinite(term.value), 0.0, term.error) for term in (a, b))
        error = np.where(finite, error, np.maximum(*own))
    return _like(a, result.value, error)


def _larger(a: Number, b: Number) -> Number:
    a_wins = a.value >= b.value
    rival = np.where(a_wins, b.error, a.error) - np.abs(a.value - b.value)
    error = np.fmax(np.where(a_wins, a.error, b.error), rival)
    result = _like(a, np.where(a_wins, a.value, b.value), error)
    # fmax drops a NaN, and a comparison may keep it.
    return result.undefined_where(np.isnan(a.value) | np.isnan(b.value))


def _relu(a: Number, parameters: Parameters) -> Number:
    lo, hi, slope, *_ = parameters

    def relu(x: Values) -> Values:
        return np.where(x <= lo, lo + slope * (x - lo) if slope else lo, np.minimum(x, hi))

    error = reach(relu, a.value, a.error, lo)
    if slope:
        terms = abs(slope) * (np.abs(a.value) + a.error + abs(lo)) + abs(lo)
        leak = 2 * a.precision.operation * terms + a.precision.tiny
        error = error + np.where(a.value - a.error < lo, leak, 0.0)
    return _like(a, relu(a.value), error).undefined_where(~np.isfinite(a.value))


def _relu_slope(b: Number, parameters: Parameters) -> Number:
    lo, hi, slope, *_ = parameters

    def gate(x: Values) -> Values:
        return np.where(x <= lo, slope, np.where(x > hi, 0.0, 1.0))

    return _like(b, gate(b.value), reach(gate, b.value, b.error, hi))
