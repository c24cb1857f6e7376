"""Reductions and their bounds in NumPy."""

from collections.abc import Mapping

import numpy as np

from hipclaim.graph.node import Dims
from hipclaim.ops.reduction import reduced_axes
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import accumulator, sum_along
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.reduction.rules import EXTREMA, PRODUCTS, limits_of, rule_of, terms_of


def evaluate(problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    mode = problem.node.attrs["mode"]
    reduce = _product if mode in PRODUCTS else _extremum if mode in EXTREMA else _sum
    return {"out": reduce(problem, inputs["in"], reduced_axes(problem.node))}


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
