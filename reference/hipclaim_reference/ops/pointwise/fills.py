"""What each pointwise mode's inputs hold, on each fill."""

from collections.abc import Mapping
from math import ceil, isfinite, log, sqrt

from hipclaim.engine.plan import Numerics
from hipclaim.graph.node import Node
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import Recipe, constant, largest_in
from hipclaim_reference.ops.pointwise.rules import Parameters

POSITIVE = {("log", "in_0"), ("sqrt", "in_0"), ("rsqrt", "in_0")}
NONZERO = {("reciprocal", "in_0"), ("div", "in_1")}
# Their negative side is the one that can go wrong.
_OF_NEGATIVES = ("abs", "neg", "max_op", "elu_fwd", "elu_bwd", "ceil", "floor")
SATURATING = ("elu", "erf", "gelu", "sigmoid", "softplus", "swish", "tanh")
# exp overflows fp32 from 89.
_PAST_OVERFLOW = 200.0
MANY_PERIODS = 100.0
_LARGEST_INTEGER = 2.0**31 - 1
# Its reciprocal is far from fp32's subnormals.
LARGEST_DIVIDED = 2.0**100
_FARTHEST_CLIP = 8


def recipes(node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
    by_port = {port: _recipe(node, port, fill, numerics) for port in node.inputs}
    return {port: recipe for port, recipe in by_port.items() if recipe}


def _recipe(node: Node, port: str, fill: Fill, numerics: Numerics) -> Recipe | None:
    mode, tensor = node.attrs["operation"], node.ports[port]
    if tensor.dtype == "boolean" or mode.startswith("logical") or port == "in_2":
        return constant(1) if fill == "constant" else Recipe(0, 1, whole=True)
    signed = (mode, port) in NONZERO
    avoids_zero = signed or (mode, port) in POSITIVE
    if avoids_zero and (fill == "integers" or not tensor.type.is_float):
        return Recipe(1, 3, whole=True, random_sign=signed and tensor.type.lowest < 0)
    sign = -1 if mode in _OF_NEGATIVES else 1
    match fill:
        case "own" if avoids_zero:
            return Recipe(1 / 16, 2, random_sign=signed)
        case "own":
            return Recipe(whole=True) if mode in ("cmp_eq", "cmp_neq") else None
        case "integers":
            return Recipe(-_past_the_steps(node), _past_the_steps(node), whole=True)
        case "same-sign":
            return Recipe(1, 1.5) if mode == "tan" else Recipe(3 * sign - 1, 3 * sign + 1)
        case "constant":
            return constant(sign)
    return _extreme(node, port, numerics)


def _past_the_steps(node: Node) -> int:
    parameters = Parameters.of(node.attrs)
    clips = (parameters.lo, parameters.hi) if node.attrs["operation"].startswith("relu") else ()
    sizes = (ceil(abs(clip)) + 1 for clip in clips if isfinite(clip))
    return max([3, *(size for size in sizes if size <= _FARTHEST_CLIP)])


def _extreme(node: Node, port: str, numerics: Numerics) -> Recipe | None:
    mode, parameters = node.attrs["operation"], Parameters.of(node.attrs)
    numbers = [tensor for tensor in node.ports.values() if tensor.dtype != "boolean"]
    largest = largest_in(numerics, *numbers)
    if not all(tensor.type.is_float for tensor in numbers):
        largest = min(largest, _LARGEST_INTEGER)
    if mode.endswith("_bwd") and port == "in_0":
        return None
    if mode.startswith(SATURATING):
        gentleness = min(1.0, abs(parameters.beta)) or 1.0
        return _up_to(min(_PAST_OVERFLOW / gentleness, largest / 2))
    small = 8 / min(largest, LARGEST_DIVIDED)
    match mode, port:
        case ("sin" | "tan", _):
            return _up_to(min(MANY_PERIODS, largest))
        case ("exp", _):
            return _up_to(log(largest) - 0.5)
        case ("log" | "rsqrt" | "reciprocal", _):
            return Recipe(small, 2 * small, random_sign=mode == "reciprocal")
        case ("div", "in_1"):
            return _near(2 * sqrt(small))
        case ("mul" | "div", _) | ("add_square", "in_1"):
            return _near(sqrt(largest / 2))
        case ("add" | "sub" | "add_square", _):
            return _near(largest * 7 / 16)
        case ("sqrt", _):
            return Recipe(largest / 2, largest)
        case ("relu_fwd", _):
            return _near(largest / 2 / max(1.0, abs(parameters.slope)))
    return _near(largest)


def _up_to(size: float) -> Recipe:
    return Recipe(-size, size)


def _near(size: float) -> Recipe:
    return Recipe(size / 2, size, random_sign=True)
