"""A copy of a formula, and of the helpers that it reaches, in which NumPy makes traced arrays.

An array sees the steps that it takes part in, but not `np.arange` or `np.asarray`. NumPy itself is
left alone, since engines and other threads use it at the same time.
"""

import builtins
import sys
from contextlib import suppress
from copy import copy
from enum import Enum
from functools import cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, new_class
from typing import Any

import numpy as np

from hipclaim.ops.user.calls import Adapter
from hipclaim.util.origins import is_installed, package_of
from hipclaim_reference.tracing.array import Traced, apply, call, constant, float_kind

_ARRAY_LIBRARIES = ("numpy", "scipy", "math")
_NOT_THE_USERS = {*sys.stdlib_module_names, *_ARRAY_LIBRARIES, "hipclaim", "torch", "ml_dtypes"}
_UFUNC_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")
_MATH_NAMES = {"pow": "power", "fsum": "sum", "atan2": "arctan2", "lgamma": "gammaln"}


class Scope:
    """For one run, since constant tables take that run's noise."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}  # Each original too, to keep its id its own.
        self._own = ""  # The package of the formula, which is the first that is met.
        self._builtins = vars(builtins) | {"float": _cast(None), "__import__": self._import}

    def of(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._copies:
            self._keep(value, value)
            self._keep(value, self._copy(value))
        return self._copies[id(value)][1]

    def _keep(self, value: Any, copied: Any) -> Any:
        self._copies[id(value)] = value, copied
        return copied

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            return constant(value) if value.dtype.kind not in "OUS" else value
        if kind in (tuple, list):
            return kind(map(self.of, value))
        if kind is dict:
            return {key: self.of(item) for key, item in value.items()}
        if isinstance(value, ModuleType):
            name = value.__name__
            is_wanted = package_of(name) in _ARRAY_LIBRARIES or self._is_users(name)
            return _Module(self, value) if is_wanted else value
        if isinstance(value, np.ufunc):
            return _Ufunc(value)
        if isinstance(value, type):
            return self._class(value)
        if kind is partial:
            return partial(self.of(value.func), *self.of(value.args), **self.of(value.keywords))
        if kind is MethodType:
            return MethodType(self.of(value.__func__), self.of(value.__self__))
        if kind in (staticmethod, classmethod):
            return kind(self.of(value.__func__))
        if kind is property:
            return property(self.of(value.fget), value.fset)
        if any(value is grid for grid in (np.r_, np.mgrid, np.ogrid)):
            return _Grid(value)
        if kind is np.vectorize:
            return partial(_elementwise, self.of(value.pyfunc))
        if isinstance(getattr(value, "__self__", None), np.ufunc):
            return partial(apply, value.__self__, value.__name__)
        if hasattr(kind, "cache_info"):  # What it kept would have another run's noise.
            return self.of(value.__wrapped__)
        return self._callable(value) if callable(value) else self._instance(value)

    def _callable(self, value: Any) -> Any:
        module = str(getattr(value, "__module__", None))
        if type(value) is FunctionType and self._is_users(str(value.__globals__.get("__name__"))):
            return self._function(value)
        if module == "math":
            return _MathFunction(value)
        if package_of(module) in _ARRAY_LIBRARIES and hasattr(value, "__name__"):
            return partial(call, value)
        return self._instance(value)

    def _function(self, function: FunctionType) -> FunctionType:
        code, scope = function.__code__, function.__globals__ | {"__builtins__": self._builtins}
        originals = function.__closure__ or ()
        cells = tuple(CellType() for _ in originals)
        made = FunctionType(code, scope, function.__name__, None, cells)
        self._keep(function, made)  # Before what it reaches, which may be itself.
        scope.update({name: self.of(scope[name]) for name in _names_in(code) if name in scope})
        for name, cell, original in zip(code.co_freevars, cells, originals, strict=True):
            with suppress(ValueError):  # It is empty.
                value = original.cell_contents
                cell.cell_contents = value if name == "__class__" else self.of(value)
        made.__defaults__ = self.of(function.__defaults__)
        made.__kwdefaults__ = self.of(function.__kwdefaults__)
        made.__dict__.update(function.__dict__)
        return made

    def _class(self, kind: Any) -> Any:
        if kind is np.vectorize:
            return lambda function, *_, **__: partial(_elementwise, function)
        if kind is np.finfo:
            return _finfo
        if kind in (np.float16, np.float32, np.float64):
            return _cast(np.dtype(kind))
        if not self._is_users(kind.__module__) or issubclass(kind, Enum | tuple | BaseException):
            return kind
        members = {
            name: member
            for base in reversed(kind.__mro__)
            if self._is_users(base.__module__)
            for name, member in vars(base).items()
            if type(member) in (FunctionType, staticmethod, classmethod, property, np.ndarray)
        }
        made = self._keep(kind, new_class(kind.__name__, (kind,), {}, _without_slots))
        for name, member in members.items():
            setattr(made, name, self.of(member))
        return made

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        is_open = isinstance(value, Adapter) or kind.__name__ == "SimpleNamespace"
        if not hasattr(value, "__dict__") or not (is_open or self._is_copied(kind)):
            return value
        made = self._keep(value, copy(value))
        if not is_open:
            object.__setattr__(made, "__class__", self.of(kind))
        vars(made).update({name: self.of(member) for name, member in vars(value).items()})
        return made

    def _is_users(self, module: str) -> bool:
        """A stock op's formula counts too. Another's library is left as it is, and sees only the
        arrays that it is given."""
        package = package_of(module)
        if package in _NOT_THE_USERS:
            return module.startswith("hipclaim.ops.") and not module.startswith("hipclaim.ops.user")
        self._own = self._own or package
        file = getattr(sys.modules.get(package), "__file__", None)
        return package == self._own or not (file and is_installed(file))

    def _is_copied(self, kind: type) -> bool:
        return self._is_users(kind.__module__) and self.of(kind) is not kind

    def _import(self, *args: Any, **how: Any) -> Any:
        """C code that the formula calls also imports through here, with a list of no names."""
        module = builtins.__import__(*args, **how)
        return module if args[3:4] == ([],) else self.of(module)


class _Module:
    def __init__(self, scope: Scope, module: ModuleType) -> None:
        self._scope, self._module = scope, module

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = self._scope.of(getattr(self._module, name))
        return found


class _Ufunc:
    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc

    def __call__(self, *args: Any, **how: Any) -> Any:
        if all(type(x) in (int, float) for x in args):
            return self._ufunc(*args, **how).item()  # A constant, which the host works out.
        return apply(self._ufunc, "__call__", *args, **how)

    def __getattr__(self, name: str) -> Any:
        is_method = name in _UFUNC_METHODS
        return partial(apply, self._ufunc, name) if is_method else getattr(self._ufunc, name)


class _Grid:
    """`np.r_` and the like, which make arrays by being indexed."""

    def __init__(self, grid: Any) -> None:
        self._grid = grid

    def __getitem__(self, at: Any) -> Any:
        if self._grid is not np.r_:
            return call(self._grid.__getitem__, at)
        parts = at if type(at) is tuple else [at]
        return call(
            np.hstack, [call(np.r_.__getitem__, x) if type(x) is slice else x for x in parts]
        )


class _MathFunction:
    """One of Python's `math`, which on an array's element is a step like NumPy's."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __call__(self, *args: Any) -> Any:
        if not any(type(x) is Traced and x.values.dtype.kind == "f" for x in args):
            return self._function(*args)
        name = self._function.__name__
        if name in ("floor", "ceil", "trunc"):
            return int(getattr(np, name)(*args))
        if name == "log" and len(args) > 1:
            return np.log(args[0]) / np.log(args[1])
        if hasattr(np, _MATH_NAMES.get(name, name)):
            return call(getattr(np, _MATH_NAMES.get(name, name)), *args)
        return args[0].through(_MATH_NAMES.get(name, name), np.vectorize(self._function, "d"))


def _elementwise(function: Any, *arrays: Any) -> Any:
    """`np.vectorize`, which is how a formula with no SciPy takes an erf."""
    arrays = call(np.broadcast_arrays, *arrays)
    if isinstance(function, _MathFunction):
        return function(*(x * 1.0 for x in arrays))
    found = [function(*each) for each in zip(*(x.ravel() for x in arrays), strict=True)]
    return call(np.array, found).reshape(arrays[0].shape)


def _without_slots(members: dict[str, Any]) -> None:
    """So that an instance can change to the new class."""
    members["__slots__"] = ()


def _finfo(dtype: Any) -> Any:
    if float_kind(dtype) in ("double", "float", "half"):
        return np.finfo(np.dtype(dtype))
    import ml_dtypes

    return ml_dtypes.finfo(dtype)


@cache
def _cast(of: np.dtype[Any] | None) -> type:
    """Stands for `np.float16`, or `float` if None: as a type, in `isinstance`, and as a cast."""
    original: Any = float if of is None else of.type
    dtype = np.dtype(original)

    class Like(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, original)

        def __call__(cls, value: Any = 0.0) -> Any:
            if original is float and type(value) is not Traced:
                return float(value)
            cast = call(np.asarray, float(value) if isinstance(value, str) else value).astype(dtype)
            return cast.reshape(()) if original is float else cast

    return Like(original.__name__, (dtype.type,), {})


@cache
def _names_in(code: CodeType) -> frozenset[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union(*inner)
