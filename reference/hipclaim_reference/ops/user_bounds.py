"""The bound that an op states itself, from how its function responds when its inputs move."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from math import sqrt

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.ops.user.calls import OpError
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.derive import UNDERFLOW
from hipclaim_reference.bounds.drift import LONGEST_CHAIN
from hipclaim_reference.bounds.estimate import Estimate, Texture
from hipclaim_reference.bounds.setting import Setting
from hipclaim_reference.bounds.sums import (
    SumRule,
    accumulator,
    operand_roundoff,
    step_roundoff,
    sum_rule,
)
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.ops.user_numpy import ByPort, Function, with_marks

Moves = Callable[[Values], Iterator[Values]]
_RANDOM_MOVES = 8
_CODES = 127  # A prime, so that a stride is rarely a multiple of it.
# Far above fp64's own rounding, and small enough that a smooth function is linear across it.
_NUDGE = 2.0**-30
# A response this many times all values is a jump, and a kernel may land on either side of it.
_JUMP = 2.0**20
# Independent errors of many terms stay within this many times the root of their squares.
_CARRIED_MARGIN = 4
# The response is linear, and a rounded operand's error is not quite.
_OPERAND_MARGIN = 2
_SHORT = 16
_DRIFT = 0.75  # Round-offs of the sum for each term, as a derived bound has for whole numbers.


def _reach(
    function: Function, inputs: ByPort, results: ByPort, steps: ByPort, moves: Moves
) -> ByPort:
    """How far each result strays. Inputs move one at a time, so that none hides another."""
    total = {port: np.zeros(result.shape) for port, result in results.items()}
    for name, step in steps.items():
        farthest = {port: np.zeros(result.shape) for port, result in results.items()}
        for move in moves(step):
            moved = function({**inputs, name: _moved(function, name, inputs[name], move)})
            for port, now in moved.items():
                farthest[port] = np.maximum(farthest[port], _distance(now, results[port]))
        total = {port: total[port] + farthest[port] for port in results}
    return total


def _moved(function: Function, port: str, values: Values, step: Values) -> Values:
    """Not out of the domain, where the function need have no value."""
    lo, hi = function.op.domain(function.node, port) or (-np.inf, np.inf)
    moved = np.clip(values + step, np.minimum(lo, values), np.maximum(hi, values))
    return np.where(np.isfinite(values), moved, values)


def _random_moves(step: Values) -> Iterator[Values]:
    """Either way, by one to two steps, so that a sum strays by the root of its squares."""
    random = np.random.default_rng(0)
    for _ in range(_RANDOM_MOVES):
        draw = random.uniform(-1, 1, step.shape)
        yield step * (draw + np.sign(draw))


def _corner_moves(step: Values) -> Iterator[Values]:
    """All elements go one way; then any two go apart, unless their indices have one remainder."""
    yield step
    yield -step
    codes = np.arange(step.size).reshape(step.shape) % _CODES
    for bit in range(_CODES.bit_length()):
        yield np.where(codes >> bit & 1, -step, step)


def _distance(a: Values, b: Values) -> Values:
    apart = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.abs(a - b))
    return np.where(np.isnan(apart), np.inf, apart)


def evaluate(problem: Problem, inputs: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Each output that has a `Bound`."""
    node, function = problem.node, Function.of(problem.node)
    values = {port: estimate.value for port, estimate in inputs.items()}
    results, marks = function.marked(values)
    sizes = {p: np.abs(v) for p, v in values.items() if node.ports[p].type.is_float}
    kinds = {bound.kind for bound in function.op.bounds.values()}
    nudges = {port: _NUDGE * size for port, size in sizes.items() if kinds != {"exact"}}
    moves = _random_moves if "sum" in kinds else _corner_moves
    response = _reach(function, values, results, nudges, moves)
    carried = _carried(function, inputs, results)
    # A NaN that no input brought is the function's way of saying that there is no result.
    all_finite = all(np.isfinite(v).all() for v in values.values())
    estimates = {}
    for port in results.keys() & function.op.bounds.keys():
        result = results[port]
        if node.ports[port].type.is_float:
            error = _rounding(problem, port, values, result, response[port] / _NUDGE)
            error = np.maximum(error, _of_short_sum(problem, port, inputs))
        else:
            error = _tipping(problem, port, values, results, sizes)
        undefined = (np.isnan(result) & all_finite) | np.isinf(carried[port])
        known = Estimate(result, error + carried[port]).undefined_where(undefined)
        estimates[port] = with_marks(known, marks[port])
    return estimates


def _of_short_sum(problem: Problem, port: str, inputs: Mapping[str, Estimate]) -> Values | float:
    """A norm over a few elements hardly responds to its inputs, and yet its mean is rounded."""
    function = Function.of(problem.node)
    if function.op.bounds[port].kind == "sum" and function.op.terms(problem.node, port) <= _SHORT:
        with suppress(OpError):  # A function with a `Bound` need not be one that can be traced.
            error = function.derived(problem, inputs, [port])[port].error
            return np.where(np.isfinite(error), error, 0.0)
    return 0.0


def _rounding(problem: Problem, port: str, values: ByPort, result: Values, root: Values) -> Values:
    """`root` is that of the sum of the squared terms, as the function's response shows it."""
    node, numerics, function = problem.node, problem.numerics, Function.of(problem.node)
    bound, rule, size = function.op.bounds[port], _rule(problem, port), np.abs(result)
    if bound.kind == "exact":
        return np.where(np.isfinite(result), rule.per_value * size, 0.0)
    # No sum has smaller terms than this, even if no input's size shows them.
    root = np.maximum(root, size / sqrt(function.op.terms(node, port)))
    scale = np.nan_to_num(function.scale(port, values), posinf=0)
    error = rule.per_root * root + rule.per_value * (size + scale)
    if bound.kind == "sum" and Setting.of(node, numerics, problem.textures).has_few_values:
        # Whole numbers have a few images, each of which always rounds the same way.
        chain = min(function.op.terms(node, port), LONGEST_CHAIN)
        drift = size * (_DRIFT * chain * accumulator(node).roundoff)
        error = np.maximum(error, np.where(result == np.round(result), 0.0, drift))
    error += Precision.of(node, numerics).function_floor + UNDERFLOW
    largest = max(
        np.abs(v).max(initial=0, where=np.isfinite(v)) for v in (result, *values.values())
    )
    undefined = (root > _JUMP * largest) | (scale > np.maximum(size, accumulator(node).largest))
    return np.where(np.isfinite(result), np.where(undefined, np.inf, error), 0.0)


def _tipping(problem: Problem, port: str, values: ByPort, results: ByPort, sizes: ByPort) -> Values:
    """An integer is exact, unless the rounding of what it is made from could tip it."""
    rule = _rule(problem, port)
    share = rule.per_root + rule.per_value
    steps = {name: share * size for name, size in sizes.items() if share}
    error = _reach(Function.of(problem.node), values, results, steps, _corner_moves)[port]
    dtype, result = problem.node.ports[port].type, results[port]
    return np.where((dtype.lowest <= result) & (result <= dtype.largest), error, np.inf)


def _rule(problem: Problem, port: str) -> SumRule:
    node, numerics, op = problem.node, problem.numerics, Function.of(problem.node).op
    bound = op.bounds[port]
    operand = operand_roundoff(numerics)
    if bound.kind == "exact":
        return SumRule(0.0, operand, 0.0)
    formula = 2 * bound.ulps * accumulator(node).roundoff
    formula += bound.ulps * step_roundoff(node, numerics)
    if numerics.approximate_functions:
        formula += Precision.of(node, numerics).function
    if bound.kind == "elementwise":
        return SumRule(formula + _OPERAND_MARGIN * operand, formula, 0.0)
    # The terms may be any function of the inputs, so no step is known, and no sum is exact.
    large = [problem.textures[name] for name, tensor in node.inputs.items() if tensor.size > 1]
    texture = Texture.mixed(large)
    factors = [texture] * min(2, max(1, len(large)))
    rule = sum_rule(node, node.ports[port].type, op.terms(node, port), factors, numerics)
    return SumRule(rule.per_root + formula, rule.per_value + formula, 0.0)


def _carried(function: Function, inputs: Mapping[str, Estimate], results: ByPort) -> ByPort:
    """How far the errors of inputs that other nodes computed can move each result."""
    errors = {port: estimate.error for port, estimate in inputs.items() if estimate.error.any()}
    if any(np.isinf(error).any() for error in errors.values()):
        return {port: np.full(result.shape, np.inf) for port, result in results.items()}
    values = {port: estimate.value for port, estimate in inputs.items()}
    terms = max(function.op.terms(function.node, port) for port in results)

    def moves(error: Values) -> Iterator[Values]:
        # Each input moves as far as all could together, in case it takes that to cross a jump.
        yield from _corner_moves(len(errors) * error)
        if terms > 1:
            yield from _random_moves(min(sqrt(terms), _CARRIED_MARGIN) * error)

    return _reach(function, values, results, errors, moves)
