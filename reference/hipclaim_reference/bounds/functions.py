"""How far a GPU's library functions may be off."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hipclaim_reference.bounds.phases import Array


class Accuracy(NamedTuple):
    ulps: float  # Units in the last place of the result.
    # Further unit round-offs, given the array module, the result's size and the arguments.
    more: Callable[..., Array] | None = None


def _absolute(roundoffs: float) -> Callable[..., float]:
    return lambda *_: roundoffs


def _scaled_argument(_: Any, size: Array, x: Array) -> Array:
    """Triton takes exp(x) as exp2(x * log2(e)), which rounds the constant and the product."""
    return 2 * abs(x) * size


def _through_logarithm(xp: Any, size: Array, _: Array, exponent: Array) -> Array:
    if isinstance(exponent, int | float) and float(2 * exponent).is_integer():
        return abs(exponent) * size
    return (3 * abs(xp.log(size)) + abs(exponent)) * size


def _normal_tail(_: Any, size: Array, x: Array) -> Array:
    return 2 * x * x * size * (size < 1 / 2)


# The ulps are the larger of what CUDA's and HIP's programming guides give for single precision.
FUNCTIONS = {
    # Triton's division and square root are the approximate instructions.
    **dict.fromkeys(("divide", "reciprocal", "sqrt", "rsqrt", "cbrt"), Accuracy(2)),
    **dict.fromkeys(("sin", "cos", "arcsin", "arccos", "arctan", "log1p", "expm1"), Accuracy(2)),
    **dict.fromkeys(("arctan2", "arcsinh", "arctanh", "hypot"), Accuracy(3)),
    **dict.fromkeys(("tan", "arccosh", "erfinv", "erfcinv", "erfcx"), Accuracy(4)),
    **dict.fromkeys(("ndtri", "gamma", "i0", "i1"), Accuracy(6)),
    **dict.fromkeys(("exp", "exp2", "exp10", "cosh"), Accuracy(2, _scaled_argument)),
    "sinh": Accuracy(3, _scaled_argument),
    "expit": Accuracy(4, lambda xp, size, x: _scaled_argument(xp, size, x) * (1 - size)),
    "power": Accuracy(4, _through_logarithm),
    # A kernel may take the logarithm of a quotient in place of a difference of two.
    **dict.fromkeys(("log", "log2", "log10"), Accuracy(2, _absolute(2))),
    **dict.fromkeys(("logaddexp", "logaddexp2"), Accuracy(4, _absolute(4))),
    # Triton has no tanh, so kernels write 2 * sigmoid(2 * x) - 1. A usual erf is as coarse near 0.
    **dict.fromkeys(("tanh", "erf"), Accuracy(2, _absolute(6))),
    **dict.fromkeys(("erfc", "ndtr"), Accuracy(5, _normal_tail)),
    **dict.fromkeys(("gammaln", "digamma"), Accuracy(6, _absolute(16))),
    **dict.fromkeys(("remainder", "fmod"), Accuracy(1, lambda _, size, x, y: abs(x))),
}
