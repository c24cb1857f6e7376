"""The fills of a user's op: inside its domains, and no larger than its results allow."""

from collections.abc import Callable, Mapping
from math import ceil, floor, inf, isfinite

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.domains import Range
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import Recipe, constant, exact_integers, largest_in, tiny_in
from hipclaim_reference.ops.user_numpy import Function

# Each fill's range as shares of a scale, and the scales to try. 1024 overflows an exponential, and
# a square in fp16.
_RANGES: Mapping[Fill, tuple[Range, tuple[float, ...]]] = {
    "same-sign": ((0.5, 1), (4, 1, 1 / 4, 1 / 32)),
    "constant": ((1, 1), (2, 1 / 2, 1 / 8, 1 / 32)),
    "extreme": ((-1, 1), (1024, 256, 64, 16, 4, 1)),
}
_OWN_INTEGERS = 8
# The result is kept this far below the largest, for data that the trial did not draw.
_HEADROOM = 4
# The fourth power of the first is still a normal fp32 number.
_TINY_SCALES = (2.0**-24, 2.0**-12)
_AMPLIFIED = 16
_FLOAT_NOISE = 2.0**-18


def recipes(function: Function, fill: Fill, numerics: Numerics) -> dict[str, Recipe]:
    inputs = function.node.inputs
    own = {port: _own(function, port, numerics) for port in inputs}
    if fill == "own":
        return own
    varied = [port for port in inputs if _may_vary(function, port)]
    if fill == "integers":
        found = {port: _integers(function, port, numerics, port == varied[0]) for port in varied}
        return {port: recipe for port, recipe in found.items() if recipe}
    (lo, hi), scales = _RANGES[fill]
    candidates = [
        {port: _within(function, port, lo * scale, hi * scale, numerics) for port in varied}
        for scale in scales
    ]
    # Some results may be infinite on purpose, as a mask's are: those are so at any scale.
    unavoidable = _misfits(function, own | candidates[-1])
    return next(c for c in candidates if _misfits(function, own | c) <= unavoidable)


def edges(function: Function, numerics: Numerics) -> dict[str, Recipe]:
    """Tiny inputs, which show a constant that guards a root, a quotient or a logarithm."""
    own, ports = recipes(function, "own", numerics), function.node.ports
    varied = [port for port in own if _may_vary(function, port) and ports[port].type.is_float]
    unavoidable = _misfits(function, own)
    for scale in _TINY_SCALES:
        tiny = {}
        for port in varied:
            size = max(scale, tiny_in(numerics, ports[port]))
            lowest, highest = _limits(function, port, numerics)
            if lowest <= size / 8 and size <= highest:
                tiny[port] = Recipe(size / 8, size, random_sign=lowest <= -size)
        fits = tiny and _misfits(function, own | tiny) <= unavoidable
        if fits and _is_well_posed(function, own, tiny):
            return tiny
    return {}


def _is_well_posed(
    function: Function, own: Mapping[str, Recipe], tiny: Mapping[str, Recipe]
) -> bool:
    """Whether no constant cancels, in this formula or in another that a correct kernel may use."""
    random, ports = np.random.default_rng(0), function.node.ports
    inputs = {port: _drawn(ports[port], r, random) for port, r in {**own, **tiny}.items()}
    results, size = function(inputs), max(recipe.hi for recipe in tiny.values())
    usual = function(inputs | {port: inputs[port] / size for port in tiny})
    narrow = function.in_float32(inputs)
    for port, result in results.items():
        largest = np.abs(result).max(initial=0, where=np.isfinite(result))
        # A result as small as its input is often a difference of two larger ones, as in tanh.
        if largest < _AMPLIFIED * size and not np.array_equal(usual[port] * size, result):
            return False
        allowed = _FLOAT_NOISE * (largest + function.scale(port, inputs))
        if not np.isclose(narrow[port], result, rtol=0, atol=allowed).all():
            return False
    return True


def _may_vary(function: Function, port: str) -> bool:
    """Scalars, masks and indices mean something, so they keep the case's own values."""
    tensor = function.node.ports[port]
    is_index = not tensor.type.is_float and function.op.domain(function.node, port) is not None
    is_scalar = tensor.value is not None or tensor.runtime_scalar
    return not (is_index or is_scalar or tensor.dtype == "boolean")


def _own(function: Function, port: str, numerics: Numerics) -> Recipe:
    if function.node.ports[port].type.is_float:
        return _within(function, port, -1, 1, numerics)
    domain = function.op.domain(function.node, port)
    if domain and all(map(isfinite, domain)):
        return Recipe(*_limits(function, port, numerics))
    return _within(function, port, -_OWN_INTEGERS, _OWN_INTEGERS, numerics)


def _integers(function: Function, port: str, numerics: Numerics, thinned: bool) -> Recipe | None:
    node = function.node
    name, out = next(iter(node.outputs.items()))
    usual = exact_integers(function.op.terms(node, name), out.type, numerics, thinned)
    lowest, highest = _limits(function, port, numerics)
    if lowest <= -usual.hi and usual.hi <= highest:
        return usual
    near = _within(function, port, 1, 3, numerics)
    lo, hi = ceil(near.lo), floor(near.hi)
    return Recipe(lo, hi, whole=True) if lo <= hi else None


def _within(function: Function, port: str, lo: float, hi: float, numerics: Numerics) -> Recipe:
    """The range, slid into what the input may hold, and cut if it is the wider."""
    lowest, highest = _limits(function, port, numerics)
    if not function.node.ports[port].type.is_float:
        lo, hi = ceil(lo), ceil(hi)
    start = max(lowest, min(lo, highest - (hi - lo)))
    return Recipe(start, min(start + (hi - lo), highest))


def _limits(function: Function, port: str, numerics: Numerics) -> Range:
    tensor = function.node.ports[port]
    lo, hi = function.op.domain(function.node, port) or (-inf, inf)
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


def _misfits(function: Function, by_port: Mapping[str, Recipe]) -> int:
    """How many results near their type's limit, on a random draw and at both ends of the ranges."""
    random, ports, count = np.random.default_rng(0), function.node.ports, 0
    variants: tuple[Callable[[Recipe], Recipe], ...] = (
        lambda recipe: recipe,
        lambda recipe: constant(recipe.lo),
        lambda recipe: constant(recipe.hi),
    )
    for variant in variants:
        inputs = {port: _drawn(ports[port], variant(r), random) for port, r in by_port.items()}
        for port, result in function(inputs).items():
            if ports[port].dtype != "boolean":
                # NaN counts too: the function itself may overflow, and then judges nothing.
                fits = np.abs(result) <= largest_in(Numerics(), ports[port]) / _HEADROOM
                count += int((~fits).sum())
    return count


def _drawn(tensor: Tensor, recipe: Recipe, random: np.random.Generator) -> Values:
    if tensor.value is not None:
        return np.full(tensor.dims, float(tensor.value))
    signs = random.choice((-1, 1), tensor.dims) if recipe.random_sign else 1
    return rounded(signs * random.uniform(recipe.lo, recipe.hi, tensor.dims), tensor.dtype)
