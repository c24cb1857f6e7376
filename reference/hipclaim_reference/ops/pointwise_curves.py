"""Smooth functions of one variable, with bounds. docs/internals/ops/pointwise.md derives them."""

import math
from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NamedTuple

import numpy as np

from hipclaim.graph.arrays import Values, every
from hipclaim_reference.bounds.arithmetic import Number

Function = Callable[[Values], Values]
# An argument is scaled, or goes through a polynomial, before the library's function sees it.
_ARGUMENT_OPERATIONS = 2
# A formula has a transcendental function, and a quotient or a few products.
_FUNCTIONS = 2
# PyTorch's softplus is the identity past this.
_SOFTPLUS_THRESHOLD = 20
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
# Past these, tanh of GELU's cubic and the sigmoid are exactly 1, even in fp64.
_GELU_SATURATES, _SIGMOID_SATURATES = 8, 40


class Parameters(NamedTuple):
    lo: float
    hi: float
    slope: float
    alpha: float
    beta: float
    last_exponent: float = inf  # Of `exp`.

    @classmethod
    def of(cls, attrs: Mapping[str, Any]) -> "Parameters":
        """Upstream reads each as a float."""
        beta = "softplus_beta" if attrs["operation"].startswith("softplus") else "swish_beta"
        defaults = {
            "relu_lower_clip": 0.0,
            "relu_upper_clip": inf,
            "relu_lower_clip_slope": 0.0,
            "elu_alpha": 1.0,
            beta: 1.0,
        }
        given = [usual if attrs[name] is None else attrs[name] for name, usual in defaults.items()]
        with np.errstate(over="ignore"):
            return cls(*np.array(given, np.float32).tolist())


class Curve(NamedTuple):
    function: Function
    # The size of the terms that cancel in its usual forms, given the size of the argument.
    cancelling: Callable[[Values], Values | float] = lambda size: 0.0
    turn: float = 0.0  # It is monotonic but for here and at minus this.


def reach(function: Function, x: Values, error: Values, turn: float = 0.0) -> Values:
    """How far the function moves as its argument moves within its error."""
    if not error.any():
        return error
    low, high, value = x - error, x + error, function(x)
    points = (low, high, np.clip(turn, low, high), np.clip(-turn, low, high))
    farthest = np.max([np.abs(function(point) - value) for point in points], axis=0)
    return np.where(error == 0, 0.0, farthest)


def smooth(mode: str, x: Number, parameters: Parameters) -> Number:
    """A forward mode's result, or the derivative by which a backward mode multiplies."""
    precision, (function, cancelling, turn) = x.precision, _curves(parameters)[mode]
    size = np.where(np.isfinite(x.value), np.abs(x.value), 0.0)
    spread = x.error + _ARGUMENT_OPERATIONS * precision.operation * size
    value = function(x.value)
    if mode in ("sin", "tan"):
        spread = spread + precision.function_floor
    if mode == "sin":
        carried = np.minimum(spread * np.abs(np.cos(x.value)) + spread**2 / 2, 2)
    else:
        carried = reach(function, x.value, spread, turn)
    if mode == "tan":
        carried = np.where(np.abs(np.cos(x.value)) <= spread, np.inf, carried)
    rounded = _FUNCTIONS * (np.abs(value) + carried) + cancelling(size + spread)
    error = carried + precision.function * rounded + precision.tiny
    if mode == "log":
        error = error + precision.function_floor
    if mode.startswith("softplus"):
        scaled = parameters.beta * x.value
        cut = np.exp(-scaled) / (abs(parameters.beta) if mode == "softplus_fwd" else 1)
        error = error + np.where(scaled >= _SOFTPLUS_THRESHOLD, cut, 0.0)
    if every(finite := np.isfinite(value)):
        return Number(value, error, precision)
    # At an infinity, these formulas give NaN where their limit is a number.
    has_limit = np.isnan(value) & np.isinf(x.value) & mode.startswith(("gelu", "swish"))
    may_be_inside = np.isfinite(x.value) & np.isfinite(function(x.value + x.error))
    result = Number(value, np.where(finite, error, np.isinf(x.value) * x.error), precision)
    return result.undefined_where(~finite & (has_limit | may_be_inside))


def _curves(parameters: Parameters) -> dict[str, Curve]:
    alpha, beta, last_exponent = parameters.alpha, parameters.beta, parameters.last_exponent
    per_beta = 1 / abs(beta) if beta else 0.0
    return {
        "exp": Curve(lambda x: np.exp(np.where(x < np.inf, np.minimum(x, last_exponent), x))),
        "log": Curve(np.log),
        "sqrt": Curve(np.sqrt),
        "rsqrt": Curve(lambda x: 1 / np.sqrt(x)),
        "sin": Curve(np.sin),
        "tan": Curve(np.tan),
        "erf": Curve(_elementwise(math.erf), lambda size: 2.0),
        "sigmoid_fwd": Curve(_sigmoid, lambda size: 0.5),
        "sigmoid_bwd": Curve(_sigmoid_slope, lambda size: 1.0),
        "tanh_fwd": Curve(np.tanh, lambda size: 1.0),
        "tanh_bwd": Curve(lambda x: 4 * _sigmoid_slope(2 * x), lambda size: 2.0),
        "elu_fwd": Curve(
            lambda x: np.where(x > 0, x, alpha * np.expm1(x)), lambda size: abs(alpha)
        ),
        "elu_bwd": Curve(
            lambda x: np.where(x > 0, 1.0, alpha * np.exp(x)), lambda size: abs(alpha)
        ),
        "softplus_fwd": Curve(lambda x: np.logaddexp(0, beta * x) / beta, lambda size: per_beta),
        "softplus_bwd": Curve(lambda x: _sigmoid(beta * x), lambda size: 0.5),
        "swish_fwd": Curve(
            lambda x: x * _sigmoid(beta * x), lambda size: size / 2, 1.2784645 * per_beta
        ),
        "swish_bwd": Curve(
            lambda x: _sigmoid(beta * x) + beta * x * _sigmoid_slope(beta * x),
            lambda size: 1 + np.minimum(abs(beta) * size, _SIGMOID_SATURATES),
            2.3993573 * per_beta,
        ),
        "gelu_fwd": Curve(lambda x: x * _normal_cdf(x), lambda size: size, 0.7517915),
        "gelu_bwd": Curve(
            lambda x: _normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
            lambda size: 2.0,
            math.sqrt(2),
        ),
        "gelu_approx_tanh_fwd": Curve(
            lambda x: x * _sigmoid(2 * _cubic(x)), lambda size: size, 0.7524614
        ),
        "gelu_approx_tanh_bwd": Curve(
            lambda x: _sigmoid(2 * _cubic(x)) + 2 * _cubic_gain(x) * _sigmoid_slope(2 * _cubic(x)),
            lambda size: 1 + _cubic_gain(np.minimum(size, _GELU_SATURATES)),
            1.4185040,
        ),
    }


def _elementwise(function: Callable[[float], float]) -> Function:
    """NumPy has no erf."""
    return lambda x: np.fromiter(map(function, x.ravel().tolist()), float).reshape(x.shape)


def _normal_cdf(x: Values) -> Values:
    return _elementwise(math.erfc)(-x / math.sqrt(2)) / 2


def _sigmoid(x: Values) -> Values:
    return np.asarray(1 / (1 + np.exp(-x)))


def _sigmoid_slope(x: Values) -> Values:
    return _sigmoid(x) * _sigmoid(-x)


def _cubic(x: Values) -> Values:
    return _GELU_SCALE * (x + _GELU_CUBIC * x * x * x)


def _cubic_gain(x: Values) -> Values:
    """x times the cubic's derivative."""
    return _GELU_SCALE * (x + 3 * _GELU_CUBIC * x * x * x)
