"""Root-mean-square normalisation over the last `count` dims.

`parameters` is the type of scale, bias and their gradients, if it is not to be x's.
"""

from hipclaim.authoring.form import Form, Setting, yes_or_no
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


def rmsnorm(
    x: Dims,
    count: int = 1,
    *,
    bias: bool = False,
    saved: bool = True,
    epsilon: Operand = EPSILON,
    parameters: str | None = None,
) -> Problem:
    ports, words = ["x", "scale", "y"], trailing_words("rms", x, count, parameters)
    if bias:
        ports.append("bias")
        words.append("bias")
    if saved:
        ports.append("inv_rms")
        words.append("saved")
    attrs = {"forward_phase": "TRAINING" if saved else "INFERENCE"}
    shapes = trailing_shapes(x, count, parameters)
    return norm("RMSNorm", words, ports, shapes, attrs, epsilon=epsilon)


def rmsnorm_backward(
    x: Dims, count: int = 1, *, bias: bool = False, parameters: str | None = None
) -> Problem:
    ports = ("x", "dy", "scale", "inv_rms", "dx", "dscale", *(["dbias"] if bias else []))
    words = trailing_words("rmsbwd", x, count, parameters) + (["bias"] if bias else [])
    return norm("RMSNormBackward", words, ports, trailing_shapes(x, count, parameters), {})


_SETTINGS = TRAILING_SETTINGS | {"bias": Setting(yes_or_no, "yes or no (default)")}
FORMS = [
    Form(
        "RMSNorm",
        rmsnorm,
        _SETTINGS | SAVED_SETTING | EPSILON_SETTING,
        "x=3x5x24 bias=no,yes",
        draw_trailing,
    ),
    Form(
        "RMSNormBackward",
        rmsnorm_backward,
        _SETTINGS,
        "x=3x5x24 bias=no,yes",
        draw_trailing,
        {"rmsnorm_bwd": {}},
    ),
]
