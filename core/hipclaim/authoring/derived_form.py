"""The form of an op that has none in `ops/`, from its ports and attributes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims, yes_or_no
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.errors import HipclaimError
from hipclaim.ops import Op
from hipclaim.schema import convert


def derived_form(op: Op) -> Form:
    """It takes its inputs' dims and its attributes, each by its own name."""
    fields = msgspec.structs.fields(op.Attributes)
    settings = {port: Setting(dims, "its sizes", port not in op.optional) for port in op.inputs}
    example = [f"{port}=3x5" for port, setting in settings.items() if setting.required]
    for field in fields:
        meaning = "an attribute" if field.required else f"default {field.default}"
        settings[field.name] = Setting(partial(_attribute, field.type), meaning, field.required)
        example += [f"{field.name}=VALUE"] * field.required
    return Form(op.name, partial(_problem, op), settings, " ".join(example), partial(_draw, op))


def _attribute(kind: Any, text: str) -> Any:
    """The first reading of the text that its type allows."""
    readers: list[Callable[[str], Any]] = [str, lambda text: text.split("x"), yes_or_no]
    for read in readers:
        try:
            return msgspec.convert(read(text), kind, strict=False)
        except (msgspec.ValidationError, HipclaimError):
            continue
    raise HipclaimError(f"{text!r} is no {getattr(kind, '__name__', kind)}")


def _problem(op: Op, /, **arguments: Any) -> Problem:
    inputs = {port: arguments.pop(port) for port in op.inputs if port in arguments}
    attrs = msgspec.structs.asdict(convert(arguments, op.Attributes))
    shapes = inputs | dict(op.output_dims(inputs, attrs))
    operands = {port: Operand(tuple(shape), op.types.get(port)) for port, shape in shapes.items()}
    words = [sizes(shape) for shape in inputs.values()]
    defaults = {field.name: field.default for field in msgspec.structs.fields(op.Attributes)}
    words += [name + _spelt(value) for name, value in attrs.items() if value != defaults[name]]
    return Problem.of_op(op.name, "_".join(words), operands, attrs)


def _spelt(value: Any) -> str:
    text = sizes(value) if isinstance(value, tuple | list) else str(value).lower()
    return text.replace("-", "m").replace(".", "p")


def _draw(op: Op, dice: Dice) -> Arguments:
    """One shape for all inputs if the op takes that; else shapes that may happen to agree."""
    first, *others = (port for port in op.inputs if port not in op.optional)
    shape = dice.dims(first, 1, 2, 2, 3, 4)
    alike = dict.fromkeys([first, *others], shape)
    try:
        _problem(op, **alike | dict(dice.given)).stored()
    except HipclaimError:
        pool, ranks = (*shape, dice.size()), (1, len(shape))
        return alike | {port: dice.picks(pool, dice.pick(ranks)) for port in others}
    return alike
