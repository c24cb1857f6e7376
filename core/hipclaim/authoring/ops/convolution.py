"""Convolutions. All three directions are described by their forward pass."""

from functools import partial

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, one_of, per_axis, positive
from hipclaim.authoring.ops._window import (
    WINDOW_SETTINGS,
    Spatial,
    draw_window,
    window_attrs,
    window_words,
)
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.convolution import OPS, convolved_dims
from hipclaim.util.errors import HipclaimError

DIRECTIONS = {op.name: op for op in OPS}
_MODE_WORDS = {"CONVOLUTION": "flipped", "UNSET": "mode_unset"}


def convolution(
    op: str,
    x: Dims,
    filters: int,
    window: Spatial,
    *,
    stride: Spatial = 1,
    pad: Spatial = 0,
    post: Spatial | None = None,
    dilation: Spatial = 1,
    groups: int = 1,
    mode: str = "CROSS_CORRELATION",
) -> Problem:
    """`pad` is on both sides of each dim, unless `post` gives the far side its own."""
    geometry = window_attrs(x, pad, post, stride=stride, dilation=dilation, window=window)
    if groups < 1 or x[1] % groups:
        raise HipclaimError(f"{x[1]} channels make no {groups} groups")
    w = (filters, x[1] // groups, *geometry.pop("window"))
    words = [sizes(x), f"k{filters}", f"f{sizes(w[2:])}", *window_words(geometry)]
    if set(geometry["dilation"]) != {1}:
        words.append(f"d{sizes(geometry['dilation'])}")
    if groups > 1:
        words.append(f"g{groups}")
    if mode in _MODE_WORDS:
        words.append(_MODE_WORDS[mode])
    direction = DIRECTIONS[op]
    shapes = zip(direction.roles, (x, w, convolved_dims(x, w, geometry)), strict=True)
    operands = {port: Operand(dims, holds_sums=port in direction.outputs) for port, dims in shapes}
    return Problem.of_op(op, "_".join(words), operands, {**geometry, "conv_mode": mode})


def _draw(dice: Dice) -> Arguments:
    drawn = draw_window(dice, 3, 4, 4, 4, 5)
    x = drawn["x"]
    divisors = [count for count in range(1, 8) if x[1] % count == 0]
    groups = dice.given.get("groups") or dice.pick([1, *divisors])
    filters = groups * dice.pick((1, 2, 3, 5, 7))
    dilation = dice.picks((1, 1, 1, 2), len(x) - 2)
    return drawn | {"groups": groups, "filters": filters, "dilation": dilation}


_SETTINGS = WINDOW_SETTINGS | {
    "filters": Setting(positive, "the forward pass's output channels", required=True),
    "dilation": Setting(per_axis, "one, or one for each spatial dim; default 1"),
    "groups": Setting(positive, "default 1"),
    "mode": Setting(
        one_of(("CROSS_CORRELATION", "CONVOLUTION")),
        "cross_correlation (default), or convolution, which flips the filter",
    ),
}
_ALIASES = {
    "ConvolutionFwd": ("conv", "convolution", "conv_fwd"),
    "ConvolutionBwd": ("conv_bwd", "dgrad"),
    "ConvolutionWrw": ("conv_wrw", "wgrad"),
}
FORMS = [
    Form(
        op,
        partial(convolution, op),
        _SETTINGS,
        "x=2x3x7x5 filters=4 window=3x2 stride=1,2",
        _draw,
        {alias: {} for alias in aliases},
    )
    for op, aliases in _ALIASES.items()
]
