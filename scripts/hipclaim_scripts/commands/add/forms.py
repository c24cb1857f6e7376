"""Finding what an op takes, by a name as someone might type it."""

import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from textwrap import fill

from hipclaim.authoring import ops as builders
from hipclaim.authoring.derived_form import derived_form
from hipclaim.authoring.form import Arguments, Form
from hipclaim.errors import HipclaimError
from hipclaim.ops import known_ops
from hipclaim.spelling import did_you_mean


def all_forms() -> list[Form]:
    modules = pkgutil.iter_modules(builders.__path__)
    built = {
        form.op: form
        for module in modules
        for form in getattr(import_module(f"{builders.__name__}.{module.name}"), "FORMS", ())
    }
    return [built.get(op.name) or derived_form(op) for op in known_ops().values()]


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
    yield "For example:"
    yield f"  hipclaim add --op {form.op} {form.example} --dtype fp32,fp16"
    yield f"  hipclaim add --op {form.op} --random 10"


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]|attributes", "", name.lower())
