"""Reductions, and their inputs on each fill. docs/internals/ops/reduction.md derives the bounds."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from math import expm1, floor, frexp, isqrt, ldexp, log, log2, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim.graph.node import Dims, Node
from hipclaim.ops.reduction import MODES, reduced_axes
from hipclaim.suite.metadata import Fill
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
from hipclaim_reference.fills import (
    MOST_PLANTED,
    Recipe,
    around,
    constant,
    exact_integers,
    has_ties,
    largest_in,
    may_overflow,
    power_of_two_below,
    tiny_in,
)
from hipclaim_reference.gpu.structures import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference

EXTREMA = ("min", "max", "amax")
PRODUCTS = ("mul", "mul_no_zeros")
# Squares' low bits are not uniform, so their roundings lean one way: by this share of a round-off
# for each term, in a chain of additions that no kernel makes longer than this.
_BIAS_OF_A_SQUARE, _LONGEST_CHAIN = 1 / 8, 2**16
SOURCE = Path(__file__).with_suffix(".hip")
_PART_BYTES = 64
_BUSY_THREADS = 2**16
_PRIME = 7919  # Its multiples scatter over a row of any length.
_PART_OF_AN_OVERFLOW = 0.75 * 2**16  # fp16 holds it, but neither the sum nor the norm of two.
_FLOAT = DATA_TYPES["float"]


class Limits(NamedTuple):
    """What bounds a product or an extremum."""

    relative: float  # The error, as a share of the result.
    tiny: float  # A smaller partial result may be flushed to zero.
    largest: float  # A larger one may overflow.
    exact_below: float  # A product is exact if no partial one can reach this.
    most_result: float  # An integer output wraps or saturates past this.


def _terms_of(node: Node) -> int:
    return node.ports["in"].size // node.ports["out"].size


def _partial_type(node: Node, numerics: Numerics, otherwise: DataType) -> DataType:
    """The narrowest type in which a plan may keep a partial result."""
    out = node.ports["out"].type
    is_narrow = numerics.narrow_partial_sums and out.is_float and out.bits < otherwise.bits
    return out if is_narrow else otherwise


def _rule_of(problem: Problem) -> SumRule:
    node, numerics, texture = problem.node, problem.numerics, problem.textures["in"]
    mode, terms, out = node.attrs["mode"], _terms_of(node), node.ports["out"].type
    if mode == "norm2":
        rule = sum_rule(node, out, terms, [texture, texture], numerics)
        bias = _BIAS_OF_A_SQUARE * min(terms, _LONGEST_CHAIN) * accumulator(node).roundoff
        largest = _partial_type(node, numerics, accumulator(node)).largest
        most_total = largest if out.is_float else out.largest**2
        return rule._replace(per_value=rule.per_value + bias, most_total=most_total)
    if mode == "avg":
        # A kernel may scale each term before it sums them, so no sum need be exact.
        return sum_rule(node, out, terms, [replace(texture, step=0.0)], numerics)
    return sum_rule(node, out, terms, [texture], numerics).stored_in(out)


def _limits_of(problem: Problem) -> Limits:
    node, numerics, texture = problem.node, problem.numerics, problem.textures["in"]
    terms, out, computed_in = _terms_of(node), node.ports["out"].type, accumulator(node)
    partial = _partial_type(node, numerics, computed_in)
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


class _DeviceLimits(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_double) for name in Limits._fields)


class _DeviceRules(ctypes.Structure):
    _fields_ = (
        ("sum", DeviceSumRule),
        ("limits", _DeviceLimits),
        ("precision", DevicePrecision),
        ("mode", ctypes.c_longlong),
        ("terms", ctypes.c_longlong),
        ("parts", ctypes.c_longlong),
    )


class Reduction(Reference):
    def lacks(self, node: Node) -> str | None:
        return "the mode not_set" if node.attrs["mode"] == "not_set" else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if node.attrs["mode"] in PRODUCTS:
            recipe = _product_recipe(node, fill, numerics)
        else:
            for_mode = _extremum_recipe if node.attrs["mode"] in EXTREMA else _sum_recipe
            recipe = None if fill == "own" else for_mode(node, fill, numerics)
        return {"in": recipe} if recipe else {}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        recipe = _edge_recipe(node, numerics)
        return {"in": recipe} if recipe else {}

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return ("in",) if node.attrs["mode"] in ("add", "avg", "norm1") else ()

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        values = _planted(node, fill, inputs)
        return {} if values is None else {"in": values}

    def batches(self, node: Node) -> list[Batch]:
        sizes = enumerate(node.ports["out"].dims)
        return [Batch(size, dict.fromkeys(node.ports, axis)) for axis, size in sizes if size > 1]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        mode = problem.node.attrs["mode"]
        reduce = _product if mode in PRODUCTS else _extremum if mode in EXTREMA else _sum
        return {"out": reduce(problem, inputs["in"], reduced_axes(problem.node))}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node, rows = problem.node, problem.node.ports["out"].size
        kept = [axis for axis, size in enumerate(node.ports["out"].dims) if size > 1]
        x, terms = inputs["in"].with_first(kept).merged(), _terms_of(node)
        # One thread joins a row's parts, so there are about as many as each has terms.
        parts = max(1, min(isqrt(terms), _BUSY_THREADS // rows))
        rules = _DeviceRules(
            DeviceSumRule(*_rule_of(problem)),
            _DeviceLimits(*_limits_of(problem)),
            DevicePrecision(*Precision.of(node, problem.numerics)),
            MODES.index(node.attrs["mode"]),
            terms,
            parts,
        )
        scratch = np.uint64(gpu.scratch(rows * parts * _PART_BYTES) if parts > 1 else 0)
        if parts > 1:
            gpu.launch(SOURCE, "reduce_parts", rows * parts, x, rules, scratch)
        gpu.launch(SOURCE, "reduce_rows", rows, x, rules, scratch, outputs["out"])


def _sum(problem: Problem, x: Estimate, axes: Dims) -> Estimate:
    mode, terms = problem.node.attrs["mode"], _terms_of(problem.node)
    if mode == "norm1":
        x = Estimate(np.abs(x.value), x.error)
    elif mode == "norm2":
        carried = np.where(x.error == 0, 0.0, x.error * (2 * np.abs(x.value) + x.error))
        x = Estimate(x.value**2, carried)
    number = Precision.of(problem.node, problem.numerics)
    total = number(sum_along(x, axes, _rule_of(problem)))
    if mode == "avg":
        return (total / number(terms)).estimate
    if mode == "norm2":
        flushed = np.where(np.isfinite(total.value), terms * _limits_of(problem).tiny, 0.0)
        return total.widened(flushed).sqrt().estimate
    return total.estimate


def _extremum(problem: Problem, x: Estimate, axes: Dims) -> Estimate:
    mode = problem.node.attrs["mode"]
    sign = -1 if mode == "min" else 1
    best = (np.abs(x.value) if mode == "amax" else sign * x.value).max(axes, keepdims=True)
    rounding = np.where(np.isfinite(best), _limits_of(problem).relative * np.abs(best), 0.0)
    error = x.error.max(axes, keepdims=True) + rounding
    return Estimate(sign * best, error).undefined_where(~(best > -np.inf))


def _product(problem: Problem, x: Estimate, axes: Dims) -> Estimate:
    limits, (factors, errors) = _limits_of(problem), x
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


def _edge_recipe(node: Node, numerics: Numerics) -> Recipe | None:
    mode, terms, x, out = node.attrs["mode"], _terms_of(node), node.ports["in"], node.ports["out"]
    if not (x.type.is_float and out.type.is_float):
        return None
    if mode in PRODUCTS:
        if not (may_overflow(out, numerics) and x.type.bits >= 16):
            return None
        factor = (4 * out.type.largest) ** (1 / terms)
        return Recipe(factor, factor, random_sign=True) if factor > 1 + 2**-4 else None
    if _can_tie(node, numerics):
        return Recipe(1, 3, whole=True)  # `planted` then makes each row a tie, or an overflow.
    size = tiny_in(numerics, x, out)
    if mode == "norm2":
        size = max(size, 8 * sqrt(_partial_type(node, numerics, _FLOAT).smallest_normal))
    return around(size)


def _can_tie(node: Node, numerics: Numerics) -> bool:
    is_wide = node.ports["in"].type.has_infinity and node.ports["in"].type.bits >= 16
    is_plain_sum = node.attrs["mode"] in ("add", "norm1")
    return is_plain_sum and is_wide and has_ties(node.ports["out"], numerics)


def _sum_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    mode, terms, x, out = node.attrs["mode"], _terms_of(node), node.ports["in"], node.ports["out"]
    if fill == "integers" and mode in ("add", "avg"):
        return exact_integers(terms, out.type, numerics, thinned=True)
    if fill == "integers":
        # Nothing cancels, so few enough must be kept for one more to show in the output.
        most = 2.0 ** min(out.type.precision or out.type.bits - 1, _FLOAT.precision) / 8
        return Recipe(1, 1, whole=True, random_sign=True, kept_share=min(1.0, most / terms))
    partial_room = _partial_type(node, numerics, _FLOAT).largest / (4 * terms)
    gain = {"avg": 1.0, "norm2": sqrt(terms)}.get(mode, terms)
    limit = min(
        largest_in(numerics, x),
        largest_in(Numerics(), out) / (2 * gain),
        sqrt(partial_room) if mode == "norm2" else partial_room,
    )
    if fill != "extreme":
        limit = min(limit, 1 if x.type.is_float else 64)
    scale = power_of_two_below(limit if x.type.is_float else max(1, min(limit, 2**20)))
    if fill == "constant":
        return constant(scale)
    return Recipe(-scale, -scale / 2) if fill == "extreme" else Recipe(scale / 2, scale)


def _extremum_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    """Each loses to a wrong start: 0, a constant of any moderate size, or an epsilon."""
    mode, x, out = node.attrs["mode"], node.ports["in"], node.ports["out"]
    if fill == "integers":
        return Recipe(2, 3, whole=True, random_sign=mode == "amax")
    if fill == "constant":
        return constant(2)
    if fill == "same-sign":
        return Recipe(1, 4) if mode == "min" else Recipe(-4, -1)
    if mode == "amax" and x.type.is_float and out.type.is_float:
        types = (x.type, out.type, DATA_TYPES.get(numerics.rounded_operands or "", _FLOAT))
        small = min(1.0, 2**8 * max(dtype.smallest_normal for dtype in types))
        return Recipe(-small, small)
    largest = min(largest_in(numerics, x, out), np.inf if x.type.is_float else 2**20)
    lo, hi = 0.5 * largest, 0.99 * largest
    return Recipe(lo, hi) if mode == "min" else Recipe(-hi, -lo)


def _product_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe | None:
    terms, x, out = _terms_of(node), node.ports["in"], node.ports["out"]
    skips_zeros = node.attrs["mode"] == "mul_no_zeros"
    kept_share = 0.75 if skips_zeros else 1.0
    if fill == "constant":
        return constant(0 if skips_zeros else -1)
    largest = largest_in(numerics, x, out)
    if fill == "integers" or not (x.type.is_float and out.type.is_float):
        top = 2 if terms < log2(largest) else 1
        return Recipe(1, top, whole=True, random_sign=True, kept_share=kept_share)
    if fill == "extreme":
        fraction, exponent = frexp(max(1.0, largest / 16) ** (1 / terms))
        top_factor = ldexp(floor(ldexp(fraction, x.type.precision)), exponent - x.type.precision)
        kept_share = kept_share if skips_zeros else 1 - 1 / (4 * terms)
        return Recipe(sqrt(top_factor), top_factor, random_sign=True, kept_share=kept_share)
    tiny = max(out.type.smallest_normal, _FLOAT.smallest_normal)
    # The logarithm of a factor from -1 to 1 has a mean of -1 and a deviation of 1.
    if fill == "own" and terms + 2 * sqrt(terms) <= -log(tiny):
        return None
    # The product stays near 1, and that of all the factors above 1 stays in range.
    exponents = log2(_partial_type(node, numerics, _FLOAT).largest) + 1
    spread = power_of_two_below(min(1 / 4, 1 / sqrt(terms), exponents / terms))
    if spread < 2 * x.type.roundoff:
        spread = 0.0
    return Recipe(1 - spread, 1 + spread, random_sign=fill == "own", kept_share=kept_share)


def _planted(node: Node, fill: Fill, inputs: Inputs) -> Values | None:
    """Rows that chance would seldom give, such as those whose first and last terms count."""
    mode, x, out = node.attrs["mode"], node.ports["in"], node.ports["out"]
    has_winner = mode in EXTREMA and fill in ("integers", "constant")
    is_thinned = mode in ("norm1", "norm2") and fill == "integers"
    is_rounded = fill == "edges" and _can_tie(node, inputs.numerics)
    has_edge_rows = fill == "edges" and mode not in PRODUCTS and out.size > 1
    is_planted = has_winner or is_thinned or is_rounded or has_edge_rows
    if not is_planted or x.size > MOST_PLANTED or not x.nested:
        return None
    values = inputs.values("in")
    if values is None:
        return None
    axes, terms = reduced_axes(node), _terms_of(node)
    last_axes = range(-len(axes), 0)
    moved = np.moveaxis(values, axes, last_axes)
    rows = moved.reshape(out.size, terms).copy()
    if is_rounded:
        _make_ties(rows, x.type, out.type)
    elif has_edge_rows:
        _make_edge_rows(rows, node, inputs.numerics)
    elif is_thinned:
        rows[:, [0, -1]] = 1
    else:
        # The outputs take turns: the last term wins, the first, and two others.
        numbers = np.arange(out.size)
        turns = (numbers + (fill == "constant")) % 4
        winners = np.select([turns == 0, turns == 1], [terms - 1, 0], numbers * _PRIME % terms)
        rows[numbers, winners] = {"min": 1, "max": 4, "amax": -4}[mode]
    return np.moveaxis(rows.reshape(moved.shape), last_axes, axes)


def _make_edge_rows(rows: Values, node: Node, numerics: Numerics) -> None:
    """After rows of tiny values, one whose norm overflows fp16, and one of zeros."""
    x, out = node.ports["in"], node.ports["out"]
    rows[-1] = 0
    if node.attrs["mode"] == "norm2" and len(rows) > 2 and may_overflow(out, numerics):
        rows[-2, [0, -1]] = min(_PART_OF_AN_OVERFLOW, largest_in(numerics, x))


def _make_ties(rows: Values, x: DataType, out: DataType) -> None:
    """Rows take turns: a tie that goes down to even, an overflow, and a tie that goes up."""
    turns = (np.arange(len(rows)) + (rows[0, 0] == 3)) % 3
    rows[:] = 0
    rows[:, 0], rows[:, -1] = 2**out.precision, np.where(turns == 2, 3, 1)
    if out.name == "half" and x.largest >= out.largest:
        rows[turns == 1, 0] = rows[turns == 1, -1] = _PART_OF_AN_OVERFLOW


REFERENCES = {"Reduction": Reduction()}
