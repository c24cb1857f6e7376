"""Functions applied element by element."""

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims, integer, number, one_of
from hipclaim.authoring.ops.composing import broadcast
from hipclaim.authoring.problem import Operand, Passing, Problem, in_id, scalar, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.pointwise import ARITY
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean

# Each parameter, as a case's id spells it.
_WORDS = {
    "relu_lower_clip": "lo",
    "relu_upper_clip": "hi",
    "relu_lower_clip_slope": "slope",
    "elu_alpha": "alpha",
    "swish_beta": "beta",
    "softplus_beta": "beta",
    "axis": "axis",
}


def pointwise(operation: str, *inputs: Dims, **parameters: float) -> Problem:
    """The output has the dims to which the inputs broadcast. Truth values are boolean."""
    for name in parameters.keys() - _WORDS.keys():
        raise HipclaimError(f"Pointwise has no parameter {name!r}{did_you_mean(name, [*_WORDS])}")
    is_logical = operation.startswith("logical_")
    operands = {
        f"in_{position}": Operand(dims, "boolean" if is_logical or position == 2 else None)
        for position, dims in enumerate(inputs)
    }
    out_type = "boolean" if is_logical or operation.startswith("cmp_") else None
    operands["out_0"] = Operand(broadcast(inputs), out_type)
    words = [_WORDS[name] + spelled(value) for name, value in parameters.items()]
    label = "_".join([operation, *words, *map(sizes, inputs)])
    return Problem.of_op("Pointwise", label, operands, {"operation": operation, **parameters})


def with_scalar(operation: str, dims: Dims, value: float, how: Passing = "baked") -> Problem:
    """A binary mode whose in_1 is one number."""
    problem = pointwise(operation, dims, (1,))
    return problem.with_operands(f"{how}{spelled(value)}", in_1=scalar(value, how))


def spelled(value: float) -> str:
    return in_id(f"{value:g}")


def _of_inputs(
    operation: str, x: Dims, x2: Dims | None = None, x3: Dims | None = None, **parameters: float
) -> Problem:
    count = ARITY[operation]
    inputs = (x, x2, x3)
    if any(inputs[count:]):
        raise HipclaimError(f"{operation} takes only {' and '.join(('x', 'x2')[:count])}")
    return pointwise(operation, *(own or x for own in inputs[:count]), **parameters)


def _draw(dice: Dice) -> Arguments:
    operation = dice.given.get("operation") or dice.pick(sorted(ARITY))
    x = dice.dims("x", 1, 2, 3, 4)
    drawn: Arguments = {"operation": operation, "x": x}
    if ARITY[operation] > 1 and dice.flip():
        drawn["x2"] = tuple(dice.pick((size, 1)) for size in x)
    if operation == "gen_index":
        drawn["axis"] = dice.pick(range(len(x)))
    return drawn


_SETTINGS = {
    "operation": Setting(one_of(ARITY), ", ".join(sorted(ARITY)), required=True),
    "x": Setting(dims, "the first input's sizes", required=True),
    "x2": Setting(dims, "the second input's, if it is to broadcast"),
    "x3": Setting(dims, "those of binary_select's condition, likewise"),
    **{name: Setting(number, f"for {name.partition('_')[0]}") for name in _WORDS},
    "axis": Setting(integer, "for gen_index"),
}
_ALIASES = {
    alias: {"operation": operation}
    for operation in ARITY
    for alias in (operation, operation.removesuffix("_fwd").removesuffix("_op"))
}
FORMS = [
    Form(
        "Pointwise",
        _of_inputs,
        _SETTINGS,
        "operation=add,mul x=2x3x5 x2=2x3x5,3x1",
        _draw,
        _ALIASES,
    )
]
