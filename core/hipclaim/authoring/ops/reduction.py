"""Reductions."""

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims, integers, one_of
from hipclaim.authoring.problem import Operand, Problem, Step, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.reduction import MODES
from hipclaim.util.errors import HipclaimError


def reduction(mode: str, x: Dims, axes: Dims) -> Problem:
    """Its operands are x and y."""
    if not set(axes) <= set(range(len(x))):
        raise HipclaimError(f"axes {list(axes)} are not all dims of {list(x)}")
    y = tuple(1 if axis in axes else size for axis, size in enumerate(x))
    operands = {"x": Operand(x), "y": Operand(y, holds_sums=mode in ("add", "norm1"))}
    step = Step("Reduction", {"in": "x", "out": "y"}, {"mode": mode, "is_deterministic": False})
    return Problem(f"{mode}_{sizes(x)}_to_{sizes(y)}", (step,), operands)


def _draw(dice: Dice) -> Arguments:
    x = dice.dims("x", 1, 2, 3, 4)
    axes = tuple(axis for axis in range(len(x)) if dice.flip())
    return {"mode": dice.pick(MODES), "x": x, "axes": axes}


_SETTINGS = {
    "mode": Setting(one_of(MODES), ", ".join(MODES), required=True),
    "x": Setting(dims, "the input's sizes", required=True),
    "axes": Setting(integers, "the dims to reduce, from 0: 1, or 0x2 for two", required=True),
}
_ALIASES: dict[str, Arguments] = {"reduce": {}, "sum": {"mode": "add"}, "mean": {"mode": "avg"}}
FORMS = [
    Form("Reduction", reduction, _SETTINGS, "mode=add,max x=3x5x7 axes=2,0x2", _draw, _ALIASES)
]
