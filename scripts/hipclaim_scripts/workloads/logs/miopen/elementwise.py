"""`MIOpenDriver tensorop`, `prelu`, `rope` and `glu`, after their drivers in MIOpen's driver/."""

from collections.abc import Iterator, Sequence
from math import prod

from hipclaim.authoring.form import dims, positive
from hipclaim.authoring.ops.composing import Composer, Term, scaled
from hipclaim.authoring.problem import Operand, sizes
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, without_effect
from hipclaim_scripts.workloads.logs.miopen.graphs import blend, label, positions
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    FORWARD,
    LOGGED_TYPES,
    PASSES,
    RUNNING,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
    packed_if,
)
from hipclaim_scripts.workloads.logs.tool import Made

_SHARED = {**COMMON, **RUNNING, **FORWARD, **without_effect(mt="u")}
_OPERATIONS = dict(zip("012345", ("set", "scale", "add", "mul", "min_op", "max_op"), strict=True))
_TENSOROP = _SHARED | {
    **input_sizes(batch=64),
    "alpha1": Flag("A", "1"),
    "alpha2": Flag("B", "1"),
    "beta": Flag("G", "0"),
    "tensor_op": Flag("o", "0"),
    "tensor_val": Flag("v", "1"),
}
_PRELU = _SHARED | {
    "input": Flag("D", "256x4x1x1x8723"),
    "NumParameters": Flag("P", "1", aliases=("weight",)),  # As the logger names it.
}
_ROPE = _SHARED | {"input": Flag("X", "100x3x32x32")}
_GLU = _SHARED | {"dim_lengths": Flag("D", "256x512"), "dim_to_split": Flag("R", "0")}


def _tensorop(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = DriverFlags(words, _TENSOROP)
    flags.require_forward()
    operation, operand = flags.choice("tensor_op", _OPERATIONS), Operand(flags.input_dims(axes=2))
    composer = Composer()
    a, b = composer.given("a", operand), composer.given("b", operand)
    if operation in ("set", "scale"):
        flags.require_whole(is_logged, "tensor_val")
        numbers = {"value": (value := flags.number("tensor_val"))}
        composer.keep(value if operation == "set" else a * value, "out", operand)
    elif is_logged:
        raise HipclaimError(
            "MIOpen's logger leaves out the second tensor's sizes, which often differ"
        )
    else:
        names = {"a": "alpha1", "b": "alpha2", "beta": "beta"}
        numbers = {word: flags.number(name) for word, name in names.items()}
        result = scaled(a, numbers["a"]).apply(operation, scaled(b, numbers["b"]))
        composer.keep(blend(result, 1, numbers["beta"]), "out", operand)
    problem = composer.problem(label(operation, sizes(operand.dims), **numbers))
    yield packed_if(is_logged, problem.stored(TYPES[suffix]))


def _prelu(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = DriverFlags(words, _PRELU)
    flags.require_whole(is_logged, "forw")
    if not flags.choice("forw", PASSES)[1]:
        raise flags.refusal("forw", "MIOpen has only PReLU's backward pass, -F 2")
    # The logger prints {2,3,4} for 2x3x4.
    shape = flags.read("input", lambda text: dims(text.strip("{}").replace(",", "x")))
    count = flags.read("NumParameters", lambda text: positive(text.strip("{}")))
    if count not in (1, *shape[1:2]):
        raise flags.refusal("NumParameters", "must be 1, or the number of channels")
    each = Operand(tuple(count if axis == 1 else 1 for axis in range(len(shape))))
    composer = Composer()
    x, dy = composer.given("x", Operand(shape)), composer.given("dy", Operand(shape))
    is_positive = x > 0
    composer.keep(is_positive.choose(dy, dy * composer.given("w", each)), "dx", Operand(shape))
    axes = tuple(axis for axis, size in enumerate(each.dims) if size == 1)
    composer.keep(is_positive.choose(0, x * dy).reduced("add", axes), "dw", each)
    problem = composer.problem(label("prelubwd", sizes(shape), w=count))
    yield packed_if(is_logged, problem.stored(LOGGED_TYPES[suffix]))


def _rope(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    """The op `Rope` pairs halves and takes angles. MIOpen pairs neighbours and takes tables."""
    flags = DriverFlags(words, _ROPE)
    flags.require_whole(is_logged, "forw")
    if len(shape := flags.tensor("input")) != 4 or shape[-1] % 2:
        raise flags.refusal("input", "needs 4 sizes, of which the last is even")
    pairs = (*shape[:-1], shape[-1] // 2, 2)
    for is_forward, runs in zip((True, False), flags.choice("forw", PASSES), strict=True):
        if runs:
            composer = Composer()
            x = composer.given("x" if is_forward else "dy", Operand(pairs))
            cos, sin = (composer.given(name, Operand((1, *pairs[1:]))) for name in ("cos", "sin"))
            is_first, first, second = _halves(x if is_forward else x * sin, axis=4)
            turned = (
                is_first.choose(-second, first) * sin
                if is_forward
                else is_first.choose(second, -first)
            )
            composer.keep(x * cos + turned, "y" if is_forward else "dx", Operand(pairs))
            problem = composer.problem(label("rope" if is_forward else "ropebwd", sizes(shape)))
            yield packed_if(is_logged, problem.stored(LOGGED_TYPES[suffix]))


def _glu(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = DriverFlags(words, _GLU)
    shape = flags.tensor("dim_lengths")
    if shape[axis := flags.axis("dim_to_split", shape)] % 2:
        raise flags.refusal("dim_to_split", "that dim's size must be even")
    halves = (prod(shape[:axis]), 2, prod(shape[axis:]) // 2)
    for is_forward in flags.choice("forw", {"0": (True, False), "1": (True,)}):
        composer = Composer()
        is_first, value, gate = _halves(composer.given("x", Operand(halves)), axis=1)
        if is_forward:
            composer.keep(value * gate.apply("sigmoid_fwd"), "y", Operand(value.dims))
        else:
            dy = composer.given("dy", Operand(value.dims))
            of_value, of_gate = (
                dy * gate.apply("sigmoid_fwd"),
                (dy * value).apply("sigmoid_bwd", gate),
            )
            composer.keep(is_first.choose(of_value, of_gate), "dx", Operand(halves))
        problem = composer.problem(label("glu" if is_forward else "glubwd", sizes(shape), dim=axis))
        yield problem.stored(TYPES[suffix])


def _halves(x: Term, axis: int) -> tuple[Term, Term, Term]:
    """Where the first of the two along this axis is, and each alone. A graph has no slices."""
    is_first = positions(x, axis) < 1
    first, second = is_first.choose(x, 0), is_first.choose(0, x)
    return is_first, first.reduced("add", (axis,)), second.reduced("add", (axis,))


DRIVERS = {
    "tensorop": Driver(_TENSOROP, tuple(TYPES), _tensorop),
    "prelu": Driver(_PRELU, tuple(LOGGED_TYPES), _prelu),
    "rope": Driver(_ROPE, tuple(LOGGED_TYPES), _rope),
    "glu": Driver(_GLU, tuple(TYPES), _glu),
}
