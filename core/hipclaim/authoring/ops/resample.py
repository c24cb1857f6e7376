"""Pooling."""

from dataclasses import replace
from typing import Any

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, one_of
from hipclaim.authoring.ops._window import (
    WINDOW_SETTINGS,
    Spatial,
    draw_window,
    window_attrs,
    window_words,
)
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.resample import pooled_dims

# By the word that an id has for each: `resample_mode`.
MODES = {
    "max": "maxpool",
    "avgexcl": "avgpool_exclude_padding",
    "avgincl": "avgpool_include_padding",
}
_PADDING_WORDS = {"neg_inf_pad": "neginf", "padding_not_set": "padunset"}


def pooling(
    mode: str,
    x: Dims,
    window: Spatial,
    *,
    stride: Spatial = 1,
    pad: Spatial = 0,
    post: Spatial | None = None,
    padding_mode: str = "zero_pad",
    index: str | None = None,
) -> Problem:
    """`index` is the type of a maximum's index. An average gets the flag, but no tensor."""
    geometry = window_attrs(x, pad, post, stride=stride, window=window)
    words = [mode, sizes(x), f"w{sizes(geometry['window'])}", *window_words(geometry)]
    if padding_mode in _PADDING_WORDS:
        words.append(_PADDING_WORDS[padding_mode])
    y = pooled_dims(x, geometry)
    operands = {"x": Operand(x), "y": Operand(y)}
    if index and mode == "max":
        operands["index"] = Operand(y, dtype=index)
        words.append(f"{index}index")
    elif index:
        words.append("indexflag")
    attrs = {
        **geometry,
        "resample_mode": MODES[mode],
        "padding_mode": padding_mode,
        "generate_index": index is not None,
    }
    return Problem.of_op("ResampleFwd", "_".join(words), operands, attrs)


def pooling_gradient(forward: Problem) -> Problem:
    """The backward pass of what `pooling` gave. A maximum's index is int32 unless it has one."""
    [step] = forward.steps
    operands = {"dy": forward.operands["y"], "dx": forward.operands["x"]}
    if step.attrs["resample_mode"] == "maxpool":
        index = forward.operands.get("index", replace(operands["dy"], dtype="int32"))
        operands["index"] = replace(index, is_index=True)
    attrs = {name: value for name, value in step.attrs.items() if name != "generate_index"}
    return Problem.of_op("ResampleBwd", forward.label, operands, attrs)


def _backward(**arguments: Any) -> Problem:
    return pooling_gradient(pooling(**arguments))


def _draw(dice: Dice) -> Arguments:
    return draw_window(dice, 4, 4, 4, 5) | {"mode": dice.pick(list(MODES))}


_SETTINGS = {
    "mode": Setting(one_of(MODES), "max; avgexcl or avgincl, which counts padding", required=True),
    **WINDOW_SETTINGS,
    "padding_mode": Setting(
        one_of(("zero_pad", *_PADDING_WORDS)),
        "zero_pad (default), or neg_inf_pad, with which a maximum skips padding",
    ),
    "index": Setting(one_of(("int8", "int32")), "int8 or int32: the type of a maximum's index"),
}
_EXAMPLE = "mode=max,avgexcl x=2x3x7x5 window=3x2 stride=2"
_ALIASES: dict[str, Arguments] = {
    "pool": {},
    "maxpool": {"mode": "max"},
    "avgpool": {"mode": "avgexcl"},
}
FORMS = [
    Form("ResampleFwd", pooling, _SETTINGS, _EXAMPLE, _draw, _ALIASES),
    Form(
        "ResampleBwd",
        _backward,
        _SETTINGS,
        _EXAMPLE,
        _draw,
        {f"{alias}_bwd": implied for alias, implied in _ALIASES.items()},
    ),
]
