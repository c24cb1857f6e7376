"""Calling the code that defines an op, so that whatever goes wrong in it is laid at its door."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.origins import users_line
from hipclaim.util.time_limits import limited_stage


class OpError(HipclaimError):
    """A user's op is at fault, and no engine."""

    def __init__(self, who: str, cause: str) -> None:
        super().__init__(who, cause)
        self.cause = cause

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


@contextmanager
def blamed(who: str, doing: str, *, may_hang: bool = True) -> Iterator[None]:
    """Turn what the user's code raises into a message, with the line of its own that did."""
    try:
        with limited_stage() if may_hang else nullcontext():  # A limit starts a thread.
            yield
    except (Exception, SystemExit) as error:
        found = users_line(error)
        place = f" ({shown(Path(found[0]))}, line {found[1]})" if found else ""
        raised = f"{doing} raised {type(error).__name__}: {error}"
        is_advice = isinstance(error, OpError) or getattr(error, "is_advice", False)
        cause = str(error) if is_advice else raised
        raise OpError(who, cause + place) from None


class Adapter:
    """Gives a callable of the user's the parameters that an op needs."""

    inner: Callable[..., Any]
    __signature__: inspect.Signature


def innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, Adapter | partial):
        function = function.inner if isinstance(function, Adapter) else function.func
    return function


def type_name(dtype: object) -> str:
    """As NumPy spells it, from a name or a type of NumPy's or PyTorch's."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    return "bool" if name == "bool_" else name


@lru_cache(maxsize=1024)
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def resolved(given: Any, arguments: Mapping[str, Any]) -> Any:
    """A constant as it is; or a function's result, given those arguments that it names."""
    if not callable(given):
        return given
    return given(**{name: arguments[name] for name in parameters_of(given) if name in arguments})
