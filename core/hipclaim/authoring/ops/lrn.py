"""Local response normalisation."""

from functools import partial

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims, number, one_of, positive
from hipclaim.authoring.problem import Operand, Problem, exactly, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.registry import op_named

DIRECTIONS = ("LrnFwd", "LrnBwd")
# By the word that an id has for each: `lrn_mode`.
MODES = {"across": "across_channels", "within": "within_channel"}


def lrn(
    op: str,
    mode: str,
    x: Dims,
    window: int = 5,
    *,
    alpha: float = 0.001,
    beta: float = 0.75,
    k: float = 1.0,
) -> Problem:
    """The defaults are MIOpenDriver's."""
    constants = {"alpha": float(alpha), "beta": float(beta), "k": float(k)}
    words = [f"{name[0]}{exactly(value)}" for name, value in constants.items()]
    ports = (*op_named(op).inputs, *op_named(op).outputs)
    attrs = {"lrn_mode": MODES[mode], "window_size": window, **constants}
    label = "_".join([mode, sizes(x), f"w{window}", *words])
    return Problem.of_op(op, label, dict.fromkeys(ports, Operand(x)), attrs)


def _draw(dice: Dice) -> Arguments:
    # An alpha large enough for a wrong window to show.
    return {
        "mode": dice.pick(list(MODES)),
        "x": dice.dims("x", 4),
        "window": dice.pick(range(1, 8)),
        "alpha": dice.pick((0.5, 1.0, 2.0)),
    }


_SETTINGS = {
    "mode": Setting(one_of(MODES), "across channels, or within one", required=True),
    "x": Setting(dims, "N, C, H and W", required=True),
    "window": Setting(positive, "default 5"),
    "alpha": Setting(number, "default 0.001"),
    "beta": Setting(number, "default 0.75"),
    "k": Setting(number, "default 1"),
}
_EXAMPLE = "mode=across,within x=2x7x5x6 window=3,4 alpha=1"
FORMS = [
    Form("LrnFwd", partial(lrn, "LrnFwd"), _SETTINGS, _EXAMPLE, _draw, {"lrn": {}}),
    Form("LrnBwd", partial(lrn, "LrnBwd"), _SETTINGS, _EXAMPLE, _draw),
]
