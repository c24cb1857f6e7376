"""`--op`: the cross product of an op's settings and of the ways to store its tensors."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, product
from math import prod
from typing import Any

from hipclaim.authoring.form import Arguments, Dice, Form, data_type, one_of
from hipclaim.authoring.problem import Draft, Problem, sizes
from hipclaim.authoring.registry import form_named, usage
from hipclaim.authoring.storage import ELEMENT_ALIGNED, LAYOUTS, STRIDE_PATTERNS
from hipclaim.authoring.variants import variants
from hipclaim.util.errors import HipclaimError
from hipclaim.util.limits import MAX_ADDED_PROBLEMS
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.commands.add.literals import Literals, split_literals
from hipclaim_scripts.workloads.wanted import Unconverted, Wanted

_TRIES = 300  # For each random problem.
_USUAL_VARIANTS = 40
_MIXED = "mixed"
_LAYOUT_ALIASES = dict.fromkeys(("ncw", "nchw", "ncdhw", "bhsd"), "channels_first") | dict.fromkeys(
    ("nwc", "nhwc", "ndhwc"), "channels_last"
)
_OTHER_LIBRARIES_NAMES = {
    "kernel": "window",
    "kernel_size": "window",
    "padding": "pad",
    "out_channels": "filters",
    "shape": "x",
    "input": "x",
}
_STRIDES = (*STRIDE_PATTERNS, _MIXED, ELEMENT_ALIGNED, "far23", "far24", "far31", "far32")


@dataclass(frozen=True)
class Storages:
    dtypes: Sequence[str]
    layouts: Sequence[str]
    strides: Sequence[str]
    literals: Literals = field(default_factory=Literals)

    @classmethod
    def read(
        cls, dtypes: Sequence[str], layouts: Sequence[str], strides: Sequence[str]
    ) -> "Storages":
        """From the values of the three flags."""
        return cls(
            _alternatives("--dtype", ",".join(dtypes) or "fp32", data_type),
            _alternatives("--layout", ",".join(layouts) or "channels_first", _layout),
            _alternatives("--strides", ",".join(strides) or "packed", _stride_kind),
        )

    def each(self) -> list[tuple[str, str, str]]:
        return list(product(self.dtypes, self.layouts, self.strides))


def from_op(
    name: str,
    words: Sequence[str],
    storages: Storages,
    count: int | None,
    seed: int,
    *,
    with_variants: bool = False,
) -> Iterator[Wanted | Unconverted]:
    form, implied = form_named(name)
    try:
        words, literals = split_literals(words)
        choices = {key: [value] for key, value in implied.items()} | _choices(form, words)
        drawn = form.draw(Dice("", {key: choices[key][0] for key in choices})) if count else {}
        _check_complete(form, {*choices, *drawn})
    except HipclaimError as error:
        raise HipclaimError("\n".join([str(error), "", *usage(form)])) from None
    storages = replace(storages, literals=literals)
    total = prod(map(len, choices.values())) * len(storages.each()) * (count or 1)
    total *= _USUAL_VARIANTS if with_variants else 1
    if total > MAX_ADDED_PROBLEMS:
        limit = f"the limit is {MAX_ADDED_PROBLEMS:,} at a time"
        raise HipclaimError(f"that makes {total:,} cases; {limit}")
    for values in product(*choices.values()):
        given = dict(zip(choices, values, strict=True))
        if count:
            yield from _random(form, given, storages, count, seed)
        else:
            yield from _crossed(form, given, storages)
            yield from _variants(form, given, storages) if with_variants else ()


def _choices(form: Form, words: Sequence[str]) -> dict[str, list[Any]]:
    choices: dict[str, list[Any]] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            meant = "; put no space around =" if word in form.settings else ""
            raise HipclaimError(f"{word!r} is not NAME=VALUE{meant}")
        if name not in form.settings:
            if name == "strides":
                raise HipclaimError("strides needs a tensor's name, as in x.strides=60,1,15,3")
            known = [*form.settings, "--dtype", "--layout", "--strides"]
            meant = did_you_mean(_OTHER_LIBRARIES_NAMES.get(name, name), known)
            raise HipclaimError(f"{form.op} has no setting {name!r}{meant}")
        if name in choices:
            raise HipclaimError(f"{name} is given twice; join alternatives by commas")
        choices[name] = _alternatives(name, text, form.settings[name].read)
    return choices


def _check_complete(form: Form, given: set[str]) -> None:
    required = [name for name, setting in form.settings.items() if setting.required]
    if missing := [name for name in required if name not in given]:
        raise HipclaimError(f"{form.op} needs {', '.join(missing)}")


def _alternatives(name: str, text: str, read: Callable[[str], Any]) -> list[Any]:
    try:
        if not all(parts := [part.strip() for part in text.split(",")]):
            raise HipclaimError(f"{text!r} lacks a value; put no space after = or after a comma")
        return list(dict.fromkeys(map(read, parts)))
    except HipclaimError as error:
        raise HipclaimError(f"{name}: {error}") from None


def _layout(text: str) -> str:
    word = one_of([*LAYOUTS, _MIXED, *_LAYOUT_ALIASES])(text)
    return _LAYOUT_ALIASES.get(word, word)


def _stride_kind(text: str) -> str:
    if re.match(r"[(\[{]?[0-9]|.*=", text):
        raise HipclaimError(
            "takes patterns; give numbers as TENSOR.strides=60,1,15,3, with no flag"
        )
    return text if re.fullmatch(r"far(23|24|31|32)dim[0-7]", text) else one_of(_STRIDES)(text)


def _crossed(
    form: Form, arguments: Arguments, storages: Storages
) -> Iterator[Wanted | Unconverted]:
    spelt = (f"{k}={sizes(v) if isinstance(v, tuple) else v}" for k, v in arguments.items())
    origin = " ".join([form.op, *spelt])
    try:
        problem = storages.literals.applied(form.build(**arguments))
        _require_valid(problem, storages.dtypes[0])
    except HipclaimError as error:
        yield Unconverted(origin, str(error))
        return
    for storage in storages.each():
        try:
            yield from map(Wanted, _stored(problem, *storage))
        except HipclaimError as error:
            yield Unconverted(f"{origin} ({', '.join(storage)})", str(error))


def _variants(form: Form, given: Arguments, storages: Storages) -> Iterator[Wanted]:
    """Those that the op takes. Strides that were given in numbers fit only the given sizes."""
    asked = replace(storages, literals=Literals())
    for arguments, own in variants(form, given):
        stored = replace(asked, layouts=own[:1], strides=own[1:]) if own else asked
        yield from (each for each in _crossed(form, arguments, stored) if isinstance(each, Wanted))


def _require_valid(problem: Problem, dtype: str) -> None:
    try:
        problem.stored()
    except HipclaimError:
        problem.stored(dtype)  # A formula may run in only some types.


def _random(
    form: Form, given: Arguments, storages: Storages, count: int, seed: int
) -> Iterator[Wanted | Unconverted]:
    dice = Dice(f"{form.op} {seed}", given)
    seen: set[str] = set()
    for made in range(count):
        reason = "the settings that are given leave no more to draw"
        for _ in range(_TRIES):
            conversions = list(_crossed(form, form.draw(dice) | given, storages))
            ids = {each.draft.id for each in conversions if isinstance(each, Wanted)}
            if refusals := [each for each in conversions if isinstance(each, Unconverted)]:
                reason = reason if made else refusals[0].reason
            elif not ids <= seen:
                seen |= ids
                yield from conversions
                break
        else:
            yield Unconverted(f"{form.op}: {count - made} of {count} random problems", reason)
            return


def _stored(problem: Problem, dtype: str, layout: str, strides: str) -> list[Draft]:
    if dtype == "double":  # Else a kernel that works in fp32 would be right.
        problem = problem.computed_in("double")
    operands = problem.operands.items()
    names = [name for name, each in operands if prod(each.dims) > 1 and not each.strides]
    common, own = [dtype], dict.fromkeys(names, "")
    for word, turns in (
        (layout, ("channels_last", "channels_first")),
        (strides, ("padded", "packed", "spread")),
    ):
        if word == _MIXED:
            own = {name: f"{own[name]} {turn}" for name, turn in zip(names, cycle(turns))}
        elif not word.startswith("far"):
            common.append(word)
    words = " ".join(common)
    if not strides.startswith("far"):
        return [problem.stored(words, **own)]
    # A case for each tensor that is large enough, since each takes gigabytes of addresses.
    drafts, reasons = [], []
    for name in names:
        try:
            drafts.append(problem.stored(words, **own | {name: f"{own[name]} {strides}"}))
        except HipclaimError as error:
            reasons.append(str(error))
    if not drafts:
        raise HipclaimError(next(iter(reasons), f"{strides} needs more than one element"))
    return drafts
