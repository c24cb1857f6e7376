"""`x.strides=60,1,15,3` and `x.alignment=2`: one tensor's place in memory, as reports give it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from hipclaim.authoring.form import integer, positive
from hipclaim.authoring.problem import Problem
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean, likely_choice

_LITERAL = re.compile(r"(\w+)\.(\w+)=(.*)", re.DOTALL)
_BRACKETED = re.compile(r"\((.*)\)|\[(.*)\]|\{(.*)\}", re.DOTALL)
_MORE_NUMBERS = re.compile(r"[-0-9,\s()\[\]{}]+")


@dataclass(frozen=True)
class Literals:
    strides: dict[str, Dims] = field(default_factory=dict)
    alignments: dict[str, int] = field(default_factory=dict)

    def applied(self, problem: Problem) -> Problem:
        tensors = [
            name
            for name, operand in problem.operands.items()
            if operand.value is None and not operand.runtime_scalar
        ]
        for name in (*self.strides, *self.alignments):
            if name not in tensors:
                raise HipclaimError(
                    f"it has no tensor {name!r}{did_you_mean(name, tensors)}; "
                    f"there are {', '.join(tensors)}"
                )
        return problem.with_strides(**self.strides).with_alignments(**self.alignments)


def split_literals(words: Sequence[str]) -> tuple[list[str], Literals]:
    """The op's own settings, and what the other words say."""
    settings, literals, seen = [], Literals(), set()
    for word in _rejoined(words):
        if not (match := _LITERAL.fullmatch(word)):
            settings.append(word)
            continue
        name, what, text = match.groups()
        try:
            if what not in ("strides", "alignment"):
                raise HipclaimError(f"is unknown{likely_choice(what, ('strides', 'alignment'))}")
            if (name, what) in seen:
                raise HipclaimError("is given twice; run `add` once for each, and quote any braces")
            seen.add((name, what))
            if what == "strides":
                literals.strides[name] = _strides(text.strip())
            else:
                literals.alignments[name] = _alignment(text.strip())
        except HipclaimError as error:
            raise HipclaimError(f"{name}.{what}: {error}") from None
    return settings, literals


def _rejoined(words: Sequence[str]) -> list[str]:
    """A shell parts a pasted `x.strides=[60, 1, 15, 3]` at its spaces."""
    whole: list[str] = []
    for word in words:
        if whole and ".strides=" in whole[-1] and _MORE_NUMBERS.fullmatch(word):
            whole[-1] += f" {word}"
        else:
            whole.append(word)
    return whole


def _strides(text: str) -> Dims:
    """Here a comma parts one tensor's strides, and not alternatives."""
    inner = (
        next(filter(None, match.groups()), "") if (match := _BRACKETED.fullmatch(text)) else text
    )
    numbers = inner.strip().removesuffix(",").strip()
    if not re.fullmatch(r"-?[0-9]+((\s*,\s*|\s+)-?[0-9]+)*|[0-9]+(x[0-9]+)+", numbers):
        raise HipclaimError(f"{text!r} is not one list of whole numbers, such as 60,1,15,3")
    return tuple(map(integer, re.findall(r"-?[0-9]+", numbers)))


def _alignment(text: str) -> int:
    if (value := positive(text)) & (value - 1) or value > 4096:
        raise HipclaimError(f"{value} is no power of two up to 4096")
    return value
