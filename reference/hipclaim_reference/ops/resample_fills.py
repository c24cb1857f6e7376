"""The inputs of pooling and of its gradients on each fill."""

from math import prod

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import (
    Recipe,
    around,
    constant,
    exact_integers,
    has_ties,
    largest_in,
    may_overflow,
    tiny_in,
)
from hipclaim_reference.ops.base import Inputs
from hipclaim_reference.ops.resample_numpy import (
    candidates_of,
    is_max,
    overlap,
    sources_of,
    winning_positions,
)
from hipclaim_reference.windows import PADDING

# The forward pass that makes an index visits about this many taps. Further planes repeat its own.
_DERIVED_TAPS = 2**22


def max_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    x, y = node.ports["x"], node.ports["y"]
    largest = largest_in(numerics, x, y)
    if fill == "integers":
        return Recipe(-2, 2, whole=True)  # Ties, with the padding too.
    if fill == "same-sign":
        return Recipe(1, min(largest, 1024))
    if fill == "constant":
        return constant(1)
    if not x.type.is_float:
        return Recipe(x.type.lowest, x.type.lowest + 2)
    return Recipe(-0.99 * largest, -0.5 * largest, nan_share=1 / 32 if x.type.bits >= 16 else 0)


def average_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    x, y = node.ports["x"], node.ports["y"]
    terms = prod(node.attrs["window"])
    largest = largest_in(numerics, x, y)
    if not x.type.is_float:
        lowest, top = max(x.type.lowest, -256), min(largest, 255)
        ranges = {"integers": (-3, 3), "same-sign": (top / 2, top), "constant": (top, top)}
        return Recipe(*ranges.get(fill, (lowest, lowest + 8)))
    if fill == "integers":
        return exact_integers(terms, y.type, numerics, thinned=True)
    # The sum must fit wherever the plan may keep it; only the average must fit in the output.
    sum_limit = largest if numerics.narrow_partial_sums else DATA_TYPES["float"].largest
    scale = min(largest / 2, sum_limit / (4 * terms))
    if fill == "extreme":
        return Recipe(-scale, -scale / 2)
    top = min(1, scale)
    return constant(top) if fill == "constant" else Recipe(top / 2, top)


def gradient_edge(node: Node, numerics: Numerics) -> Recipe:
    dy, dx = node.ports["dy"], node.ports["dx"]
    if is_max(node) and overlap(node) > 1 and has_ties(dx, numerics):
        return Recipe(2 ** (dx.type.precision - 1), 2**dx.type.precision, whole=True)
    return around(tiny_in(numerics, dy, dx))


def gradient_recipe(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    dy, dx, terms = node.ports["dy"], node.ports["dx"], overlap(node)
    large = largest_in(numerics, dy, dx) / (4 * terms)
    # Where windows overlap, some sums then overflow.
    largest = largest_in(numerics, dy, dx) if may_overflow(dx, numerics) else large
    by_fill = {
        "integers": exact_integers(terms, dx.type, numerics, thinned=True),
        "same-sign": Recipe(min(1, large) / 2, min(1, large)),
        "constant": constant(min(1, large)),
        "extreme": Recipe(largest / 2, largest, random_sign=True),
    }
    return by_fill[fill]


def index(node: Node, inputs: Inputs) -> Values:
    """That of a forward pass over a scratch input."""
    dy, dx = node.ports["dy"], node.ports["dx"]
    sources = sources_of(dx.dims, dy.dims, node.attrs)
    # An odd period is the least likely to hide a wrong plane.
    planes = min(prod(dx.dims[:2]), max(3, _DERIVED_TAPS // sources.size) | 1)
    dims = (1, planes, *dx.dims[2:])
    x = inputs.draw(Tensor(dx.uid, "x", dims, strides_for(dims), "float"), Recipe())
    winners = winning_positions(candidates_of(node, x, sources), sources)
    nameable = winners <= node.ports["index"].type.largest
    return np.where(nameable, winners, PADDING).astype(np.float64)
