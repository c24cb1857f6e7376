"""A reduction's inputs on each fill."""

from math import floor, frexp, ldexp, log, log2, sqrt

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim.graph.node import Node
from hipclaim.ops.reduction import reduced_axes
from hipclaim.suite.metadata import Fill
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
from hipclaim_reference.ops.base import Inputs
from hipclaim_reference.ops.reduction_numpy import EXTREMA, PRODUCTS, partial_type, terms_of

_PRIME = 7919  # Its multiples scatter over a row of any length.
_PART_OF_AN_OVERFLOW = 0.75 * 2**16  # fp16 holds it, but neither the sum nor the norm of two.
_FLOAT = DATA_TYPES["float"]


def recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe | None:
    if node.attrs["mode"] in PRODUCTS:
        return _product_recipe(node, fill, numerics)
    for_mode = _extremum_recipe if node.attrs["mode"] in EXTREMA else _sum_recipe
    return None if fill == "own" else for_mode(node, fill, numerics)


def edge_recipe(node: Node, numerics: Numerics) -> Recipe | None:
    mode, terms, x, out = node.attrs["mode"], terms_of(node), node.ports["in"], node.ports["out"]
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
        size = max(size, 8 * sqrt(partial_type(node, numerics, _FLOAT).smallest_normal))
    return around(size)


def _can_tie(node: Node, numerics: Numerics) -> bool:
    is_wide = node.ports["in"].type.has_infinity and node.ports["in"].type.bits >= 16
    is_plain_sum = node.attrs["mode"] in ("add", "norm1")
    return is_plain_sum and is_wide and has_ties(node.ports["out"], numerics)


def _sum_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    mode, terms, x, out = node.attrs["mode"], terms_of(node), node.ports["in"], node.ports["out"]
    if fill == "integers" and mode in ("add", "avg"):
        return exact_integers(terms, out.type, numerics, thinned=True)
    if fill == "integers":
        # Nothing cancels, so few enough must be kept for one more to show in the output.
        most = 2.0 ** min(out.type.precision or out.type.bits - 1, _FLOAT.precision) / 8
        return Recipe(1, 1, whole=True, random_sign=True, kept_share=min(1.0, most / terms))
    partial_room = partial_type(node, numerics, _FLOAT).largest / (4 * terms)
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
    terms, x, out = terms_of(node), node.ports["in"], node.ports["out"]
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
    exponents = log2(partial_type(node, numerics, _FLOAT).largest) + 1
    spread = power_of_two_below(min(1 / 4, 1 / sqrt(terms), exponents / terms))
    if spread < 2 * x.type.roundoff:
        spread = 0.0
    return Recipe(1 - spread, 1 + spread, random_sign=fill == "own", kept_share=kept_share)


def planted(node: Node, fill: Fill, inputs: Inputs) -> Values | None:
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
    axes, terms = reduced_axes(node), terms_of(node)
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
