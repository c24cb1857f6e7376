"""PyTorch's pointwise ops as formulas of `Pointwise` nodes.

A formula takes the op's arguments in the schema's order. Those called x, y, z and dy decide the
result's type.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf, log, pi
from typing import Any, Literal

from hipclaim.authoring.ops.composing import Term, Value, scaled
from hipclaim.authoring.problem import Operand, between
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.util.errors import HipclaimError

Formula = Callable[..., Value]
# Past this, softplus is its argument to within what the references allow.
_SOFTPLUS_THRESHOLD = 20
_LARGEST_MULTIPLIED_POWER = 64


@dataclass(frozen=True)
class Rule:
    formula: Formula
    # The result's type: the promoted one, that or else fp32, boolean, or the first argument's.
    result: Literal["promoted", "float", "boolean", "first"] = "promoted"
    # The output's strides follow the inputs, from the first or the last, or follow none.
    layout: Literal["first", "last", "contiguous"] = "first"
    ranges: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # For floats.
    assumed: tuple[str, ...] = ()


def _of(operation: str, x: Value, *others: Value) -> Term:
    """Any but one of the inputs may be a number."""
    term = next(each for each in (x, *others) if isinstance(each, Term))
    return term.composer.apply(operation, x, *others)


def _unary(operation: str) -> Formula:
    return lambda x: x.apply(operation)


def _binary(operation: str) -> Formula:
    return lambda x, y: _of(operation, x, y)


def _in_floats(x: Term) -> Term:
    if not DATA_TYPES[x.composer.working].is_float:
        raise HipclaimError("no pointwise mode computes this in integers")
    return x


def _truths(operation: Formula) -> Formula:
    def formula(x: Term, y: Value) -> Value:
        if x.composer.working != "float":
            raise HipclaimError("no pointwise mode works on the bits of an integer")
        return operation(x, y)

    return formula


def _xor(x: Term, y: Value) -> Term:
    return x.apply("logical_not").apply("cmp_neq", x.composer.apply("logical_not", y))


def _clamp(x: Term, y: Value | None = None, z: Value | None = None) -> Term:
    lo, hi = None if y == -inf else y, None if z == inf else z
    if x.composer.working == "float" and isinstance(lo, int | float) and lo < inf:
        clips = {"relu_lower_clip": float(lo)} if lo else {}
        if hi is None:
            return x.apply("relu_fwd", **clips)
        if not isinstance(hi, Term) and lo <= hi:
            return x.apply("relu_fwd", **clips, relu_upper_clip=float(hi))
    raised = x if lo is None else x.apply("max_op", lo)
    return raised if hi is None else raised.apply("min_op", hi)


def _pow(x: Value, y: Value) -> Value:
    if isinstance(y, Term):
        if not isinstance(x, Term) and x <= 0:
            raise HipclaimError("no pointwise mode raises a number that is not positive to a power")
        return (_in_floats(y) * (x.apply("log") if isinstance(x, Term) else log(x))).apply("exp")
    assert isinstance(x, Term)
    if abs(y) == 0.5:
        return x.apply("sqrt" if y > 0 else "rsqrt")
    if y % 1 or abs(y) > _LARGEST_MULTIPLIED_POWER:
        if not y % 1:
            raise HipclaimError(f"the exponent is past the limit of {_LARGEST_MULTIPLIED_POWER}")
        return (x.apply("log") * y).apply("exp")
    if y == 0:
        return 1
    return _whole_power(x if y > 0 else _in_floats(x).apply("reciprocal"), int(abs(y)))


def _whole_power(x: Term, exponent: int) -> Term:
    if exponent == 1:
        return x
    root = _whole_power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def _trunc(x: Term) -> Term:
    return (x < 0).choose(x.apply("ceil"), x.apply("floor"))


def _round(x: Term) -> Term:
    """Ties go to the even neighbour."""
    nearest = (_in_floats(x) + 0.5).apply("floor")
    return (nearest - x).apply("cmp_eq", 0.5).choose((nearest * 0.5).apply("floor") * 2, nearest)


def _quotient(x: Value, y: Value) -> Term:
    return _in_floats(_of("div", x, y))


def _elu(x: Term, alpha: float, scale: float, input_scale: float) -> Value:
    negative = x.composer.apply("elu_fwd", scaled(x, input_scale), elu_alpha=float(alpha))
    return scaled(negative if input_scale == 1 else (x > 0).choose(x, negative), scale)


def _elu_backward(
    dy: Term, alpha: float, scale: float, input_scale: float, is_result: bool, x: Term
) -> Value:
    if not is_result and input_scale == 1:
        return scaled(dy.apply("elu_bwd", x, elu_alpha=float(alpha)), scale)
    slope = x + alpha * scale if is_result else (x * input_scale).apply("exp") * (alpha * scale)
    return dy * (x <= 0).choose(scaled(slope, input_scale), scale)


def _softplus(x: Term, beta: float, threshold: float) -> Term:
    smooth = x.apply("softplus_fwd", softplus_beta=float(beta))
    return smooth if threshold >= _SOFTPLUS_THRESHOLD else (x * beta > threshold).choose(x, smooth)


def _softplus_backward(dy: Term, x: Term, beta: float, threshold: float) -> Term:
    smooth = dy.apply("softplus_bwd", x, softplus_beta=float(beta))
    return smooth if threshold >= _SOFTPLUS_THRESHOLD else (x * beta > threshold).choose(dy, smooth)


def _mish_backward(dy: Term, x: Term) -> Term:
    gate = x.apply("softplus_fwd").apply("tanh_fwd")
    return dy * (gate + x * x.apply("sigmoid_fwd") * (1 - gate * gate))


def _threshold_backward(dy: Term, x: Term, threshold: float) -> Term:
    return dy.apply("relu_bwd", x, **({"relu_lower_clip": float(threshold)} if threshold else {}))


def _triangle(comparison: str) -> Formula:
    def formula(x: Term, diagonal: int) -> Term:
        row, column = (x.apply("gen_index", axis=len(x.dims) - back) for back in (2, 1))
        return (column - row).apply(comparison, diagonal).choose(x, 0)

    return formula


def _gelu(is_approximate: bool | None) -> str:
    return "gelu_approx_tanh" if is_approximate else "gelu"


def _dropout(x: Term, p: float, is_training: bool | None) -> Value:
    if is_training is False or p in (0, 1):
        return 0 if p == 1 and is_training is not False else x
    return x * x.composer.given("kept", Operand(x.dims, "boolean")) * (1 / (1 - p))


_WIDE = {"x": between(-6, 6)}  # Past every kink.
# fmt: off
_FLOAT_MODES = {
    "exp": "exp", "log": "log", "sqrt": "sqrt", "rsqrt": "rsqrt", "reciprocal": "reciprocal",
    "sin": "sin", "tan": "tan", "erf": "erf", "tanh": "tanh_fwd", "sigmoid": "sigmoid_fwd",
    "silu": "swish_fwd",
}
_TESTS = {
    "eq": "cmp_eq", "ne": "cmp_neq", "lt": "cmp_lt", "le": "cmp_le", "gt": "cmp_gt", "ge": "cmp_ge",
    "logical_and": "logical_and", "logical_or": "logical_or",
}
# fmt: on
RULES: dict[str, Rule] = {
    **{name: Rule(_unary(mode), "float") for name, mode in _FLOAT_MODES.items()},
    **{name: Rule(_binary(mode), "boolean") for name, mode in _TESTS.items()},
    **{name: Rule(_unary(name)) for name in ("abs", "neg")},
    **{name: Rule(_unary(name), ranges=_WIDE) for name in ("ceil", "floor")},
    # Arithmetic.
    "add": Rule(lambda x, y, alpha=1: _of("add", x, scaled(y, alpha))),
    "sub": Rule(lambda x, y, alpha=1: _of("sub", x, scaled(y, alpha))),
    "rsub": Rule(lambda x, y, alpha=1: _of("sub", y, scaled(x, alpha)), layout="last"),
    "mul": Rule(_binary("mul")),
    "div": Rule(_binary("div"), "float"),
    "floor_divide": Rule(lambda x, y: _quotient(x, y).apply("floor")),
    "remainder": Rule(lambda x, y: x - _quotient(x, y).apply("floor") * y),
    "fmod": Rule(lambda x, y: x - _trunc(_quotient(x, y)) * y),
    "pow": Rule(_pow),
    "addcmul": Rule(lambda x, y, z, value=1: x + scaled(y * z, value)),
    "addcdiv": Rule(lambda x, y, z, value=1: x + scaled(y / z, value)),
    "lerp": Rule(lambda x, y, weight: x + (y - x) * weight),
    "maximum": Rule(_binary("max_op")),
    "minimum": Rule(_binary("min_op")),
    "clamp": Rule(_clamp, ranges=_WIDE),
    "clamp_min": Rule(lambda x, y: _clamp(x, y)),
    "clamp_max": Rule(lambda x, y: _clamp(x, None, y)),
    "trunc": Rule(_trunc, ranges=_WIDE),
    "round": Rule(_round, ranges=_WIDE),
    "frac": Rule(lambda x: x - _trunc(x), ranges=_WIDE),
    **dict.fromkeys(("sign", "sgn"), Rule(lambda x: (x > 0).choose(1, (x < 0).choose(-1, 0)))),
    "cos": Rule(lambda x: (x + pi / 2).apply("sin"), "float"),
    "sinh": Rule(lambda x: (x.apply("exp") - (-x).apply("exp")) * 0.5, "float"),
    "cosh": Rule(lambda x: (x.apply("exp") + (-x).apply("exp")) * 0.5, "float"),
    "exp2": Rule(lambda x: (x * log(2)).apply("exp"), "float"),
    "expm1": Rule(lambda x: x.apply("exp") - 1, "float"),
    "log2": Rule(lambda x: x.apply("log") * (1 / log(2)), "float"),
    "log10": Rule(lambda x: x.apply("log") * (1 / log(10)), "float"),
    "log1p": Rule(lambda x: (x + 1).apply("log"), "float", ranges={"x": between(-0.5, 2)}),
    "logaddexp": Rule(lambda x, y: x + (y - x).apply("softplus_fwd")),
    "erfc": Rule(lambda x: 1 - x.apply("erf"), "float"),
    # Truth values, choices and copies.
    "logical_not": Rule(_unary("logical_not"), "boolean"),
    "logical_xor": Rule(_xor, "boolean"),
    "bitwise_and": Rule(_truths(_binary("logical_and"))),
    "bitwise_or": Rule(_truths(_binary("logical_or"))),
    "bitwise_xor": Rule(_truths(_xor)),
    "bitwise_not": Rule(lambda x: _truths(lambda x, _: x.apply("logical_not"))(x, 0)),
    "where": Rule(lambda mask, x, y: mask.choose(x, y)),
    "masked_fill": Rule(lambda x, mask, value: mask.choose(value, x), "first", "contiguous"),
    "tril": Rule(_triangle("cmp_le"), layout="contiguous"),
    "triu": Rule(_triangle("cmp_ge"), layout="contiguous"),
    "copy": Rule(lambda target, x, non_blocking=False: x, "first"),
    "fill": Rule(lambda x, value: value, "first"),
    "zero": Rule(lambda x: 0, "first"),
    "native_dropout": Rule(_dropout, assumed=("dropout's mask is an input, and is not drawn",)),
    "native_dropout_backward": Rule(lambda dy, mask, scale: dy * mask * scale),
    # Activations.
    "relu": Rule(lambda x: _clamp(x, 0)),
    "threshold": Rule(lambda x, at, value: (x <= at).choose(value, x), ranges=_WIDE),
    "threshold_backward": Rule(_threshold_backward, layout="last"),
    "leaky_relu": Rule(lambda x, slope: x.apply("relu_fwd", relu_lower_clip_slope=float(slope))),
    "leaky_relu_backward": Rule(
        lambda dy, x, slope, _: dy.apply("relu_bwd", x, relu_lower_clip_slope=float(slope)),
        layout="last",
    ),
    "_prelu_kernel": Rule(lambda x, y: (x > 0).choose(x, x * y)),
    "hardtanh": Rule(lambda x, lo, hi: _clamp(x, lo, hi), ranges={"x": between(-8, 8)}),
    "hardtanh_backward": Rule(
        lambda dy, x, lo, hi: ((x > lo) & (x < hi)).choose(dy, 0), ranges={"x": between(-8, 8)}
    ),
    "hardshrink": Rule(lambda x, at: (x.apply("abs") <= at).choose(0, x), ranges=_WIDE),
    "softshrink": Rule(lambda x, at: x - _clamp(x, -at, at), ranges=_WIDE),
    **dict.fromkeys(
        ("hardshrink_backward", "softshrink_backward"),
        Rule(lambda dy, x, at: (x.apply("abs") <= at).choose(0, dy), ranges=_WIDE),
    ),
    "hardsigmoid": Rule(lambda x: _clamp(x + 3, 0, 6) / 6, ranges=_WIDE),
    "hardsigmoid_backward": Rule(
        lambda dy, x: ((x > -3) & (x < 3)).choose(dy / 6, 0), ranges=_WIDE
    ),
    "hardswish": Rule(lambda x: _clamp(x + 3, 0, 6) / 6 * x, ranges=_WIDE),
    "hardswish_backward": Rule(
        lambda dy, x: (x <= -3).choose(0, (x < 3).choose(dy * (x / 3 + 0.5), dy)), ranges=_WIDE
    ),
    "gelu": Rule(lambda x, approximate=None: x.apply(f"{_gelu(approximate)}_fwd")),
    "gelu_backward": Rule(lambda dy, x, approximate=None: dy.apply(f"{_gelu(approximate)}_bwd", x)),
    "silu_backward": Rule(lambda dy, x: dy.apply("swish_bwd", x)),
    "sigmoid_backward": Rule(lambda dy, y: dy * (1 - y) * y, ranges={"y": between(0, 1)}),
    "tanh_backward": Rule(lambda dy, y: dy * (1 - y * y)),
    "elu": Rule(_elu),
    "elu_backward": Rule(_elu_backward),
    "softplus": Rule(_softplus),
    "softplus_backward": Rule(_softplus_backward),
    "mish": Rule(lambda x: x * x.apply("softplus_fwd").apply("tanh_fwd"), ranges=_WIDE),
    "mish_backward": Rule(_mish_backward, ranges=_WIDE),
    "log_sigmoid_forward": Rule(lambda x: -(-x).apply("softplus_fwd"), layout="contiguous"),
    "log_sigmoid_backward": Rule(lambda dy, x, buffer: dy * (-x).apply("sigmoid_fwd")),
}
