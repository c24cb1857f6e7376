"""Packing objects with the user's code by value, and unpacking them in a worker."""

import ctypes
import functools
import importlib
import io
import linecache
import marshal
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from hipclaim.ops.user.op import UserOp
from hipclaim.util.origins import package_of
from hipclaim_scripts.check.sending import arrival, patches, reach, torch_objects, triton_objects
from hipclaim_scripts.check.sending.arrival import Call, Member
from hipclaim_scripts.check.sending.origins import (
    is_compiled,
    is_users,
    is_users_module,
    names_in,
    users_modules,
)

_ABOUT = ("__name__", "__package__", "__file__", "__path__", "__doc__")
_NEVER_SENT = frozenset({*_ABOUT, "__builtins__", "__cached__", "__loader__", "__spec__"})
_OF_A_FUNCTION = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__annotations__", "__dict__"),
)
_CACHED = type(functools.cache(len))
# What holds nothing that a kernel's result could depend on, and is simply made anew.
_MADE_ANEW: Mapping[type, Callable[[], object]] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
}


@dataclass(frozen=True)
class Parcel:
    data: bytes
    has_triton: bool  # Whether it holds a Triton kernel.
    may_have_triton: bool  # Whether one may lie in code that is not sent.
    compiled_files: frozenset[str]  # Those that the worker will load, and can never unload.


def pack(content: object, missed: Collection[Member] = ()) -> Parcel:
    """`missed` has what an earlier parcel of the same content turned out to need."""
    file = io.BytesIO()
    packer = _Packer(file)
    first = [_arrival_of(key, names) for key, names in users_modules().items()]
    for key, name in missed:
        names = names_in(sys.modules[key])
        first.append(Call(setattr, _arrival_of(key, names), name, names[name]))
    packer.dump(first)
    packer.dump(content)
    packer.dump_the_rest()
    may_have_triton = triton_objects.may_be_behind(packer.libraries, packer.imported_later)
    return Parcel(
        file.getvalue(), packer.has_triton, may_have_triton, frozenset(packer.compiled_files)
    )


def unpack(data: bytes) -> Any:
    """Within `arrival.visit()`."""
    loader = pickle.Unpickler(io.BytesIO(data))
    loader.load()
    content = loader.load()
    while loader.load():
        pass
    return content


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.has_triton = False
        self.compiled_files: set[str] = set()
        self._mentioned = {"__getattr__", "__all__"}  # Every name in the code sent so far.
        self._homes: dict[int, ModuleType | Call] = {}  # By the id of their globals.
        self._modules: list[ModuleType] = []  # The user's, whose members the code may name.
        self.libraries: set[str] = set()  # The modules that the worker will import.
        self.imported_later: set[str] = set()  # By the user's functions, as they run.
        self._sources: set[str] = set()

    def dump_the_rest(self) -> None:
        """What is reached by name. It may mention more names, so this goes on until none is new."""
        done: set[object] = set()
        while calls := {key: call for key, call in self._by_name() if key not in done}:
            done.update(calls)
            self.dump([Call(*call) for call in calls.values()])
        self.dump([])

    def _by_name(self) -> Iterator[tuple[object, tuple[Any, ...]]]:
        imported = (sys.modules[name] for name in self._mentioned if is_users_module(name))
        wanted = [
            (module, name)
            for module in (*self._modules, *imported)
            for name in sorted(self._mentioned.intersection(names_in(module)))
            if not is_compiled(names_in(module))
        ]
        for module, name in wanted:
            yield (id(module), name), (setattr, module, name, names_in(module)[name])
        libraries = self.libraries | self._mentioned.intersection(sys.modules)
        for library, name, value in patches.of_libraries(libraries, self._mentioned):
            yield (library, name), (arrival.patch, library, name, value)
        for file in self._sources:
            if not Path(file).is_file() and (lines := linecache.getlines(file)):  # A notebook's.
                yield file, (arrival.remember_source, file, lines)
        if self.has_triton or triton_objects.may_be_behind(self.libraries, self.imported_later):
            yield from triton_objects.settings()
        if "ops" in self._mentioned:
            yield from torch_objects.registrations(self._mentioned, self.compiled_files)

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if issubclass(kind, type):
            return self._class(obj)
        if reduced := torch_objects.reduced(obj, self._mentioned):
            return reduced
        if kind is FunctionType:
            return self._function(obj)
        if issubclass(kind, ModuleType):
            return self._module(obj)
        if triton_objects.is_tritons(kind):
            self.has_triton = self.has_triton or triton_objects.is_kernel(kind)
            if reduced := self._by_reference(obj) or triton_objects.reduced(obj, self._mentioned):
                return reduced
        return self._other(obj)

    def _class(self, kind: type) -> Any:
        module = sys.modules.get(kind.__module__)
        if module and is_users(vars(module)) and is_compiled(vars(module)):
            return arrival.member, (module, kind.__qualname__)
        if not is_users_module(kind.__module__):
            self.libraries.add(kind.__module__)
            # pickle would not find one that was renamed, as PyTorch's `SDPBackend` is.
            is_renamed = kind.__name__ != kind.__qualname__
            if is_renamed and module and names_in(module).get(kind.__name__) is kind:
                return arrival.member, (module, kind.__name__)
            return super().reducer_override(kind)
        if kind.__module__ in cloudpickle.list_registry_pickle_by_value():
            return super().reducer_override(kind)
        cloudpickle.register_pickle_by_value(module)
        try:
            return super().reducer_override(kind)
        finally:
            cloudpickle.unregister_pickle_by_value(module)

    def _function(self, function: FunctionType) -> Any:
        names, code = function.__globals__, function.__code__
        is_own = is_users(names)
        if not is_own and _is_in_library(function):
            self.libraries.add(function.__module__)
            return NotImplemented
        mentioned, read = reach.names_of(code)
        home, reached = self._home(names), {}
        if is_own or isinstance(home, Call):
            read = read | triton_objects.names_in_source(function)
            self._mentioned |= mentioned
            self.imported_later |= reach.imports_of(code)
            self._sources.add(code.co_filename)
            wanted = names if "globals" in read else read.intersection(names)
            reached = {name: names[name] for name in sorted(wanted) if name not in _NEVER_SENT}
        attributes = {name: getattr(function, name) for name in _OF_A_FUNCTION}
        values = (*reached.values(), *reach.contents(function.__closure__ or ()))
        state = attributes, reached, list(reach.submodules(values, mentioned))
        made = (code, home, function.__closure__)
        return arrival.function, made, state, None, None, arrival.fill_function

    def _home(self, names: dict[str, Any]) -> ModuleType | Call:
        if id(names) not in self._homes:
            module = sys.modules.get(str(names.get("__name__")))
            if isinstance(module, ModuleType) and names_in(module) is names:
                is_own = is_users(names)
                mirrored = is_own and Call(arrival.mirror, *_mirror_of(module.__name__, names))
                self._homes[id(names)] = mirrored or module
            else:
                self._homes[id(names)] = Call(arrival.loose_module, _about(names))
        return self._homes[id(names)]

    def _module(self, module: ModuleType) -> Any:
        names = names_in(module)
        name = names.get("__name__", "")
        if not is_users(names):
            self.libraries.add(name)
            if name in sys.modules:
                return importlib.import_module, (name,)
        if is_compiled(names):
            self.compiled_files.add(names["__file__"])
            return arrival.extension, (name, names["__file__"])
        self._modules.append(module)
        if sys.modules.get(name) is module:
            return arrival.mirror, _mirror_of(name, names)
        self._mentioned.update(names.keys() - _NEVER_SENT)
        return _same, (self._home(names),)

    def _by_reference(self, obj: Any) -> Any:
        if not _is_in_library(obj):
            return None
        return arrival.member, (sys.modules[obj.__module__], obj.__qualname__)

    def _other(self, obj: Any) -> Any:
        kind = type(obj)
        if kind is CodeType:  # With its file's name, which cloudpickle drops.
            return marshal.loads, (marshal.dumps(obj),)
        if kind is CellType:  # One object for all the functions that share it.
            state = tuple(reach.contents([obj])) or None
            return arrival.cell, (), state, None, None, arrival.fill_cell
        if kind in _MADE_ANEW:
            return _MADE_ANEW[kind], ()
        if kind is ContextVar:
            default = {}
            with suppress(LookupError):
                default["default"] = Context().run(obj.get)
            return _variable, (obj.name, default, [obj.get()] if obj in copy_context() else [])
        if kind is weakref.ref and obj() is not None:
            return weakref.ref, (obj(),)
        if kind is _CACHED and not _is_in_library(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if kind is BuiltinFunctionType and (home := reach.extension_of(obj)):
            self.compiled_files.add(home["__file__"])
            module = Call(arrival.extension, home["__name__"], home["__file__"])
            return arrival.member, (module, obj.__name__)
        if issubclass(kind, ctypes.CDLL):
            self.compiled_files.add(obj._name)
            functions = {n: f for n, f in vars(obj).items() if isinstance(f, obj._FuncPtr)}
            types = {name: (f.argtypes, f.restype) for name, f in functions.items()}
            return arrival.c_library, (kind, obj._name, types)
        if issubclass(kind, ctypes._CFuncPtr) and (library := reach.library_of(obj)):  # type: ignore[attr-defined]
            return arrival.c_function, (library, obj.__name__, obj.argtypes, obj.restype)
        if package_of(kind.__module__) == "_pytest" or kind.__module__ == "unittest.mock":
            known = {"param": obj.param} if "param" in getattr(obj, "__dict__", ()) else {}
            return arrival.Unsendable, (f"a {kind.__name__} is of the test's process", known)
        try:
            # An op is registered to go by its name, which the worker would not know.
            reducer = None if issubclass(kind, UserOp) else self.dispatch_table.get(kind)
            reduced = reducer(obj) if reducer else obj.__reduce_ex__(self.proto)
            if isinstance(reduced, str) and is_users_module(getattr(obj, "__module__", None)):
                raise TypeError("it can only be pickled by its name")
        except Exception as error:
            return arrival.Unsendable, (f"a {kind.__name__} cannot be pickled ({error})", {})
        return reduced


def _same(value: object) -> object:
    return value


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _variable(name: str, default: Mapping[str, Any], values: list[Any]) -> object:
    variable = ContextVar[Any](name, **default)
    for value in values:  # One, or none.
        arrival.undo_later().callback(variable.reset, variable.set(value))
    return variable


def _about(names: Mapping[str, Any]) -> dict[str, Any]:
    about = {name: names[name] for name in _ABOUT if name in names}
    return about | ({"__path__": list(about["__path__"])} if "__path__" in about else {})


def _mirror_of(name: str, names: Mapping[str, Any]) -> tuple[object, ...]:
    return name, _about(names), frozenset(names) - _NEVER_SENT


def _arrival_of(key: str, names: Mapping[str, Any]) -> Call:
    """One module may have two keys, as `__main__` has once `multiprocessing` is imported."""
    name = names.get("__name__", key)
    if name != key and sys.modules.get(name) is sys.modules[key]:
        return Call(arrival.alias, key, Call(arrival.mirror, *_mirror_of(name, names)))
    return Call(arrival.mirror, *_mirror_of(key, names))


def _is_in_library(obj: Any) -> bool:
    """Whether a worker that imports its module finds it there, under its own name."""
    module = sys.modules.get(getattr(obj, "__module__", None) or "")
    with suppress(AttributeError):
        if module and not is_users(names_in(module)):
            return arrival.member(module, obj.__qualname__) is obj
    return False
