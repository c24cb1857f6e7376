"""Each pointwise mode in NumPy, with its bound. docs/internals/ops/pointwise.md derives them."""

from collections.abc import Mapping, Sequence
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hipclaim.graph.arrays import Values, every, rounded
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim_reference.bounds.arithmetic import Number, Precision
from hipclaim_reference.bounds.estimate import Estimate, is_no_error
from hipclaim_reference.bounds.sums import accumulator, start_share
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.ops.pointwise_curves import Parameters, reach, smooth

LINEAR = ("add", "sub", "mul", "neg", "identity")
KEEPS_INTEGERS = (*LINEAR, "abs", "add_square", "max_op", "min_op", "binary_select")
GIVES_INTEGERS = ("cmp_", "logical_", "ceil", "floor", "gen_index")
_LAST_EXPONENT = 200.0
_COMPARISONS = {
    "cmp_eq": np.equal,
    "cmp_neq": np.not_equal,
    "cmp_ge": np.greater_equal,
    "cmp_gt": np.greater,
    "cmp_le": np.less_equal,
    "cmp_lt": np.less,
}


def parameters_of(node: Node) -> Parameters:
    """A result far past the output's range stays finite, so that a kernel may saturate it."""
    last_exponent = inf if node.ports["out_0"].dtype == "double" else _LAST_EXPONENT
    return Parameters.of(node.attrs)._replace(last_exponent=last_exponent)


class Intake(NamedTuple):
    """What can happen to an input on its way into the function."""

    largest: float  # A result past this may have overflowed its tensor.
    conversion: float  # The relative error of narrowing it to the compute type.


class Accumulation(NamedTuple):
    """Of an operand that is a sum, which a fused kernel may start from the other operand."""

    share: float  # The error that its additions make, as a share of what they carry along.
    partial: float  # How far partial sums may be from a total that is exact.


def precision_of(problem: Problem) -> Precision:
    if _computes_in_integers(problem.node) and not problem.node.ports["out_0"].type.is_float:
        return Precision(0.0, 0.0, 0.0, 0.0)
    return Precision.of(problem.node, problem.numerics)


def intake_of(node: Node, port: str) -> Intake:
    dtype, compute = node.ports[port].type, accumulator(node)
    narrows = dtype.name in ("double", "int32", "uint32", "int64") and compute.name != "double"
    conversion = compute.roundoff if narrows and not _computes_in_integers(node) else 0.0
    return Intake(dtype.largest if dtype.is_float else inf, conversion)


def accumulation_of(problem: Problem, port: str) -> Accumulation:
    node, texture = problem.node, problem.textures[port]
    share = start_share(node, node.ports[port].type, texture, problem.numerics)
    return Accumulation(share, 2 * sqrt(texture.terms))


def _computes_in_integers(node: Node) -> bool:
    types = [DATA_TYPES[node.attrs["compute_data_type"]], *(t.type for t in node.inputs.values())]
    mode = node.attrs["operation"]
    is_closed = mode in (*KEEPS_INTEGERS, "div") or mode.startswith(GIVES_INTEGERS)
    return is_closed and not any(dtype.is_float for dtype in types)


def evaluate(problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    out = problem.node.ports["out_0"]
    result = _applied(problem, inputs)
    if out.dtype == "boolean":
        result = _truth(result)
    elif not out.type.is_float:
        # An integer that does not fit may wrap or saturate.
        fits = result.value - result.error > out.type.lowest - 1
        fits &= result.value + result.error < out.type.largest + 1
        result = result.undefined_where(~fits)
    return {"out_0": result.estimate}


def _applied(problem: Problem, inputs: Mapping[str, Estimate]) -> Number:
    node, precision = problem.node, precision_of(problem)
    mode, parameters = node.attrs["operation"], parameters_of(node)
    if mode == "gen_index":
        return precision(np.indices(node.ports["out_0"].dims, sparse=True)[node.attrs["axis"]])
    a, *others = (precision(_read(inputs[port], intake_of(node, port))) for port in sorted(inputs))
    if mode == "binary_select":
        return _select(a, *others)
    if not others:
        return _given(_unary(mode, a, parameters), a)
    sums = [accumulation_of(problem, port) for port in sorted(inputs)]
    return _given(_binary(mode, a, others[0], parameters, sums), a, others[0])


def _given(result: Number, *operands: Number) -> Number:
    """Undefined with any operand; and where it is made finite from an infinity that may be NaN."""
    for operand in operands:
        if not is_no_error(operand.error):
            may_be_nan = np.isinf(operand.value) & (operand.error > 0) & np.isfinite(result.value)
            result = result.undefined_where(np.isinf(operand.error) | may_be_nan)
    return result


def _read(known: Estimate, intake: Intake) -> Estimate:
    if known.is_exact and not intake.conversion:
        return known
    value, error = known
    size = np.where(np.isfinite(value), np.abs(value), 0.0)
    error = np.where((error > 0) & (size + error > intake.largest), np.inf, error)
    if intake.conversion:
        is_held = (error == 0) & (rounded(size, "float") == size)
        error = error + np.where(is_held, 0.0, intake.conversion * size)
    return Estimate(value, error)


def _unary(mode: str, a: Number, parameters: Parameters) -> Number:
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
            return _like(a, a.value == 0, _truth(a).error)
        case "relu_fwd":
            return _relu(a, parameters)
        case "reciprocal":
            return _quotient(a.precision(1.0), a)
        case "rsqrt":
            return smooth(mode, a, parameters).undefined_where(a.value == 0)
    return smooth(mode, a, parameters)


def _binary(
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
            return -_larger(-_truth(a), -_truth(b))
        case "logical_or":
            return _larger(_truth(a), _truth(b))
        case "relu_bwd":
            passed = _product(a, _relu_slope(b, parameters))
            return passed.undefined_where(~np.isfinite(a.value) | np.isnan(b.value))
    if compare := _COMPARISONS.get(mode):
        return _like(a, compare(a.value, b.value), _overlap(a.value - b.value, a.error + b.error))
    return _product(a, smooth(mode, b, parameters))


def _select(a: Number, b: Number, condition: Number) -> Number:
    holds = _truth(condition)
    value = np.where(holds.value, a.value, b.value)
    error = np.where(holds.value, a.error, b.error)
    other = np.abs(a.value - b.value) + np.where(holds.value, b.error, a.error)
    chosen = _like(a, value, np.where(holds.error, np.maximum(error, other), error))
    return chosen.undefined_where((holds.error > 0) & ~np.isfinite(other))


def _truth(a: Number) -> Number:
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
