"""What each input of a user's op may hold, and the values of those that have a structure."""

from collections.abc import Mapping
from math import ceil, floor, inf, isfinite

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user import structures
from hipclaim.ops.user.calls import OpError
from hipclaim.ops.user.domains import Domain, Range
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import MOST_PLANTED, Recipe, exact_integers, largest_in
from hipclaim_reference.ops.base import Inputs

_OWN_INTEGERS = 8
_STYLES: Mapping[Fill, structures.Style] = {"constant": "even", "extreme": "ends", "edges": "ends"}


def op_of(node: Node) -> UserOp:
    assert isinstance(node.op, UserOp)
    return node.op


def may_vary(node: Node, port: str) -> bool:
    """Scalars, masks and indices mean something, so they keep the case's own kind of values."""
    tensor, domain = node.ports[port], op_of(node).definition.domains.get(port)
    is_index = not tensor.type.is_float and domain is not None
    is_scalar = tensor.value is not None or tensor.runtime_scalar
    return not (is_index or is_scalar or tensor.dtype == "boolean" or isinstance(domain, Domain))


def limits_of(node: Node, port: str, numerics: Numerics) -> Range:
    tensor = node.ports[port]
    lo, hi = op_of(node).domain(node, port) or (-inf, inf)
    largest = largest_in(numerics, tensor)
    lo, hi = max(lo, tensor.type.lowest, -largest), min(hi, largest)
    if not tensor.type.is_float:
        return ceil(lo), floor(hi)
    return _inward(lo, 1, tensor), _inward(hi, -1, tensor)


def _inward(end: float, direction: int, tensor: Tensor) -> float:
    """An end of a domain that rounding to the tensor's type cannot take outside it."""
    dtype = tensor.type
    if (float(rounded(np.array([end]), tensor.dtype)[0]) - end) * direction >= 0:
        return end
    return end + direction * max(2 * dtype.roundoff * abs(end), dtype.smallest_normal)


def within(tensor: Tensor, limits: Range, lo: float, hi: float) -> Recipe:
    """The range, slid into what the input may hold, and cut if it is the wider."""
    lowest, highest = limits
    if not tensor.type.is_float:
        lo, hi = ceil(lo), ceil(hi)
    start = max(lowest, min(lo, highest - (hi - lo)))
    return Recipe(start, min(start + (hi - lo), highest))


def own_recipe(node: Node, port: str, limits: Range) -> Recipe:
    tensor = node.ports[port]
    if tensor.type.is_float:
        return within(tensor, limits, *op_of(node).usual.get(port, (-1, 1)))
    domain = op_of(node).domain(node, port)
    if domain and all(map(isfinite, domain)):
        return Recipe(*limits)
    return within(tensor, limits, -_OWN_INTEGERS, _OWN_INTEGERS)


def integer_recipes(
    node: Node, limits: Mapping[str, Range], terms: int, numerics: Numerics
) -> dict[str, Recipe]:
    """For the inputs in `limits` that can hold whole numbers. The first is thinned."""
    out, found = next(iter(node.outputs.values())), {}
    for at, (port, (lowest, highest)) in enumerate(limits.items()):
        usual = exact_integers(terms, out.type, numerics, thinned=at == 0)
        near = within(node.ports[port], (lowest, highest), 1, 3)
        if lowest <= -usual.hi and usual.hi <= highest:
            found[port] = usual
        elif ceil(near.lo) <= floor(near.hi):
            found[port] = Recipe(ceil(near.lo), floor(near.hi), whole=True)
    return found


def structured(node: Node, fill: Fill, inputs: Inputs) -> dict[str, Values]:
    """The inputs with a `Domain`, and the plain indices and masks that chance seldom gives."""
    op, found, style = op_of(node), {}, _STYLES.get(fill, "random")
    for port, tensor in node.inputs.items():
        domain = op.definition.domains.get(port)
        if inputs.is_given(port) or tensor.virtual:
            continue
        random = inputs.random(tensor)
        if isinstance(domain, Domain):
            is_sparse = domain.may_be_sparse and fill == "edges"
            found[port] = _structure(node, port, "sparse" if is_sparse else style, random)
        elif tensor.type.is_float or tensor.size > MOST_PLANTED or not tensor.nested:
            continue
        elif domain is not None and style in (("ends",) if op.bounds else ("ends", "even")):
            # An even draw has one value alone, which leaves the other segments or experts empty.
            recipe = own_recipe(node, port, limits_of(node, port, inputs.numerics))
            ends = int(recipe.hi), int(recipe.lo)
            found[port] = structures.lengths(tensor.dims, style, random, *ends).astype(float)
        elif tensor.dtype == "boolean" and fill == "constant":
            found[port] = _mask(tensor, random)
    return found


def _mask(tensor: Tensor, random: np.random.Generator) -> Values:
    """Its first rows are all clear, all set, and each of those but for the last element."""
    rows = random.integers(0, 2, (tensor.size // tensor.dims[-1], tensor.dims[-1]))
    rows[0:4:2], rows[1:4:2] = 0, 1
    rows[2:4, -1] ^= 1
    return rows.astype(float)


def _structure(
    node: Node, port: str, style: structures.Style, random: np.random.Generator
) -> Values:
    op, tensor = op_of(node), node.ports[port]
    dims = {name: each.dims for name, each in node.inputs.items()}
    values = structures.drawn(op, port, dims, node.attrs, style, random).astype(float)
    held = rounded(values, tensor.dtype)
    if not tensor.nested:
        raise OpError(op.label, f"{port} has a Domain, so its elements cannot share addresses")
    if not tensor.type.is_float and (lost := values[held != values]).size:
        cause = f"its domain for {port} drew {lost[0]:g}, which {tensor.type.label} cannot hold"
        raise OpError(op.label, cause)
    return held


def drawn(node: Node, port: str, recipe: Recipe, random: np.random.Generator) -> Values:
    """For a trial of the op's function."""
    tensor = node.ports[port]
    if tensor.value is not None:
        return np.full(tensor.dims, float(tensor.value))
    if isinstance(op_of(node).definition.domains.get(port), Domain):
        return _structure(node, port, "random", random)
    signs = random.choice((-1, 1), tensor.dims) if recipe.random_sign else 1
    return rounded(signs * random.uniform(recipe.lo, recipe.hi, tensor.dims), tensor.dtype)
