"""What decides a norm's bounds, for both references."""

from dataclasses import dataclass, replace
from math import sqrt

from hipclaim.graph.node import Node
from hipclaim.ops._norm import Norm
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.bounds.sums import (
    SumRule,
    accumulator,
    operand_roundoff,
    start_share,
    sum_rule,
)
from hipclaim_reference.ops import Problem

# Where a backward pass has neither saved statistics nor an epsilon.
DEFAULT_EPSILON = 1e-5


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
