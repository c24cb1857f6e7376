"""What the user's process may have changed in a library, which the worker imports unchanged."""

import inspect
import pickle
import sys
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import Any

from hipclaim.util.origins import package_of
from hipclaim_scripts.check.sending.origins import (
    FOUNDATIONS,
    is_users,
    is_users_module,
    loaded_modules,
    users_modules,
)

_PLAIN = (bool, int, float, str)
# Their state is of the process that they are in.
_LEFT_ALONE = frozenset({"_pytest", "pytest", "builtins", "sys"})


def of_libraries(
    reached: Collection[str], mentioned: Collection[str]
) -> Iterator[tuple[str, str, Any]]:
    """A module, a path in it and a value, for the modules that were reached.

    A library of kernels is searched whole. A foundation is too large for that, and its
    constants may be true of one process alone.
    """
    tops = {package_of(name) for name in reached if not is_users_module(name)} - _LEFT_ALONE
    tops -= {top for top in tops if top.startswith("hipclaim")}
    whole = tops - FOUNDATIONS - sys.stdlib_module_names
    theirs = {*users_modules(), "unittest.mock"}
    for module, names in loaded_modules().items():
        is_reached, is_whole = (
            module in reached and package_of(module) in tops,
            package_of(module) in whole,
        )
        for name, value in list(names.items()) if is_reached or is_whole else ():
            if str(name).startswith("__"):
                continue
            is_named = is_reached and name in mentioned
            if type(value) in _PLAIN:
                is_constant = name.isupper() and name[0] != "_"
                if is_whole and is_reached and (is_named or is_constant):
                    yield module, name, value
            elif issubclass(type(value), type):
                for key, member in list(vars(value).items()):
                    if _is_stand_in(member, theirs) and value.__module__ not in theirs:
                        yield module, f"{name}.{key}", member
            elif _is_stand_in(value, theirs) or (is_named and _is_renamed(name, value)):
                yield module, name, value


def _is_stand_in(value: Any, users: Collection[str]) -> bool:
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    if type(value) is FunctionType:
        return value.__globals__.get("__name__") in users and is_users(value.__globals__)
    return type(value).__module__ in users if type(type(value).__module__) is str else False


def _is_renamed(name: str, value: Any) -> bool:
    """Such as one library function that has been put in the place of another."""
    if not inspect.isroutine(value) or getattr(value, "__name__", name) == name:
        return False
    try:
        return pickle.loads(pickle.dumps(value)) is value
    except Exception:
        return False
