"""The worker's side: what a parcel calls as it is unpickled, and clearing up after it."""

import builtins
import ctypes
import importlib
import importlib.util
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, reduce
from importlib.machinery import ModuleSpec
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_ID

from hipclaim_scripts.check.sending.origins import names_in, users_modules

Member = tuple[str, str]  # A module's name, and one of its own.

_COMPILERS_OWN = ("__builtins_dict_", "__compiled_fn_", "__resume_at_", "__gen_rand_values", "___")


class Call:
    """It is unpickled by making the call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class Visit:
    """What one parcel has done to the worker."""

    def __init__(self) -> None:
        self.undo = ExitStack()
        self.unsent: dict[str, frozenset[str]] = {}
        self.missed: set[Member] = set()  # It must be sent again, with these.
        self.refusals: list[str] = []  # Why something that it used could not be sent.


_visit = Visit()


@contextmanager
def visit() -> Iterator[Visit]:
    global _visit
    _visit, before = Visit(), users_modules().keys()
    _DYNAMIC_CLASS_TRACKER_BY_ID.clear()  # Or a class would keep members that it has since lost.
    importlib.invalidate_caches()
    try:
        with _visit.undo:
            yield _visit
    finally:
        for name in users_modules().keys() - before:  # A kernel imported them as it ran.
            del sys.modules[name]
        linecache.clearcache()


def undo_later() -> ExitStack:
    return _visit.undo


class _Mirror(ModuleType):
    __slots__ = ("_key",)  # In `sys.modules`, which need not be its `__name__`.

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self._key = key

    def __getattr__(self, name: str) -> NoReturn:
        module = self._key
        if name in _visit.unsent.get(module, ()):
            _visit.missed.add((module, name))
            raise RuntimeError(f"{module}.{name} has yet to be sent to the worker")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")


@cache
def _kept_mirror(name: str) -> ModuleType:
    """One object for good, since `torch.compile` remembers each module by its name."""
    return _Mirror(name)


def mirror(name: str, about: Mapping[str, Any], members: frozenset[str]) -> ModuleType:
    module = _kept_mirror(name)
    if name not in _visit.unsent:
        _visit.unsent[name] = members
        vars(module).update(about, __builtins__=builtins, __spec__=ModuleSpec(name, None))
        _visit.undo.callback(_empty, vars(module), {*members, *about})
        # What the worker has imported for itself must stay, wherever it lies.
        if name == "__main__" or _file_of(sys.modules.get(name)) != about.get("__file__", ""):
            _install(name, module)
    return module


def alias(name: str, module: ModuleType) -> None:
    _install(name, module)


def _file_of(module: ModuleType | None) -> object:
    return module and names_in(module).get("__file__")


def _empty(names: dict[str, Any], own: set[str]) -> None:
    """`torch.compile` adds names, in either process, and removes them itself at any moment."""
    for name in list(names):
        if (name in own or not name.startswith("__")) and not name.startswith(_COMPILERS_OWN):
            names.pop(name, None)


def loose_module(about: Mapping[str, Any]) -> ModuleType:
    """For globals that are of no module in `sys.modules`."""
    module = ModuleType(str(about.get("__name__")))
    vars(module).update(about, __builtins__=builtins)
    return module


def extension(name: str, file: str) -> ModuleType:
    module = _extension(name, file)
    _install(name, module)
    return module


@cache
def _extension(name: str, file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _install(name: str, module: ModuleType) -> None:
    if name in sys.modules:
        _visit.undo.callback(sys.modules.__setitem__, name, sys.modules[name])
    else:
        _visit.undo.callback(sys.modules.pop, name, None)
    sys.modules[name] = module


def function(code: CodeType, home: ModuleType, cells: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, vars(home), None, None, cells)


def fill_function(made: FunctionType, state: tuple[dict[str, Any], dict[str, Any], Any]) -> None:
    attributes, reached, _ = state
    for name, value in attributes.items():
        setattr(made, name, value)
    made.__globals__.update(reached)


def cell() -> CellType:
    return CellType()


def fill_cell(made: CellType, state: tuple[Any]) -> None:
    [made.cell_contents] = state


def member(owner: object, path: str) -> Any:
    return reduce(getattr, path.split("."), owner)


def patch(module: str, path: str, value: object) -> None:
    """Give a library's module or class, for this visit, a member as the user's process has it."""
    *within, name = path.split(".")
    owner = reduce(getattr, within, importlib.import_module(module))
    if name in vars(owner):
        _visit.undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        _visit.undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def try_import(name: str) -> None:
    with suppress(Exception):  # The kernel may well not need it, and will say so if it does.
        importlib.import_module(name)


def c_library(kind: type[ctypes.CDLL], path: str, functions: Mapping[str, Any]) -> ctypes.CDLL:
    library = kind(path)
    for name, (argtypes, restype) in functions.items():
        setattr(library, name, c_function(library, name, argtypes, restype))
    return library


def c_function(library: ctypes.CDLL, name: str, argtypes: Any, restype: Any) -> Any:
    found = library[name]
    found.restype = restype
    if argtypes is not None:
        found.argtypes = argtypes
    return found


def remember_source(file: str, lines: list[str]) -> None:
    """With no time, Python never looks for the file itself."""
    linecache.cache[file] = (sum(map(len, lines)), None, lines, file)


def forget_source(file: str) -> None:
    del linecache.cache[file]


class Unsendable:
    """In place of an object that cannot be pickled. Most, such as a logger's, are never used."""

    def __init__(self, why: str, known: Mapping[str, object]) -> None:
        vars(self).update(known)
        self._why = why

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        _visit.refusals.append(self._why)
        raise TypeError(self._why)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # Libraries probe for these.
            raise AttributeError(name)
        self._refuse()

    __call__ = __getitem__ = __setitem__ = __iter__ = __next__ = __len__ = __bool__ = _refuse
    __enter__ = __exit__ = __int__ = __index__ = __float__ = _refuse
