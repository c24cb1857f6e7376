"""Reductions in NumPy, and what decides their bounds: see docs/internals/ops/reduction.md."""

from dataclasses import replace
from math import expm1, sqrt
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.node import Dims, Node
from hipclaim.ops.reduction import reduced_axes
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import (
    NARROW_MARGIN,
    ROUNDING_MARGIN,
    SumRule,
    accumulator,
    operand_roundoff,
    sum_along,
    sum_rule,
)
from hipclaim_reference.ops.base import Problem

EXTREMA = ("min", "max", "amax")
PRODUCTS = ("mul", "mul_no_zeros")
# Squares' low bits are not uniform, so their roundings lean one way: by this share of a round-off
# for each term, in a chain of additions that no kernel makes longer than this.
_BIAS_OF_A_SQUARE, _LONGEST_CHAIN = 1 / 8, 2**16


class Limits(NamedTuple):
    """What bounds a product or an extremum."""

    relative: float  # The error, as a share of the result.
    tiny: float  # A smaller partial result may be flushed to zero.
    largest: float  # A larger one may overflow.
    exact_below: float  # A product is exact if no partial one can reach this.
    most_result: float  # An integer output wraps or saturates past this.


def terms_of(node: Node) -> int:
    return node.ports["in"].size // node.ports["out"].size


def partial_type(node: Node, numerics: Numerics, otherwise: DataType) -> DataType:
    """The narrowest type in which a plan may keep a partial result."""
    out = node.ports["out"].type
    is_narrow = numerics.narrow_partial_sums and out.is_float and out.bits < otherwise.bits
    return out if is_narrow else otherwise


def rule_of(problem: Problem) -> SumRule:
    node, numerics, texture = problem.node, problem.numerics, problem.textures["in"]
    mode, terms, out = node.attrs["mode"], terms_of(node), node.ports["out"].type
    if mode == "norm2":
        rule = sum_rule(node, out, terms, [texture, texture], numerics)
        bias = _BIAS_OF_A_SQUARE * min(terms, _LONGEST_CHAIN) * accumulator(node).roundoff
        largest = partial_type(node, numerics, accumulator(node)).largest
        most_total = largest if out.is_float else out.largest**2
        return rule._replace(per_value=rule.per_value + bias, most_total=most_total)
    if mode == "avg":
        # A kernel may scale each term before it sums them, so no sum need be exact.
        return sum_rule(node, out, terms, [replace(texture, step=0.0)], numerics)
    return sum_rule(node, out, terms, [texture], numerics).stored_in(out)


def limits_of(problem: Problem) -> Limits:
    node, numerics, texture = problem.node, problem.numerics, problem.textures["in"]
    terms, out, computed_in = terms_of(node), node.ports["out"].type, accumulator(node)
    partial = partial_type(node, numerics, computed_in)
    relative = operand_roundoff(numerics)
    is_whole = texture.step >= 1 and not numerics.rounded_operands
    if node.attrs["mode"] in PRODUCTS:
        roundings = terms if texture.repeats else min(terms, ROUNDING_MARGIN * sqrt(terms))
        narrowed = NARROW_MARGIN * out.roundoff if numerics.narrow_partial_sums else 0.0
        exponent = terms * relative + roundings * computed_in.roundoff + narrowed
        relative = expm1(min(exponent, 100))
    return Limits(
        relative,
        partial.smallest_normal,
        partial.largest,
        2.0**partial.precision if is_whole else 0.0,
        np.inf if out.is_float else out.largest,
    )


def evaluate(problem: Problem, x: Estimate) -> Estimate:
    mode = problem.node.attrs["mode"]
    reduce = _product if mode in PRODUCTS else _extremum if mode in EXTREMA else _sum
    return reduce(problem, x, reduced_axes(problem.node))


def _sum(problem: Problem, x: Estimate, axes: Dims) -> Estimate:
    mode, terms = problem.node.attrs["mode"], terms_of(problem.node)
    if mode == "norm1":
        x = Estimate(np.abs(x.value), x.error)
    elif mode == "norm2":
        carried = np.where(x.error == 0, 0.0, x.error * (2 * np.abs(x.value) + x.error))
        x = Estimate(x.value**2, carried)
    number = Precision.of(problem.node, problem.numerics)
    total = number(sum_along(x, axes, rule_of(problem)))
    if mode == "avg":
        return (total / number(terms)).estimate
    if mode == "norm2":
        flushed = np.where(np.isfinite(total.value), terms * limits_of(problem).tiny, 0.0)
        return total.widened(flushed).sqrt().estimate
    return total.estimate


def _extremum(problem: Problem, x: Estimate, axes: Dims) -> Estimate:
    mode = problem.node.attrs["mode"]
    sign = -1 if mode == "min" else 1
    best = (np.abs(x.value) if mode == "amax" else sign * x.value).max(axes, keepdims=True)
    rounding = np.where(np.isfinite(best), limits_of(problem).relative * np.abs(best), 0.0)
    error = x.error.max(axes, keepdims=True) + rounding
    return Estimate(sign * best, error).undefined_where(~(best > -np.inf))


def _product(problem: Problem, x: Estimate, axes: Dims) -> Estimate:
    limits, (factors, errors) = limits_of(problem), x
    if problem.node.attrs["mode"] == "mul_no_zeros":
        factors = np.where((factors == 0) & (errors == 0), 1.0, factors)
        # A factor that a kernel may see as 0 counts for 1 if it does, and for little if not.
        in_doubt = np.abs(factors) <= errors + accumulator(problem.node).smallest_normal
        errors = np.where(in_doubt, np.inf, errors)
    sizes = np.fmax(np.abs(factors), 0) + errors
    value, reach, grown = (
        np.prod(of, axes, keepdims=True) for of in (factors, sizes, np.maximum(sizes, 1))
    )
    carried = np.where(errors.any(axes, keepdims=True), np.fmax(reach - np.abs(value), 0), 0.0)
    error = carried + limits.relative * reach + limits.tiny * grown
    error = np.where((reach == 0) | (grown < limits.exact_below), 0.0, error)
    may_overflow = grown * (1 + limits.relative) > limits.largest
    undefined = may_overflow | (np.abs(value) > limits.most_result)
    # An infinite factor may meet a partial product that was flushed to zero.
    has_special = ~np.isfinite(factors).all(axes, keepdims=True)
    return Estimate(value, np.where(has_special, 1.0, error)).undefined_where(
        undefined & ~has_special
    )
