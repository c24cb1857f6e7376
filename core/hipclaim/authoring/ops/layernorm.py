"""Layer normalisation over the last `count` dims.

`parameters` is the type of scale, bias and their gradients, if it is not to be x's.
"""

from hipclaim.authoring.form import Form
from hipclaim.authoring.ops._norm import (
    EPSILON,
    EPSILON_SETTING,
    SAVED_SETTING,
    TRAILING_SETTINGS,
    draw_trailing,
    norm,
    trailing_shapes,
    trailing_words,
)
from hipclaim.authoring.problem import Operand, Problem
from hipclaim.graph.node import Dims

_SAVED = ("mean", "inv_variance")
_INFERENCE, _TRAINING = 1, 2


def layernorm(
    x: Dims,
    count: int = 1,
    *,
    saved: bool = True,
    epsilon: Operand = EPSILON,
    parameters: str | None = None,
) -> Problem:
    ports = ("x", "scale", "bias", "y", *(_SAVED if saved else ()))
    words = trailing_words("ln", x, count, parameters) + (["saved"] if saved else [])
    attrs = {"normalized_dim_count": count, "forward_phase": _TRAINING if saved else _INFERENCE}
    shapes = trailing_shapes(x, count, parameters)
    return norm("Layernorm", words, ports, shapes, attrs, epsilon=epsilon)


def layernorm_backward(
    x: Dims,
    count: int = 1,
    *,
    saved: bool = True,
    epsilon: Operand | None = None,
    parameters: str | None = None,
) -> Problem:
    ports = ("x", "dy", "scale", "dx", "dscale", "dbias", *(_SAVED if saved else ()))
    words = trailing_words("lnbwd", x, count, parameters) + (["saved"] if saved else [])
    if epsilon == EPSILON:
        words.append("eps")
    attrs, shapes = {"normalized_dim_count": count}, trailing_shapes(x, count, parameters)
    scalars = {"epsilon": epsilon} if epsilon else {}
    return norm("LayernormBackward", words, ports, shapes, attrs, **scalars)


_SETTINGS = TRAILING_SETTINGS | SAVED_SETTING | EPSILON_SETTING
FORMS = [
    Form("Layernorm", layernorm, _SETTINGS, "x=3x5x24 count=1,2", draw_trailing),
    Form(
        "LayernormBackward",
        layernorm_backward,
        _SETTINGS,
        "x=3x5x24 count=1,2",
        draw_trailing,
        {"layernorm_bwd": {}},
    ),
]
