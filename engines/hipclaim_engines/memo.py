"""An engine is asked about each graph several times in a row: to check, to rank and to build."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")


def remembering_last(function: Callable[[_Argument], _Result]) -> Callable[[_Argument], _Result]:
    """For a pure function of a frozen object that has no hash. Callers share the result."""
    last: tuple[_Argument, _Result] | None = None

    @wraps(function)
    def remembering(argument: _Argument) -> _Result:
        nonlocal last
        known = last
        if known is None or known[0] is not argument:
            known = last = argument, function(argument)
        return known[1]

    return remembering
