"""Batch normalisation. Per-channel tensors are fp32, unless `stored` names them."""

from math import prod

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims, number, yes_or_no
from hipclaim.authoring.ops._norm import EPSILON, EPSILON_SETTING, MOMENTUM, SAVED_SETTING, norm
from hipclaim.authoring.problem import Operand, Problem, scalar, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops._norm import RUNNING, kept_dims
from hipclaim.util.errors import HipclaimError

_SAVED = ("mean", "inv_variance")


def batchnorm_inference(x: Dims) -> Problem:
    ports = ("x", *_SAVED, "scale", "bias", "y")
    return norm("BatchnormInference", ["bninfer", sizes(x)], ports, _shapes(x), {})


def batchnorm_from_variance(x: Dims, *, epsilon: Operand = EPSILON) -> Problem:
    ports = ("x", "mean", "variance", "scale", "bias", "y")
    words = ["bnvariance", sizes(x)]
    return norm("BatchnormInferenceVarianceExt", words, ports, _shapes(x), {}, epsilon=epsilon)


def batchnorm_training(
    x: Dims,
    *,
    saved: bool = True,
    running: bool = False,
    epsilon: Operand = EPSILON,
    momentum: Operand = MOMENTUM,
) -> Problem:
    ports, words, scalars = ["x", "scale", "bias", "y"], ["bn", sizes(x)], {"epsilon": epsilon}
    if saved:
        ports += _SAVED
        words.append("saved")
    if running:
        ports += RUNNING
        words.append("running")
        scalars["momentum"] = momentum
    elif momentum != MOMENTUM:
        raise HipclaimError("momentum is for running statistics, and there are none")
    return norm("Batchnorm", words, ports, _shapes(x), {}, **scalars)


def batchnorm_backward(x: Dims, *, saved: bool = True) -> Problem:
    ports = ("x", "dy", "scale", "dx", "dscale", "dbias", *(_SAVED if saved else ()))
    words = ["bnbwd", sizes(x), *(["saved"] if saved else [])]
    return norm("BatchnormBackward", words, ports, _shapes(x), {})


def _shapes(x: Dims) -> tuple[Dims, Operand, Operand]:
    per_channel = Operand(kept_dims(x, (1,)), "float")
    return x, per_channel, per_channel


def _draw(dice: Dice) -> Arguments:
    x = dice.dims("x", 3, 4, 4, 5)
    # hipDNN refuses statistics over one element.
    return {"x": (3, *x[1:]) if x[0] * prod(x[2:]) == 1 else x}


_X = {"x": Setting(dims, "N, C and the spatial sizes", required=True)}
_RUNNING = {
    "running": Setting(yes_or_no, "update running statistics: yes or no (default)"),
    "momentum": Setting(lambda text: scalar(number(text)), "of those; default 0.1"),
}
_EXAMPLE = "x=2x3x7x5"
FORMS = [
    Form(
        "Batchnorm",
        batchnorm_training,
        _X | SAVED_SETTING | EPSILON_SETTING | _RUNNING,
        _EXAMPLE,
        _draw,
    ),
    Form(
        "BatchnormBackward",
        batchnorm_backward,
        _X | SAVED_SETTING,
        _EXAMPLE,
        _draw,
        {"batchnorm_bwd": {}},
    ),
    Form("BatchnormInference", batchnorm_inference, _X, _EXAMPLE, _draw),
    Form(
        "BatchnormInferenceVarianceExt",
        batchnorm_from_variance,
        _X | EPSILON_SETTING,
        _EXAMPLE,
        _draw,
    ),
]
