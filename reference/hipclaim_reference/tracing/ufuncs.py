"""NumPy's and SciPy's ufuncs on plain fp64 arrays, each with the noise of its kind."""

from functools import cache
from typing import Any

import numpy as np

from hipclaim_reference.bounds.drift import Addends
from hipclaim_reference.bounds.noise import FUNCTIONS, Noise, Unseen
from hipclaim_reference.bounds.phases import Array

_EXACT = {
    *("negative", "positive", "absolute", "fabs", "conjugate", "ldexp"),
    *("maximum", "minimum", "fmax", "fmin", "isnan", "isinf", "isfinite"),
}
_STEPS = {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
    *("floor", "ceil", "rint", "trunc", "sign", "signbit", "copysign", "heaviside"),
    *("frexp", "modf"),
}
_PRODUCTS = {"multiply", "square", "deg2rad", "rad2deg", "radians", "degrees"}
_ALIASES = {"float_power": "power", "psi": "digamma"}


def is_real(x: Any) -> bool:
    """Whether it is floating, and so may be rounded."""
    return x.dtype.kind in "fc" if hasattr(x, "dtype") else isinstance(x, float | complex)


def is_complex(x: Any) -> bool:
    return x.dtype.kind == "c" if hasattr(x, "dtype") else isinstance(x, complex)


@cache
def _keeps_integers(ufunc: np.ufunc) -> bool:
    return any(types[-1] not in "efdgFDGO" for types in ufunc.types)


def called(noise: Noise, ufunc: np.ufunc, *operands: Array) -> Array:
    name, reals = _ALIASES.get(ufunc.__name__, ufunc.__name__), list(map(is_real, operands))
    if not any(reals) and _keeps_integers(ufunc):
        return ufunc(*operands)
    if not all(reals) and name != "ldexp":  # NumPy would take an int8 or a bool to fp16.
        operands = tuple(x if real else x * 1.0 for x, real in zip(operands, reals, strict=True))
    first, last = operands[0], operands[-1]
    is_cube = name == "power" and type(last) is float and last == 3  # `power` is slow at it.
    out = first * first * first if is_cube else ufunc(*operands)
    if is_complex(first if name == "absolute" else out):
        return _complex(noise, name, out, operands)
    if name in ("add", "subtract"):
        return noise.added(out, first, last)
    if name in _PRODUCTS:
        return noise.multiplied(out, first, last if name in ("multiply", "square") else np.pi)
    if name in FUNCTIONS:
        return noise.function(name, out, *operands)
    if name in _STEPS:
        noise.stepped(*operands)
    elif name not in _EXACT:
        raise Unseen(name)
    return out


def reduced(noise: Noise, ufunc: np.ufunc, method: str, x: Array, *args: Any, **how: Any) -> Array:
    """For the methods `reduce`, `accumulate` and `reduceat`."""
    apply, name = getattr(ufunc, method), ufunc.__name__
    out = apply(x, *args, **how)
    if not is_real(x) or name in _EXACT:
        return out
    if name in _STEPS:
        noise.stepped(x)
        return out
    if name not in ("add", "multiply") or np.iscomplexobj(x):
        raise Unseen(f"{name}.{method}")
    if noise.is_silent:
        return out
    if "initial" in how:
        how["initial"] *= how["initial"]
    if method == "reduce":
        terms = max(1, x.size // max(1, out.size))
    else:
        terms = getattr(np.add, method)(np.ones(x.shape), *args, **how)
    if name == "multiply":
        return noise.product(out, terms)
    squares = apply(x * x, *args, **how)
    addends = None if method == "reduceat" else _addends(method, x, *args, **how)
    return noise.summed(out, squares, terms, bool((x < 0).any()), addends=addends)


def _addends(method: str, x: Array, axis: Any = 0, *_: Any, **how: Any) -> Addends:
    if "where" in how:
        x = np.where(how["where"], x, 0.0)
    axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())
    return Addends(x, axes, method == "accumulate")


def scatter(noise: Noise, ufunc: np.ufunc, target: Array, at: Any, *values: Array) -> None:
    """`ufunc.at`, in place."""
    name = ufunc.__name__
    if not is_real(target) or name in _EXACT:
        if not is_real(target):
            noise.stepped(0.0, *values)
        ufunc.at(target, at, *values)
        return
    if name not in ("add", "subtract") or np.iscomplexobj(target):
        raise Unseen(f"{name}.at")
    squares, terms = target * target, (target != 0) * 1.0
    ufunc.at(target, at, *values)
    if not noise.is_silent:
        np.add.at(squares, at, np.square(values[0], dtype=float))
        np.add.at(terms, at, 1.0)
        sums = noise.summed(target[at], squares[at], terms[at])
        target[at] = np.where(terms[at] > 1, sums, target[at])


def _complex(noise: Noise, name: str, out: Array, operands: tuple[Array, ...]) -> Array:
    """Each part is a sum of terms as large as the whole."""
    if name in ("negative", "positive", "conjugate"):
        return out
    if name == "absolute":
        return noise.function("hypot", out, operands[0].real, operands[0].imag)
    if name in ("add", "subtract"):
        a, b = operands
        return noise.added(out.real, a.real, b.real) + 1j * noise.added(out.imag, a.imag, b.imag)
    if name not in ("multiply", "square", "divide", "exp"):
        raise Unseen(f"{name} of complex numbers")
    size = abs(out)
    return noise.added(out.real, size, size) + 1j * noise.added(out.imag, size, size)
