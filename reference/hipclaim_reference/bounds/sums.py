"""The error of a sum of products, in any order. docs/internals/bounds.md derives each term."""

from collections.abc import Callable, Sequence
from math import prod, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hipclaim.engine.plan import OPERAND_ROUNDOFF, Numerics
from hipclaim.graph.arrays import Values, every
from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim.graph.node import Node
from hipclaim_reference.bounds.estimate import Estimate, Texture

# How many standard deviations of independent roundings a correct kernel may be off.
ROUNDING_MARGIN = 8
NARROW_MARGIN = 4
OPERAND_MARGIN = 3
ORDERED_MARGIN = 2
# What each term of a truncated sum may lose, in round-offs of the whole sum.
TRUNCATION = 0.5


class SumRule(NamedTuple):
    """error = per_root * sqrt(squares) + per_value * |sum|, or 0 if squares <= exact_squares."""

    per_root: float
    per_value: float
    exact_squares: float
    # Past either of these the sum may overflow on its way, and is undefined.
    most_squares: float = np.inf
    most_total: float = np.inf

    def stored_in(self, out: DataType) -> "SumRule":
        """For a sum that is stored as it is: an integer that does not fit may wrap or saturate."""
        return self if out.is_float else self._replace(most_total=out.largest)

    def error(self, total: Values, squares: Values) -> Values:
        size = np.abs(total)
        error = self.per_root * np.sqrt(squares) + self.per_value * size
        if not every(squares > self.exact_squares):
            error = np.where(squares <= self.exact_squares, 0.0, error)
        if every((squares < self.most_squares) & (size < self.most_total)):
            return error
        overflows = (squares > self.most_squares) | (size > self.most_total)
        return np.where(np.isfinite(total), np.where(overflows, np.inf, error), 0.0)


def accumulator(node: Node) -> DataType:
    """A 16-bit compute type earns nothing: a plan that sums in one must declare it."""
    return DATA_TYPES["double" if node.attrs["compute_data_type"] == "double" else "float"]


def is_stored_wider(node: Node) -> bool:
    """Then a result past the compute type's range may be infinite or not: no fill makes one."""
    return any(out.type.largest > accumulator(node).largest for out in node.outputs.values())


def operand_roundoff(numerics: Numerics) -> float:
    """The relative error to which a plan declares that it rounds its operands."""
    return OPERAND_ROUNDOFF[numerics.rounded_operands] if numerics.rounded_operands else 0.0


def narrow_type(node: Node) -> DataType | None:
    """The coarsest 16-bit floating type among its tensors."""
    types = (t.type for t in node.ports.values() if t.type.is_float and t.type.bits == 16)
    return min(types, key=lambda dtype: dtype.precision, default=None)


def step_roundoff(node: Node, numerics: Numerics) -> float:
    """The relative error to which a plan declares that it rounds each step's result."""
    narrow = narrow_type(node) if numerics.narrow_intermediates else None
    return narrow.roundoff if narrow else 0.0


def sum_rule(
    node: Node, out: DataType, terms: int, factors: Sequence[Texture], numerics: Numerics
) -> SumRule:
    """The rule for `terms` terms, each a product of values from tensors of these textures."""
    summed_in = accumulator(node)
    step = prod(factor.step for factor in factors)
    if step >= 1 and not out.is_float:
        return SumRule(0.0, 0.0, np.inf)
    per_root = per_value = ROUNDING_MARGIN * sqrt(terms) * summed_in.roundoff
    if any(factor.repeats for factor in factors):
        per_root += terms * summed_in.roundoff * sqrt(terms)
    elif any(factor.ordered for factor in factors):
        per_root += ORDERED_MARGIN * terms * summed_in.roundoff
    if numerics.truncated_sums:
        per_root += TRUNCATION * terms * summed_in.roundoff
        per_value += TRUNCATION * terms * summed_in.roundoff
    exact_bits = summed_in.precision
    if numerics.narrow_partial_sums and out.is_float:
        per_root += NARROW_MARGIN * out.roundoff
        per_value += NARROW_MARGIN * out.roundoff
        exact_bits = min(exact_bits, out.precision)
    if numerics.rounded_operands:
        per_term = len(factors) * operand_roundoff(numerics)
        per_root += OPERAND_MARGIN * per_term
        per_value += per_term
        exact_bits = min(exact_bits, 16)  # Then no single factor has more than 8 bits.
    if rounding := step_roundoff(node, numerics):  # Each term, and then the sum.
        per_root += OPERAND_MARGIN * rounding
        per_value += 2 * rounding
        exact_bits = min(exact_bits, 8)
    # In steps, a term is no larger than its square, so this keeps every partial sum exact.
    exact_squares = 0.0 if numerics.transform else step * step * 2.0**exact_bits
    return SumRule(
        per_root, per_value, exact_squares, summed_in.largest / terms * summed_in.largest
    )


def start_share(node: Node, operand: DataType, texture: Texture, numerics: Numerics) -> float:
    """If an earlier sum made the operand, a fused kernel may start it from what this node adds.
    Its additions are then off by this share of that start."""
    if texture.terms == 1 or not operand.is_float:
        return 0.0
    roundings = ROUNDING_MARGIN * sqrt(texture.terms) + (texture.terms if texture.repeats else 0)
    roundings += 2 * TRUNCATION * texture.terms if numerics.truncated_sums else 0
    narrowed = NARROW_MARGIN * operand.roundoff if numerics.narrow_partial_sums else 0.0
    return roundings * accumulator(node).roundoff + narrowed


def sum_along(terms: Estimate, axes: tuple[int, ...], rule: SumRule) -> Estimate:
    """The summed axes are kept, with size 1."""
    value, carried = terms.broadcast()
    total = value.sum(axes, keepdims=True)
    error = rule.error(total, (value**2).sum(axes, keepdims=True))
    return Estimate(total, error + carried.sum(axes, keepdims=True))


def sum_of_products(
    contract: Callable[[Values, Values], Values], a: Estimate, b: Estimate, rule: SumRule
) -> Estimate:
    """The result of a function that is linear in each of its operands, such as a convolution."""
    total = contract(a.value, b.value)
    error = rule.error(total, contract(a.value**2, b.value**2))
    if not a.is_exact:
        error = error + contract(a.error, np.abs(b.value) + b.error)
    if not b.is_exact:
        error = error + contract(np.abs(a.value), b.error)
    return Estimate(total, error)


def sum_of_present_products(
    contract: Callable[[Values, Values], Values],
    a: Estimate,
    b: Estimate,
    rule: SumRule,
    present: NDArray[np.bool_],
    specials: Values,
) -> Estimate:
    """The same where b holds NaN or an infinity, and only the elements of a that are `present` make
    terms. A kernel may skip the others or take them for 0, so a result is undefined unless it meets
    all the `specials` that it could."""

    def meet(of_a: NDArray[np.bool_], of_b: NDArray[np.bool_]) -> Values:
        return contract((of_a & present).astype(float), of_b.astype(float))

    ordinary = Estimate(np.nan_to_num(b.value, nan=1, posinf=1, neginf=-1), b.error)
    total, error = sum_of_products(contract, a, ordinary, rule)
    for infinity in (np.inf, -np.inf):
        count = meet(a.value > 0, b.value == infinity) + meet(a.value < 0, b.value == -infinity)
        total = np.where(count > 0, total + infinity, total)
    nans = meet(present, np.isnan(b.value)) + meet(a.value == 0, np.isinf(b.value))
    total = np.where(nans > 0, np.nan, total)
    error = np.where(np.isfinite(total), error, contract(a.error, np.ones(b.value.shape)))
    error = error + np.where(np.isfinite(total), 0.0, meet(present, b.error > 0))
    return Estimate(total, np.where(meet(present, ~np.isfinite(b.value)) < specials, np.inf, error))
