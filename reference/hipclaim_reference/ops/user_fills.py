"""The fills of an op with a `Bound`: inside its domains, and no larger than its results allow."""

from collections.abc import Callable, Mapping

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.ops.user.domains import Range
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import Recipe, constant, largest_in, tiny_in
from hipclaim_reference.ops.user_inputs import (
    drawn,
    integer_recipes,
    limits_of,
    may_vary,
    own_recipe,
    within,
)
from hipclaim_reference.ops.user_numpy import Function

# Each fill's range as shares of a scale, and the scales to try. 1024 overflows an exponential, and
# a square in fp16.
_RANGES: Mapping[Fill, tuple[Range, tuple[float, ...]]] = {
    "same-sign": ((0.5, 1), (4, 1, 1 / 4, 1 / 32)),
    "constant": ((1, 1), (2, 1 / 2, 1 / 8, 1 / 32)),
    "extreme": ((-1, 1), (1024, 256, 64, 16, 4, 1)),
}
# The result is kept this far below the largest, for data that the trial did not draw.
_HEADROOM = 4
# The fourth power of the first is still a normal fp32 number.
_TINY_SCALES = (2.0**-24, 2.0**-12)
_AMPLIFIED = 16
_FLOAT_NOISE = 2.0**-18


def recipes(function: Function, fill: Fill, numerics: Numerics) -> dict[str, Recipe]:
    node = function.node
    limits = {port: limits_of(node, port, numerics) for port in node.inputs}
    own = {port: own_recipe(node, port, ends) for port, ends in limits.items()}
    if fill == "own":
        return own
    varied = {port: ends for port, ends in limits.items() if may_vary(node, port)}
    if fill == "integers":
        terms = function.op.terms(node, next(iter(node.outputs)))
        return integer_recipes(node, varied, terms, numerics)
    (lo, hi), scales = _RANGES[fill]
    candidates = [
        {port: within(node.ports[port], varied[port], lo * scale, hi * scale) for port in varied}
        for scale in scales
    ]
    # Some results may be infinite on purpose, as a mask's are: those are so at any scale.
    unavoidable = _misfits(function, own | candidates[-1])
    return next(c for c in candidates if _misfits(function, own | c) <= unavoidable)


def edges(function: Function, numerics: Numerics) -> dict[str, Recipe]:
    """Tiny inputs, which show a constant that guards a root, a quotient or a logarithm."""
    own, ports = recipes(function, "own", numerics), function.node.ports
    varied = [port for port in own if may_vary(function.node, port) and ports[port].type.is_float]
    unavoidable = _misfits(function, own)
    for scale in _TINY_SCALES:
        tiny = {}
        for port in varied:
            size = max(scale, tiny_in(numerics, ports[port]))
            lowest, highest = limits_of(function.node, port, numerics)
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
    random = np.random.default_rng(0)
    inputs = {port: drawn(function.node, port, r, random) for port, r in {**own, **tiny}.items()}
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


def _misfits(function: Function, by_port: Mapping[str, Recipe]) -> int:
    """How many results near their type's limit, on a random draw and at both ends of the ranges."""
    random, ports, count = np.random.default_rng(0), function.node.ports, 0
    variants: tuple[Callable[[Recipe], Recipe], ...] = (
        lambda recipe: recipe,
        lambda recipe: constant(recipe.lo),
        lambda recipe: constant(recipe.hi),
    )
    for variant in variants:
        inputs = {
            port: drawn(function.node, port, variant(r), random) for port, r in by_port.items()
        }
        for port, result in function(inputs).items():
            if ports[port].dtype != "boolean":
                # NaN counts too: the function itself may overflow, and then judges nothing.
                fits = np.abs(result) <= largest_in(Numerics(), ports[port]) / _HEADROOM
                count += int((~fits).sum())
    return count
