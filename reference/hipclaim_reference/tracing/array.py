"""The array that a formula is given. It is no ndarray, so no step can get at it unseen."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hipclaim.graph.arrays import numpy_type
from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim_reference.bounds.noise import FUNCTIONS, Noise, Unseen
from hipclaim_reference.bounds.phases import Array
from hipclaim_reference.tracing import ufuncs
from hipclaim_reference.tracing.composites import COMPOSITES, OF_FLOATS
from hipclaim_reference.tracing.functions import EXACT, STEPS, rule_for
from hipclaim_reference.tracing.narrow import is_narrow, note_narrow
from hipclaim_reference.tracing.ufuncs import is_real

NOISE: ContextVar[Noise] = ContextVar("noise")
_Given = ParamSpec("_Given")
_Made = TypeVar("_Made")

_FACTS = {"shape", "ndim", "size", "strides", "flags", "itemsize", "nbytes", "device"}
_VIEWS = {"T", "mT", "real", "imag"}
_OWN_METHODS = {"reshape", "transpose", "flatten", "copy", "sort", "partition", "fill", "compress"}
_AS_THEY_ARE = {int, bool, slice, type(None), type(...)}
_TYPES = (type, np.dtype)
_NUMPYS = (np.ndarray, np.generic)
_CONVERSIONS = {"array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "full"}


def _step(step: Callable[_Given, _Made]) -> Callable[_Given, _Made]:
    """Tells the noise whether the step reads 16-bit values, or none in fp64, where that matters."""

    def followed(*args: _Given.args, **how: _Given.kwargs) -> _Made:
        if not ((noise := NOISE.get()).may_narrow or noise.may_be_single):
            return step(*args, **how)
        given = list(_among((args, tuple(how.values()))))
        reads_narrow = any(is_narrow(x.values) for x in given)
        noise.begin_step(reads_narrow, _widest(given) != "double")
        made = step(*args, **how)
        for x in given[:1] if made is None else _among([made]):
            if reads_narrow or (is_real(x.values) and DATA_TYPES[x.kind].bits <= 16):
                note_narrow(x.values)
        return made

    return followed


class Traced(NDArrayOperatorsMixin):
    """Floats are fp64 whatever their `kind`, which is the data type that the formula sees."""

    __slots__ = ("is_stored", "kind", "values")

    def __init__(self, values: Array, kind: str = "double", is_stored: bool = False) -> None:
        self.values: Array = np.asarray(values)
        self.kind = kind
        self.is_stored = is_stored  # It is an output's own memory, so `+=` rounds to its type.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray  # For helpers that ask `isinstance`.

    @property
    def dtype(self) -> np.dtype[Any]:
        own: np.dtype[Any] = self.values.dtype
        return numpy_type(self.kind) if own.kind == "f" else own

    @_step
    def astype(self, dtype: Any, *_: Any, **__: Any) -> "Traced":
        noise, values, kind = NOISE.get(), self.values, float_kind(dtype)
        if kind:
            return Traced(noise.cast(np.array(values, np.float64), kind), kind)
        if np.dtype(dtype).kind == "c":
            return Traced(values.astype(complex))
        if is_real(values):
            noise.stepped(values)
            if np.dtype(dtype).kind in "iu" and not noise.is_silent:
                # What does not fit may wrap, as in the reference, or saturate.
                values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return Traced(values.astype(dtype))

    @_step
    def view(self, dtype: Any = None) -> "Traced":
        if dtype is None or not (is_real(self.values) or float_kind(dtype)):
            return Traced(self.values.view(dtype or self.values.dtype), self.kind)
        NOISE.get().stepped(self.values)
        bits = self.values.astype(self.dtype).view(dtype)
        kind = float_kind(dtype)
        return Traced(bits.astype(np.float64), kind) if kind else Traced(bits)

    @_step
    def through(self, name: str, function: Callable[[Array], Array]) -> "Traced":
        """A library function for which NumPy has no ufunc."""
        if name not in FUNCTIONS:
            raise Unseen(name)
        return Traced(NOISE.get().function(name, function(self.values), self.values), self.kind)

    @_step
    def item(self, *at: Any) -> Any:
        found = self.values.item(*at)
        return Traced(found, self.kind) if is_real(found) else found

    def tolist(self) -> Any:
        if not is_real(self.values):
            return self.values.tolist()
        return [row.tolist() for row in self] if self.values.ndim else self

    def __getattr__(self, name: str) -> Any:
        if name in _FACTS:
            return getattr(self.values, name)
        if name in _VIEWS:
            return Traced(getattr(self.values, name), self.kind)
        if name == "flat":
            return self.reshape(-1)
        if name in _OWN_METHODS:
            return partial(_moved, getattr(np.ndarray, name), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if not callable(function := getattr(np, name, None)):
            raise Unseen(f"an array's {name}")
        return partial(call, function, self)

    @_step
    def __getitem__(self, at: Any) -> "Traced":
        return Traced(self.values[plain(at)], self.kind)

    @_step
    def __setitem__(self, at: Any, value: Any) -> None:
        if self.is_stored and type(value) is Traced and value.size == self.size:
            value = value.astype(self.dtype)
        value = plain(value)
        if is_real(value) and not is_real(self.values):
            NOISE.get().stepped(value)
        self.values[plain(at)] = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **how: Any) -> Any:
        return apply(ufunc, method, *args, **how)

    def __array_function__(self, function: Any, _: Any, args: Any, how: Mapping[str, Any]) -> Any:
        return call(function, *args, **how)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if is_real(self.values):
            raise Unseen("code that takes an array out of NumPy's sight")
        return np.array(self.values, dtype, copy=copy)

    def __float__(self) -> float:
        if is_real(self.values):
            raise Unseen("code that takes a Python float from an array")
        return float(self.values)

    def __bool__(self) -> bool:
        return bool(self.astype(bool).values if is_real(self.values) else self.values)

    def __int__(self) -> int:
        return int(self.astype(np.int64).values.item())

    def __index__(self) -> int:
        return int(self.values.__index__())

    def __round__(self, decimals: int | None = None) -> Any:
        return int(self.round()) if decimals is None else self.round(decimals)

    def __hash__(self) -> int:
        return hash(self.__index__())

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[at] for at in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    @_step
    def __copy__(self, _: Any = None) -> "Traced":
        return Traced(self.values.copy(), self.kind)

    __deepcopy__ = __copy__

    def __format__(self, spec: str) -> str:
        return format(self.values, spec)

    def __repr__(self) -> str:
        return repr(self.values)

    def _updated(self, ufunc: np.ufunc, other: Any) -> Any:
        """One with no dims stands for a NumPy scalar, which `+=` replaces."""
        return ufunc(self, other, out=(self,)) if self.values.ndim else ufunc(self, other)

    def __iadd__(self, other: Any) -> Any:
        return self._updated(np.add, other)

    def __isub__(self, other: Any) -> Any:
        return self._updated(np.subtract, other)

    def __imul__(self, other: Any) -> Any:
        return self._updated(np.multiply, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._updated(np.divide, other)


def float_kind(dtype: Any) -> str | None:
    """hipDNN's name for a floating type of NumPy's or ml_dtypes'."""
    if isinstance(dtype, str) and dtype in ALIASES:
        name = ALIASES[dtype]
    else:
        found = np.dtype(dtype)
        name = "double" if found == np.longdouble else ALIASES.get(found.name, "boolean")
    return name if DATA_TYPES[name].is_float else None


@_step
def constant(values: Array) -> Traced:
    """A table that the formula did not compute, and that a kernel holds."""
    kind = float_kind(values.dtype)
    if kind is None:
        return Traced(values.copy())
    return Traced(NOISE.get().constant(np.array(values, np.float64)), kind)


def plain(x: Any) -> Any:
    """An argument with no `Traced` in it."""
    kind = type(x)
    if kind is Traced:
        return x.values
    if kind in _AS_THEY_ARE:
        return x
    if kind is float:
        return NOISE.get().constant(x)
    if kind is tuple or kind is list:
        return kind(map(plain, x))
    if isinstance(x, np.generic) and not isinstance(x, np.integer):  # Its type may widen an array.
        return plain(x.item())
    if kind is np.ndarray and x.dtype.kind != "b" and float_kind(x.dtype):
        wide = x.astype(np.float64)
        if x.size > 1 and not np.array_equal(wide.astype(np.float32), wide, equal_nan=True):
            raise Unseen("an array that was computed out of NumPy's sight")
        return NOISE.get().constant(wide)
    return x


@_step
def apply(ufunc: np.ufunc, method: str, *args: Any, out: Any = None, **how: Any) -> Any:
    """A ufunc, or one of its methods."""
    noise, name = NOISE.get(), ufunc.__name__
    is_usual = method == "__call__" and len(args) == ufunc.nin and out is None and not how
    if is_usual and name not in COMPOSITES and name not in OF_FLOATS:
        return _called(noise, ufunc, args, how)
    if method == "__call__" and len(args) > ufunc.nin:
        args, out = args[: ufunc.nin], args[ufunc.nin :]
    dtype, _ = how.pop("dtype", None), how.pop("casting", None)
    where = how.pop("where", True) if method == "__call__" else True
    if method == "at":
        return ufuncs.scatter(noise, ufunc, *map(plain, args))
    if method == "outer":
        first, second = (call(np.asarray, x) for x in args)
        args, method = (first.reshape(first.shape + (1,) * second.ndim), second), "__call__"
    fused = COMPOSITES.get(name if method == "__call__" else f"{name}.{method}")
    if name in OF_FLOATS and any(is_real(plain(x)) for x in args):
        fused = OF_FLOATS[name]
    if fused:
        result = fused(call(np.asarray, args[0]), *args[1:], **how)
    elif method == "__call__":
        result = _called(noise, ufunc, args, {key: plain(x) for key, x in how.items()})
    else:
        how = {key: plain(x) for key, x in how.items()}
        found = ufuncs.reduced(noise, ufunc, method, *map(plain, args), **how)
        result = _traced(found, _widest(args))
    result = result if dtype is None else result.astype(dtype)
    return result if out is None else _stored(result, out, where)


def _called(noise: Noise, ufunc: np.ufunc, args: Any, how: Mapping[str, Any]) -> Any:
    operands = [
        x.values if type(x) is Traced and not noise.may_narrow else _operand(x) for x in args
    ]
    if ufunc.signature and (rule := rule_for(ufunc)):
        return _traced(rule(noise, *operands, **how), _widest(args))
    return _traced(ufuncs.called(noise, ufunc, *operands), _widest(args))


@_step
def call(function: Callable[..., Any], *args: Any, **how: Any) -> Any:
    """Any function of NumPy's or SciPy's."""
    if isinstance(function, np.ufunc):
        return apply(function, "__call__", *args, **how)
    name, out = getattr(function, "__name__", type(function).__name__), how.pop("out", None)
    how.pop("like", None)
    if name == "arange":  # Noise in its ends could change its length.
        args = tuple(Traced(x) if isinstance(x, float) else x for x in args)
    if fused := COMPOSITES.get(name):
        first = args[:1] if not args or callable(args[0]) else [call(np.asarray, args[0])]
        result = fused(*first, *args[1:], **how)
    elif name in _CONVERSIONS:
        result = _converted(function, *args, **how)
    elif rule := rule_for(function) if hasattr(function, "__name__") else None:
        result = _moved(partial(rule, NOISE.get()), *map(_held, args), **how)
    elif name in EXACT:
        result = _moved(function, *args, **how)
    else:
        result = _other(function, name, args, how)
    return result if out is None else _stored(result, out, True)


def _other(function: Callable[..., Any], name: str, args: Any, how: Mapping[str, Any]) -> Any:
    """With no rule, it may take only integers and constants, and may round nothing."""
    floats = [x.values for x in _among((args, tuple(how.values()))) if is_real(x.values)]
    if name in STEPS:
        NOISE.get().stepped(0.0, *floats)
        return _moved(function, *args, **how)
    if name in ("result_type", "finfo", "iinfo", "can_cast"):
        return function(*(x.dtype if type(x) is Traced else x for x in args), **how)
    if floats:
        raise Unseen(name)
    found = function(*plain(args), **{key: plain(x) for key, x in how.items()})
    try:
        return _traced(plain(found) if isinstance(found, np.ndarray | tuple | list) else found)
    except Unseen:
        raise Unseen(name) from None


@_step
def _moved(function: Callable[..., Any], *args: Any, **how: Any) -> Any:
    """A floating type among the arguments says how the result looks, and is no rounding."""
    if not how and not any(isinstance(x, _TYPES) for x in args):
        return _traced(function(*map(plain, args)), _widest(args))
    kinds = [kind for x in (*args, how.get("dtype")) if _is_type(x) and (kind := float_kind(x))]
    if isinstance(how.get("dtype"), str) and (kind := float_kind(how["dtype"])):
        kinds, how["dtype"] = [kind], np.float64

    def argument(x: Any) -> Any:
        return np.float64 if _is_type(x) and float_kind(x) else plain(x)

    found = function(*map(argument, args), **{key: argument(x) for key, x in how.items()})
    return _traced(found, kinds[0] if kinds else _widest(args))


def _converted(function: Callable[..., Any], *args: Any, **how: Any) -> Traced:
    """With a type, it is a cast."""
    count = 1 + (function is np.full)
    dtype = args[count] if len(args) > count else how.pop("dtype", None)
    if function is np.asarray and dtype is None and type(args[0]) is Traced:
        return args[0]
    result: Traced = _moved(function, *args[:count], **how)
    if dtype is None:
        return result
    is_same = result.values.dtype == np.float64 and float_kind(dtype) == "double"
    return Traced(result.values) if is_same else result.astype(dtype)


def _stored(result: Any, out: Any, where: Any) -> Any:
    [target] = out if type(out) is tuple else [out]
    if type(target) is not Traced:
        raise Unseen("an array that was made out of NumPy's sight")
    if target.is_stored and is_real(target.values):
        result = result.astype(target.dtype)
    np.copyto(target.values, result.values, where=plain(where))
    return target


def _operand(x: Any) -> Array:
    return np.asarray(plain(x)) if type(x) in (list, tuple, range) else plain(_held(x))


def _held(x: Any) -> Any:
    """A table may be cast to the type of the values that it meets."""
    if type(x) is Traced and NOISE.get().may_narrow and x.values.dtype.kind == "f":
        return x if is_narrow(x.values) else Traced(NOISE.get().constant(x.values), x.kind)
    return x


def _traced(found: Any, kind: str = "double") -> Any:
    if isinstance(found, _NUMPYS):
        is_other_float = found.dtype.char in "efg"
        return Traced(found.astype(np.float64) if is_other_float else found, kind)
    if isinstance(found, tuple | list):
        items = [_traced(item, kind) for item in found]
        return type(found)(*items) if hasattr(found, "_fields") else type(found)(items)
    return found


def _among(args: Any) -> Iterator[Traced]:
    for x in args:
        if type(x) is Traced:
            yield x
        elif type(x) in (tuple, list):
            yield from _among(x)


def _widest(args: Any) -> str:
    widest = None
    for x in _among(args):
        is_other = x.kind != widest and x.values.dtype.kind == "f"
        if is_other and (not widest or DATA_TYPES[x.kind].precision > DATA_TYPES[widest].precision):
            widest = x.kind
    return widest or "double"


def _is_type(x: Any) -> bool:
    return isinstance(x, _TYPES)
