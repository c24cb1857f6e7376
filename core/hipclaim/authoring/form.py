"""What `add --op` takes for an op. Each module in `ops/` lists its own in `FORMS`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite, prod
from random import Random
from typing import Any, TypeVar

from hipclaim.authoring.problem import Problem
from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import likely_choice

T = TypeVar("T")
Arguments = dict[str, Any]

# Ones, primes, and the neighbours of the usual widths of a vector, a wavefront and a block.
_SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 7, 7, 9, 11, 13, 15, 17, 31, 33, 63, 65, 127, 129, 257)
_MOST_ELEMENTS = 2500


class Dice:
    """Draws that are the same everywhere: Python promises that of `random()` alone."""

    def __init__(self, seed: str, given: Mapping[str, Any]) -> None:
        self._random = Random(seed).random
        self.given = given

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._random() * len(choices))]

    def flip(self) -> bool:
        return self.pick((False, True))

    def picks(self, choices: Sequence[int], count: int) -> Dims:
        return tuple(self.pick(choices) for _ in range(count))

    def size(self) -> int:
        return self.pick(_SIZES)

    def dims(self, name: str, *ranks: int) -> Dims:
        """Those given under this name, else small and awkward ones of one of these ranks."""
        if name in self.given:
            return tuple(self.given[name])
        rank = self.pick(ranks)
        while not 1 < prod(dims := self.picks(_SIZES, rank)) <= _MOST_ELEMENTS:
            pass
        return dims


@dataclass(frozen=True)
class Setting:
    read: Callable[[str], Any]  # Raises `HipclaimError`.
    meaning: str
    required: bool = False


@dataclass(frozen=True)
class Form:
    op: str
    build: Callable[..., Problem]  # Takes the settings by name.
    settings: Mapping[str, Setting]
    example: str
    draw: Callable[[Dice], Arguments]  # An invalid draw is drawn again.
    # Other names for the op, each with the settings that it implies.
    aliases: Mapping[str, Arguments] = field(default_factory=dict)


def integer(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise HipclaimError(f"{text!r} is no whole number")
    return int(text)


def positive(text: str) -> int:
    if (value := integer(text)) < 1:
        raise HipclaimError(f"must be 1 or more, not {value}")
    return value


def number(text: str) -> float:
    try:
        if isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise HipclaimError(f"{text!r} is no finite number")


def integers(text: str) -> Dims:
    if not re.fullmatch(r"-?[0-9]+(x-?[0-9]+)*", text, re.IGNORECASE):
        raise HipclaimError(f"{text!r} is not whole numbers joined by x, as in 2x3")
    return tuple(map(integer, text.lower().split("x")))


def dims(text: str) -> Dims:
    if min(values := integers(text)) < 1:
        raise HipclaimError(f"sizes must be 1 or more, not {text}")
    return values


def per_axis(text: str) -> int | Dims:
    values = integers(text)
    return values[0] if len(values) == 1 else values


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise HipclaimError(f"{text!r} is unknown{likely_choice(text, choices)}")

    return read


def yes_or_no(text: str) -> bool:
    return one_of(("yes", "no", "true", "false", "1", "0"))(text) in ("yes", "true", "1")


def data_type(text: str) -> str:
    name = text.lower()
    return name if name in DATA_TYPES else ALIASES[one_of(ALIASES)(text)]
