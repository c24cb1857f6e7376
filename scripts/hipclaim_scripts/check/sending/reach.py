"""What a function reaches: by the names in its code, by its closure, or as compiled code."""

import ctypes
import dis
import functools
import gc
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from types import BuiltinFunctionType, CellType, CodeType, ModuleType
from typing import Any

from hipclaim.util.origins import package_of
from hipclaim_scripts.check.sending.origins import is_compiled, is_users_module, names_in


@functools.lru_cache(maxsize=4096)
def names_of(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """All that it mentions, and those that it reads as globals."""
    steps = dis.get_instructions(code)
    read = frozenset(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    inner = [names_of(each) for each in code.co_consts if isinstance(each, CodeType)]
    mentioned = frozenset(code.co_names).union(*(names for names, _ in inner))
    return mentioned, read.union(*(names for _, names in inner))


@functools.lru_cache(maxsize=4096)
def imports_of(code: CodeType) -> frozenset[str]:
    """The modules that it imports as it runs."""
    own = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    inner = (imports_of(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(own).union(*inner)


def contents(cells: Collection[CellType]) -> Iterator[object]:
    for cell in cells:
        with suppress(ValueError):  # It is empty.
            yield cell.cell_contents


def submodules(values: Collection[object], mentioned: frozenset[str]) -> Iterator[ModuleType]:
    """Importing a library need not import its `library.part`, which the code takes for granted."""
    for value in values:
        if issubclass(type(value), ModuleType):
            name = names_in(value).get("__name__")  # type: ignore[arg-type]
            parts = [sys.modules[f"{name}.{p}"] for p in mentioned if f"{name}.{p}" in sys.modules]
            parts = [p for p in parts if package_of(getattr(p, "__name__", "")) == package_of(name)]
            yield from parts
            yield from submodules([p for p in parts if len(p.__name__) > len(str(name))], mentioned)


def extension_of(function: BuiltinFunctionType) -> Mapping[str, Any] | None:
    """The globals of the user's compiled module. One that PyTorch builds is in no list."""
    name = function.__module__
    if name is None or (package_of(name) in sys.modules and not is_users_module(package_of(name))):
        return None
    homes = (each for each in gc.get_referrers(function) if isinstance(each, dict))
    return next((h for h in homes if h.get("__name__") == name and is_compiled(h)), None)


def library_of(function: object) -> ctypes.CDLL | None:
    kept = (function._objects or {}).values()  # type: ignore[attr-defined]
    return next((each for each in kept if isinstance(each, ctypes.CDLL)), None)
