"""What the norms' problems share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hipclaim.authoring.form import (
    Arguments,
    Dice,
    Setting,
    data_type,
    dims,
    number,
    positive,
    yes_or_no,
)
from hipclaim.authoring.problem import Operand, Problem, in_id, scalar, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops._norm import LIKE_X, PARAMETERS

EPSILON = scalar(1e-5)
MOMENTUM = scalar(0.1)


def norm(
    op: str,
    words: Sequence[str],
    ports: Sequence[str],
    shapes: tuple[Dims, Operand, Operand],
    attrs: Mapping[str, Any],
    **scalars: Operand,
) -> Problem:
    """`shapes` are x's dims, a parameter and a statistic. Each operand is named for its port."""
    x, parameter, statistic = shapes
    operands = {
        port: Operand(x) if port in LIKE_X else parameter if port in PARAMETERS else statistic
        for port in ports
    } | scalars
    scalar_words = [word for item in scalars.items() for word in _scalar_words(*item)]
    return Problem.of_op(op, "_".join([*words, *scalar_words]), operands, attrs)


def trailing_shapes(x: Dims, count: int, parameters: str | None) -> tuple[Dims, Operand, Operand]:
    leading = len(x) - count
    parameter = Operand((1,) * leading + x[leading:], parameters)
    return x, parameter, Operand(x[:leading] + (1,) * count, "float")


def trailing_words(name: str, x: Dims, count: int, parameters: str | None) -> list[str]:
    words = [name, sizes(x), f"last{count}"]
    return [*words, f"{parameters}scale"] if parameters else words


def _scalar_words(name: str, operand: Operand) -> Iterator[str]:
    if operand == {"epsilon": EPSILON, "momentum": MOMENTUM}[name]:
        return
    value = operand.recipe["value"] if operand.recipe else operand.value
    yield in_id(f"{name[:3]}{value:g}")
    if operand.value is None:
        yield "runtime" if operand.runtime_scalar else "tensor"
    if operand.dtype != "float":
        yield str(operand.dtype)


SAVED_SETTING = {"saved": Setting(yes_or_no, "with saved statistics: yes (default) or no")}
EPSILON_SETTING = {"epsilon": Setting(lambda text: scalar(number(text)), "default 1e-5")}
TRAILING_SETTINGS = {
    "x": Setting(dims, "the input's sizes", required=True),
    "count": Setting(positive, "how many of the last dims are normalised; default 1"),
    "parameters": Setting(data_type, "the type of scale and bias, if it is not x's"),
}


def draw_trailing(dice: Dice) -> Arguments:
    x = dice.dims("x", 2, 3, 4)
    return {"x": x, "count": dice.pick((1, *range(1, len(x))))}
