"""LRN's fills. Their sizes follow alpha, beta and k, so that results fit the output's type."""

from math import ceil, floor, ldexp, log2, sqrt

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.node import Node
from hipclaim.ops.lrn import window_area, window_terms
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import Recipe, largest_in

_MODERATE, _EXTREME = 2.0**6, 2.0**40
_LEAST_BITS = -12
# The fills keep x * dy, times any power of the scale that a kernel may form, within 2^±this.
_PRODUCT_BITS = 120


def recipes(node: Node, fill: Fill, numerics: Numerics) -> dict[str, Recipe]:
    if fill in ("own", "integers"):
        usual = 1.0 if fill == "own" else 3.0
        size = ldexp(usual, -max(0, ceil(_excess_bits(node, 0, usual))))
        whole = fill == "integers" and size == usual
        return dict.fromkeys(node.inputs, Recipe(-size, size, whole=whole))
    if fill == "extreme":
        large = _magnitude(node, numerics, _EXTREME)
        return dict.fromkeys(node.inputs, Recipe(large / 2, large, random_sign=True))
    # Large enough for the window to weigh more than k, though alpha is usually small.
    alpha, k = node.attrs["alpha"], node.attrs["k"]
    size = _magnitude(node, numerics, min(_MODERATE, 4 * sqrt(k / alpha) if alpha else 1))
    sizes = {port: size if port == "x" else min(size, 1) for port in node.inputs}
    share = 1 if fill == "constant" else 0.5
    return {port: Recipe(share * most, most) for port, most in sizes.items()}


def _magnitude(node: Node, numerics: Numerics, limit: float) -> float:
    """The largest power of two up to `limit` that suits as the size of x and of dy, or else 1."""
    limit = min(limit, largest_in(numerics, *node.inputs.values()) / 2)
    sizes = (2.0**bits for bits in range(floor(log2(limit)), _LEAST_BITS - 1, -1))
    return next((size for size in sizes if _stays_in_range(node, numerics, size)), 1.0)


def _stays_in_range(node: Node, numerics: Numerics, size: float) -> bool:
    """Whether inputs from half of `size` to `size` give normal numbers, on the way too."""
    beta, out, scales = node.attrs["beta"], _output_type(node), _scale_bits(node, size / 2, size)
    powers = max(map(abs, scales)) * max(abs(beta) + 1, 2 * abs(beta))
    if powers + 2 * abs(log2(size)) > _PRODUCT_BITS or _excess_bits(node, size / 2, size) > 0:
        return False
    # Such a plan may keep sums, scales and their powers in the output's type.
    widest = max(powers, log2(window_terms(node) * size**2))
    if numerics.narrow_partial_sums and widest > log2(out.largest / 16):
        return False
    return bool(min(log2(size / 4) - beta * bits for bits in scales) >= log2(out.smallest_normal))


def _scale_bits(node: Node, least: float, most: float) -> tuple[float, float]:
    """The logarithms of the lowest and the highest scale, for magnitudes of x in this range."""
    alpha, k = node.attrs["alpha"], node.attrs["k"]
    return log2(k + alpha * least**2 / window_area(node)), log2(k + alpha * most**2)


def _excess_bits(node: Node, least: float, most: float) -> float:
    """How far a result may pass the output type's range, with room for a gradient's sum."""
    beta: float = node.attrs["beta"]
    gain = max(-beta * bits for bits in _scale_bits(node, least, most))
    return gain + log2(most * (8 + 8 * abs(beta))) - log2(_output_type(node).largest)


def _output_type(node: Node) -> DataType:
    return next(iter(node.outputs.values())).type
