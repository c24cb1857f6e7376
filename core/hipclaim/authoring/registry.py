"""Finding an op's form: in `ops/`, or else derived from its ports and attributes."""

import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from textwrap import fill
from typing import Any

import msgspec

from hipclaim.authoring import ops as builders
from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims, yes_or_no
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.graph.node import Dims, Op
from hipclaim.ops.registry import built_in_ops, known_ops
from hipclaim.ops.user.op import UserOp
from hipclaim.util.errors import HipclaimError
from hipclaim.util.schema import convert
from hipclaim.util.spelling import did_you_mean


def all_forms() -> list[Form]:
    modules = pkgutil.iter_modules(builders.__path__)
    built = {
        form.op: form
        for module in modules
        for form in getattr(import_module(f"{builders.__name__}.{module.name}"), "FORMS", ())
    }
    stock = built_in_ops()  # A user's op may have the name of one.
    return [
        built[op.name] if op.name in built and op in stock else derived_form(op)
        for op in known_ops().values()
    ]


def form_named(name: str) -> tuple[Form, Arguments]:
    """With the settings that the name implies. An op's own name goes before any alias."""
    forms = all_forms()
    named = {alias: (form, implied) for form in forms for alias, implied in form.aliases.items()}
    named |= {form.op: (form, {}) for form in forms}
    if found := {_plain(key): value for key, value in named.items()}.get(_plain(name)):
        return found
    listed = ", ".join(sorted(form.op for form in forms))
    raise HipclaimError(
        f"no op {name!r}{did_you_mean(name, named)}. There are {listed}; --ops FILE adds your own"
    )


def usage(form: Form) -> Iterator[str]:
    yield f"{form.op} takes NAME=VALUE. Sizes are joined by x, and alternatives by commas."
    width = max(map(len, form.settings), default=0) + 4
    for name, setting in sorted(form.settings.items(), key=lambda item: not item[1].required):
        meaning = f"(required) {setting.meaning}" if setting.required else setting.meaning
        yield fill(
            meaning, 100, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width
        )
    yield "TENSOR.strides=60,1,15,3 and TENSOR.alignment=BYTES place one input or output in memory."
    yield "For example:"
    yield f"  hipclaim add --op {form.op} {form.example} --dtype fp32,fp16"
    yield f"  hipclaim add --op {form.op} --random 10"


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]|attributes", "", name.lower())


def derived_form(op: Op) -> Form:
    """It takes its inputs' dims and its attributes, each by its own name."""
    fields = msgspec.structs.fields(op.Attributes)
    settings = {port: Setting(dims, "its sizes", port not in op.optional) for port in op.inputs}
    example = [f"{port}=3x5" for port, setting in settings.items() if setting.required]
    for port in _optional_outputs(op):
        settings[port] = Setting(yes_or_no, "yes for this output too")
    for field in fields:
        meaning = "an attribute" if field.required else f"default {field.default}"
        settings[field.name] = Setting(partial(_attribute, field.type), meaning, field.required)
        example += [f"{field.name}=VALUE"] * field.required
    return Form(op.name, partial(problem_of, op), settings, " ".join(example), partial(_draw, op))


def _optional_outputs(op: Op) -> list[str]:
    """Those that a case chooses, and that do not just come with an input."""
    implied = op.definition.only_with if isinstance(op, UserOp) else {}
    return [port for port in op.outputs if port in op.optional and port not in implied]


def _attribute(kind: Any, text: str) -> Any:
    """The first reading of the text that its type allows."""
    readers: list[Callable[[str], Any]] = [str, lambda text: text.split("x"), yes_or_no]
    for read in readers:
        try:
            return msgspec.convert(read(text), kind, strict=False)
        except (msgspec.ValidationError, HipclaimError):
            continue
    raise HipclaimError(f"{text!r} is no {getattr(kind, '__name__', kind)}")


def problem_of(op: Op, /, **arguments: Any) -> Problem:
    """From the inputs' dims and the attributes, each by its own name."""
    inputs = {port: arguments.pop(port) for port in op.inputs if port in arguments}
    left_out = [port for port in _optional_outputs(op) if not arguments.pop(port, False)]
    attrs = msgspec.structs.asdict(convert(arguments, op.Attributes))
    shapes = inputs | dict(op.output_dims(inputs, attrs))
    operands = {port: Operand(tuple(shape), op.types.get(port)) for port, shape in shapes.items()}
    if isinstance(op, UserOp):
        for port in (port for port in shapes if port not in inputs):
            type_from = partial(_output_type, op, inputs, attrs, port)
            operands[port] = Operand(shapes[port], type_from=type_from)
        # A domain, and no recipe for the type, says what such an input holds.
        operands |= {
            p: replace(operands[p], is_index=True) for p in op.definition.domains if p in inputs
        }
    operands = {port: operand for port, operand in operands.items() if port not in left_out}
    words = [sizes(shape) for shape in inputs.values()]
    words += [port for port in _optional_outputs(op) if port not in left_out]
    defaults = {field.name: field.default for field in msgspec.structs.fields(op.Attributes)}
    words += [name + _spelt(value) for name, value in attrs.items() if value != defaults[name]]
    return Problem.of_op(op.name, "_".join(words), operands, attrs)


def _output_type(
    op: UserOp,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    port: str,
    dtypes: Mapping[str, str],
) -> str:
    return op.output_types(inputs, attrs, {name: dtypes[name] for name in inputs})[port]


def _spelt(value: Any) -> str:
    text = sizes(value) if isinstance(value, tuple | list) else str(value).lower()
    return text.replace("-", "m").replace(".", "p")


def _draw(op: Op, dice: Dice) -> Arguments:
    """One shape for all inputs if the op takes that; else shapes that may happen to agree."""
    first, *others = (port for port in op.inputs if port not in op.optional)
    shape = dice.dims(first, 1, 2, 2, 3, 4)
    alike: Arguments = dict.fromkeys([first, *others], shape)
    alike |= {port: dice.flip() for port in _optional_outputs(op)}
    try:
        problem_of(op, **alike | dict(dice.given)).stored()
    except HipclaimError:
        pool, ranks = (*shape, dice.size()), (1, len(shape))
        return alike | {port: dice.picks(pool, dice.pick(ranks)) for port in others}
    return alike
