"""The bounds that a user may state, in place of one that is derived from the formula."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, Literal

from hipclaim.ops.user.calls import OpError

Terms = int | Callable[..., int]
Scale = float | Callable[..., Any]


@dataclass(frozen=True)
class Bound:
    """How far a correct kernel may be from an op's function. docs/internals/ops/user.md has why."""

    kind: Literal["exact", "elementwise", "sum"]
    terms: Terms = 1
    ulps: float = 0
    scale: Scale = 0

    def __post_init__(self) -> None:
        if self.kind not in ("exact", "elementwise", "sum"):
            raise OpError("Bound", "use Bound.exact(), Bound.elementwise() or Bound.sum(terms)")
        for name, value in (("ulps", self.ulps), ("scale", self.scale)):
            is_function = name == "scale" and callable(value)
            if not is_function and not (isinstance(value, Real) and 0 <= float(value) < inf):
                raise OpError("Bound", f"{name} must be finite and not negative, not {value!r}")

    @classmethod
    def exact(cls) -> "Bound":
        """For an op that moves, picks or counts values."""
        return cls("exact")

    @classmethod
    def elementwise(cls, ulps: float = 4, *, scale: Scale = 0) -> "Bound":
        """For a short formula, whose steps together lose `ulps` units in the last place.

        `scale` is the size of a value that cancels, such as the 1 in `exp(x) - 1`: a number, or a
        function of the inputs. Inputs that cancel each other need none.
        """
        return cls("elementwise", 1, ulps, scale)

    @classmethod
    def sum(cls, terms: Terms, *, ulps: float = 4, scale: Scale = 0) -> "Bound":
        """For a formula around a sum in any order. `terms` may be a function of the dims."""
        return cls("sum", terms, ulps, scale)
