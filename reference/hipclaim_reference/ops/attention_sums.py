"""Sums of attention's weights, whose errors are partly independent."""

from typing import NamedTuple

import numpy as np

from hipclaim.graph.arrays import Values, every
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import SumRule, sum_of_present_products, sum_of_products

# Independent errors may add up to this many times the root of their summed squares.
SCATTER_MARGIN = 4


class Inexact(NamedTuple):
    """Terms of a sum, with their errors sorted by how they add up."""

    value: Values
    carried: Values  # These may all push one way.
    scatter: Values  # These are independent.
    bias: Values  # The same if they are in proportion to the terms, so it is signed.


def row_sums(x: Values) -> Values:
    sums: Values = x.sum(axis=-1, keepdims=True)
    return sums


def largest(value: Values, error: Values, axis: int | None) -> Estimate:
    top = value.max(axis, keepdims=True)
    reach = (value + error).max(axis, keepdims=True) - top
    return Estimate(top, np.where(np.isfinite(top), reach, 0))


def weighted_squares(weights: Values, v: Values, o: Values, factors: Values | None) -> Values:
    """The sum over keys of weight * (factor * v - o)^2. The heaviest key is apart, or it would
    cancel."""
    heaviest = weights.argmax(axis=3, keepdims=True)
    row = np.take_along_axis(v, heaviest, 2)
    rest = once = twice = np.where(np.arange(weights.shape[3]) == heaviest, 0, weights)
    if factors is not None:
        row = row * np.take_along_axis(factors, heaviest, 3)
        once, twice = rest * factors, rest * factors**2
    apart = np.take_along_axis(weights, heaviest, 3) * (row - o) ** 2
    return np.asarray(apart + twice @ v**2 - 2 * o * (once @ v) + o**2 * row_sums(rest))


def narrowed(x: Inexact, roundoff: float, floor: Values | float) -> Inexact:
    step = roundoff * x.value + np.clip(x.value, -floor, floor)
    return Inexact(x.value, x.carried, np.hypot(x.scatter, step), x.bias + step)


def weighted(weights: Inexact, x: Estimate, rule: SumRule) -> Estimate:
    known = Estimate(weights.value, weights.carried)
    if every(finite := np.isfinite(x.value)):
        value, error = sum_of_products(np.matmul, known, x, rule)
    else:
        specials = np.sum(~finite, axis=-2, keepdims=True, dtype=float)
        present = weights.value != 0
        value, error = sum_of_present_products(np.matmul, known, x, rule, present, specials)
    scatter = SCATTER_MARGIN * np.sqrt(weights.scatter**2 @ x.value**2)
    return Estimate(value, error + scatter + np.abs(weights.bias @ x.value))


def by_key(weights: Inexact, x: Estimate, heads: int, rule: SumRule) -> Estimate:
    """Sums over all the queries of the heads that share each of these `heads`."""

    def grouped(part: Values) -> Values:
        return part.reshape(len(part), heads, -1, part.shape[3])

    turned = Inexact(*(grouped(part).swapaxes(2, 3) for part in weights))
    return weighted(turned, Estimate(*map(grouped, x)), rule)


def summed_to(x: Inexact, dims: tuple[int, ...], rule: SumRule) -> Estimate:
    axes = tuple(axis for axis, size in enumerate((1,) * (4 - len(dims)) + dims) if size == 1)
    value, squares, carried, scatter, bias = (
        part.sum(axes).reshape(dims)
        for part in (x.value, x.value**2, x.carried, x.scatter**2, x.bias)
    )
    error = rule.error(value, squares) + carried
    return Estimate(value, error + SCATTER_MARGIN * np.sqrt(scatter) + np.abs(bias))
