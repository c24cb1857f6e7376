"""What an input may hold: a range for each element, or a structure for the whole tensor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf, prod
from numbers import Integral, Real
from typing import Any, Literal

from hipclaim.graph.node import Dims
from hipclaim.ops.user.calls import OpError, resolved

Range = tuple[float, float]
Count = int | Callable[..., int]
Kind = Literal["distinct", "slots", "offsets", "lengths", "labels", "probabilities", "drawn"]
GENERATOR = "rng"


@dataclass(frozen=True)
class Domain:
    """An input with structure. A number may be a function of the inputs' dims and attributes."""

    kind: Kind
    given: tuple[Any, ...]

    @classmethod
    def distinct(cls, below: Count) -> "Domain":
        """Indices from 0 up to `below`, which differ along the last axis."""
        return cls("distinct", (below,))

    @classmethod
    def slots(cls, below: Count, *, lowest: Count = -1) -> "Domain":
        """Indices from 0 up to `below`, which differ in the whole tensor; or for none, a negative
        number from `lowest`."""
        return cls("slots", (below, lowest))

    @classmethod
    def offsets(cls, total: Count) -> "Domain":
        """Sorted along the last axis, from 0 to `total`. Neighbours may be equal."""
        return cls("offsets", (total,))

    @classmethod
    def lengths(cls, most: Count, *, least: Count = 0) -> "Domain":
        """Whole numbers from `least` to `most`, with both ends among them."""
        return cls("lengths", (most, least))

    @classmethod
    def labels(cls, below: Count, *, ignored: Count = -100) -> "Domain":
        """Classes from 0 up to `below`, of which none, some or all are `ignored` instead."""
        return cls("labels", (below, ignored))

    @classmethod
    def probabilities(cls, axis: Count = -1) -> "Domain":
        """They sum to 1 along an axis, and may be 0."""
        return cls("probabilities", (axis,))

    @classmethod
    def drawn(cls, function: Callable[..., Any]) -> "Domain":
        """The array that a function makes of `rng`, a seeded NumPy generator, and of any dims."""
        if not callable(function):
            raise OpError("Domain", "drawn takes a function, such as lambda rng, x: rng.random(x)")
        return cls("drawn", (function,))

    @property
    def is_whole(self) -> bool:
        return self.kind not in ("probabilities", "drawn")

    @property
    def may_be_sparse(self) -> bool:
        return self.kind in ("labels", "probabilities")

    def numbers(self, arguments: Mapping[str, Any]) -> list[int]:
        found = [resolved(given, arguments) for given in self.given]
        for number in found:
            if not isinstance(number, Integral):
                raise ValueError(f"Domain.{self.kind} needs an int, not {number!r}")
        return list(map(int, found))

    def range(self, dims: Dims, arguments: Mapping[str, Any]) -> Range:
        """Raises `ValueError` if no tensor of these dims has the structure."""
        if self.kind == "drawn":
            return -inf, inf
        first, *rest = self.numbers(arguments)
        if self.kind == "probabilities":
            if not -len(dims) <= first < len(dims):
                raise ValueError(f"the dims {list(dims)} have no axis {first}")
            return 0, 1
        if self.kind == "distinct" and dims[-1] > first:
            raise ValueError(f"there are no {dims[-1]} distinct indices below {first}")
        if self.kind == "slots" and first < 1:
            raise ValueError(f"there are no slots below {first}, for {prod(dims)} indices")
        if self.kind == "offsets" and dims[-1] < 2:
            raise ValueError("offsets hold both 0 and the total, so there are two or more")
        if self.kind == "labels":
            if first < 1:
                raise ValueError(f"there are no labels below {first}")
            return as_range((min(0, *rest), max(first - 1, *rest)))
        lowest = rest[0] if rest else 0
        if self.kind == "slots" and lowest >= 0:
            raise ValueError(f"the lowest number for no slot must be negative, not {lowest}")
        return as_range((lowest, first - (self.kind in ("distinct", "slots"))))


Given = Range | Callable[..., Range] | Domain


def as_range(given: Any) -> Range:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not is_pair or not all(isinstance(end, Real) for end in given) or not given[0] <= given[1]:
        raise ValueError(f"a domain is (lowest, highest), not {given!r}")
    return float(given[0]), float(given[1])
