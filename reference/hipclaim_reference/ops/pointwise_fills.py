"""What each pointwise mode's inputs hold; on `edges`, a short list of values that break kernels.

`integers` lands exactly on steps and clips. `extreme` gives tiny values to `log`, `rsqrt` and
`reciprocal`, which shows an added epsilon, and overflows a naive `exp` in the activations. `edges`
has every magnitude, rounding ties, pairs that overflow or cancel, the thresholds where kernels
change formula, and true values other than 1. An fp64 output under the compute type `float` gets no
result that overflows only fp32, because a kernel may work in either type.
"""

from collections.abc import Mapping
from functools import lru_cache
from math import ceil, isfinite, log, sqrt
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim.graph.node import Node
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import Recipe, constant, largest_in, smallest_in
from hipclaim_reference.ops.pointwise_curves import Parameters

_POSITIVE = {("log", "in_0"), ("sqrt", "in_0"), ("rsqrt", "in_0")}
_NONZERO = {("reciprocal", "in_0"), ("div", "in_1")}
# Their negative side is the one that can go wrong.
_OF_NEGATIVES = ("abs", "neg", "max_op", "elu_fwd", "elu_bwd", "ceil", "floor")
_SATURATING = ("elu", "erf", "gelu", "sigmoid", "softplus", "swish", "tanh")
# exp overflows fp32 from 89.
_PAST_OVERFLOW = 200.0
_MANY_PERIODS = 100.0
_LARGEST_INTEGER = 2.0**31 - 1
# Its reciprocal is far from fp32's subnormals.
_LARGEST_DIVIDED = 2.0**100
_FARTHEST_CLIP = 8
_EACH_KIND = 61
_FLOAT = DATA_TYPES["float"]
# Correct activations overflow on the way, and give NaN, where a power of the input does.
_LARGEST_ACTIVATED = 2.0**14
_TRUTHS = (0, 2, 1, 0, -1, 0.5, 256, 0, 2.0**-100, 2.0**16, -128)


def recipes(node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
    by_port = {port: _recipe(node, port, fill, numerics) for port in node.inputs}
    return {port: recipe for port, recipe in by_port.items() if recipe}


def _recipe(node: Node, port: str, fill: Fill, numerics: Numerics) -> Recipe | None:
    mode, tensor = node.attrs["operation"], node.ports[port]
    if tensor.dtype == "boolean" or mode.startswith("logical") or port == "in_2":
        return constant(1) if fill == "constant" else Recipe(0, 1, whole=True)
    signed = (mode, port) in _NONZERO
    avoids_zero = signed or (mode, port) in _POSITIVE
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
    if mode.startswith(_SATURATING):
        gentleness = min(1.0, abs(parameters.beta)) or 1.0
        return _up_to(min(_PAST_OVERFLOW / gentleness, largest / 2))
    small = 8 / min(largest, _LARGEST_DIVIDED)
    match mode, port:
        case ("sin" | "tan", _):
            return _up_to(min(_MANY_PERIODS, largest))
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


class _Input(NamedTuple):
    dtype: DataType
    least: float
    most: float


def tables(node: Node, numerics: Numerics, seed: int) -> dict[str, Values]:
    mode, out = node.attrs["operation"], node.ports["out_0"]
    if mode == "gen_index" or not (out.type.is_float or out.dtype == "boolean"):
        return {}
    inputs = tuple(
        _Input(t.type, 4 * smallest_in(numerics, t), largest_in(numerics, t))
        for _, t in sorted(node.inputs.items())
    )
    return _tables(mode, Parameters.of(node.attrs), inputs, out.type, seed)


def beside_a_sum(node: Node, numerics: Numerics) -> dict[str, Recipe]:
    """A bias so large that adding another node's whole numbers to it gives ties."""
    real = {port: t for port, t in node.inputs.items() if not t.virtual}
    if node.attrs["operation"] not in ("add", "sub") or len(real) != 1 or numerics.declared():
        return {}
    [(port, bias)] = real.items()
    if bias.dtype not in ("half", "bfloat16"):
        return {}
    return {port: Recipe(1.25 * 2**bias.type.precision, 1.75 * 2**bias.type.precision, whole=True)}


@lru_cache(maxsize=256)
def _tables(
    mode: str, parameters: Parameters, inputs: tuple[_Input, ...], out: DataType, seed: int
) -> dict[str, Values]:
    draw = _Draw(np.random.default_rng(seed))
    kinds: dict[int, list[Values]] = {}
    if mode.endswith("_bwd"):
        kinds[1] = _of_one(mode, parameters, inputs[1], out, draw)
    elif len(inputs) == 2:
        pairs = _of_two(inputs[0], inputs[1], out, draw)
        kinds = {0: [a for a, _ in pairs], 1: [b for _, b in pairs]}
    else:
        kinds = {at: _of_one(mode, parameters, x, out, draw) for at, x in enumerate(inputs[:2])}
    found = {}
    for at, x in enumerate(inputs):
        port = f"in_{at}"
        if x.dtype.name == "boolean":
            continue
        if mode.startswith("logical") or at == 2:
            found[port] = _held(draw.random.permutation(np.tile(_TRUTHS, len(_TRUTHS))), x)
        elif at in kinds and (x.dtype.is_float or mode == "identity"):
            # One of each kind comes first, so that a small tensor has them all.
            found[port] = _in_domain(mode, port, np.stack(kinds[at], axis=1).ravel(), x)
    return found


class _Draw(NamedTuple):
    random: np.random.Generator

    def signs(self) -> Values:
        return 2.0 * self.random.integers(2, size=_EACH_KIND) - 1

    def evenly(self, lo: float, hi: float) -> Values:
        return lo + (hi - lo) * self.random.random(_EACH_KIND)

    def sized(self, least: float, most: float) -> Values:
        """Of either sign, with each power of two as likely as another."""
        return self.signs() * np.exp(self.evenly(log(least), log(most)))

    def even(self, lo: float, hi: float) -> Values:
        return 2 * np.ceil(self.evenly(lo / 2, hi / 2))

    def units(self) -> Values:
        return self.signs() * 2.0 ** self.random.integers(-12, 1, _EACH_KIND)

    def beside(self, points: Values, dtype: DataType) -> Values:
        """At each point, or at a neighbour that the type has."""
        steps = self.random.integers(-1, 2, _EACH_KIND)
        return rounded(points, dtype.name) * (1 + 1.5 * dtype.roundoff * steps)


def _of_one(
    mode: str, parameters: Parameters, x: _Input, out: DataType, draw: _Draw
) -> list[Values]:
    most = _MANY_PERIODS if mode in ("sin", "tan") else x.most
    kinds = [draw.sized(x.least, 2.0**-10), draw.sized(2.0**-30, 2.0**-3), draw.sized(2.0**-3, 16)]
    if mode == "exp":
        overflow = log(min(out.largest, _FLOAT.largest))
        past = [overflow + draw.evenly(lo, hi) for lo, hi in ((0, 6), (6, 40), (40, 1000))]
        return [*past, -draw.evenly(0, 1.3 * overflow + 20), -np.abs(draw.sized(100, most)), *kinds]
    if mode.startswith(_SATURATING):
        # Kernels change their formula somewhere here, by x or by beta * x.
        per_beta = 1 / (abs(parameters.beta) or 1)
        turns = [draw.evenly(16, 48), draw.sized(4, 128), per_beta * draw.sized(4, 128)]
        return [*turns, *kinds, draw.sized(128, _LARGEST_ACTIVATED)]
    if mode.startswith("relu"):
        clips = [clip for clip in (parameters.lo, parameters.hi) if isfinite(clip)]
        kinds.append(draw.beside(draw.random.choice([*clips, 0.0], _EACH_KIND), x.dtype))
    if mode in ("ceil", "floor"):
        kinds.append(draw.beside(np.round(draw.sized(1, 2.0**25)), x.dtype))
    if mode == "sqrt":
        kinds.append(np.zeros(_EACH_KIND))
    if 0 < out.precision < (x.dtype.precision or _FLOAT.precision):
        ties = (draw.even(2**out.precision, 2 ** (out.precision + 1) - 2) + 1) * draw.units()
        kinds += [ties, draw.beside(ties, x.dtype), draw.sized(out.largest / 2, 4 * out.largest)]
    return [np.clip(kind, -most, most) for kind in (*kinds, draw.sized(16, most))]


def _of_two(a: _Input, b: _Input, out: DataType, draw: _Draw) -> list[tuple[Values, Values]]:
    def tiny(x: _Input) -> Values:
        return draw.sized(x.least, 2.0**-10)

    def usual() -> Values:
        return draw.sized(2.0**-3, 16)

    same = rounded(_held(draw.sized(2.0**-30, 2.0**10), b), b.dtype.name)
    signs = draw.signs()[0] * (-1.0) ** np.arange(_EACH_KIND)
    largest = [signs * draw.evenly(x.most / 2, x.most) for x in (a, b)]
    # From here on, the output holds only even numbers.
    odd_from, units = (
        2.0 ** min(out.precision or a.dtype.precision or 8, _FLOAT.precision),
        draw.units(),
    )
    return [
        (draw.even(odd_from, 2 * odd_from - 4) * units, units),
        (3 * units, draw.even(odd_from / 3, 2 * odd_from / 3 - 4) + 1),
        (largest[0], largest[1]),
        (largest[0], -largest[1]),
        (tiny(a), tiny(b)),
        (usual(), tiny(b)),
        (same, draw.beside(same, b.dtype)),
        (tiny(a), usual()),
        (draw.sized(sqrt(a.most), a.most), draw.sized(sqrt(b.most), b.most)),
        (draw.sized(sqrt(a.most), a.most), tiny(b)),
        (same, -draw.beside(same, b.dtype)),
    ]


def _in_domain(mode: str, port: str, values: Values, x: _Input) -> Values:
    if (mode, port) in _NONZERO:
        x = x._replace(least=max(x.least, 1 / _LARGEST_DIVIDED), most=min(x.most, _LARGEST_DIVIDED))
    if (mode, port) == ("add_square", "in_1"):
        x = x._replace(most=min(x.most, sqrt(_FLOAT.largest) / 2))
    return _held(np.abs(values) if (mode, port) in _POSITIVE else values, x)


def _held(values: Values, x: _Input) -> Values:
    """No subnormals, which a correct kernel may read as 0."""
    return np.asarray(np.sign(values) * np.clip(np.abs(values), x.least, x.most))
