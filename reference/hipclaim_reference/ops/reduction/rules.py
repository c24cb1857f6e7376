"""What decides a reduction's bounds, for both references."""

from dataclasses import replace
from math import expm1, sqrt
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.node import Node
from hipclaim_reference.bounds.sums import (
    NARROW_MARGIN,
    ROUNDING_MARGIN,
    SumRule,
    accumulator,
    operand_roundoff,
    sum_rule,
)
from hipclaim_reference.ops import Problem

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
