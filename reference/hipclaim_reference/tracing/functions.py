"""NumPy's functions on plain fp64 arrays: those that only move values, and those that sum."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hipclaim_reference.bounds.noise import Noise, Unseen
from hipclaim_reference.bounds.phases import Array
from hipclaim_reference.tracing.ufuncs import is_real


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They move, pick or describe values, or make arrays of constants.
EXACT = _names("""
    reshape ravel flatten transpose permute_dims matrix_transpose swapaxes moveaxis rollaxis squeeze
    expand_dims atleast_1d atleast_2d atleast_3d broadcast_to broadcast_arrays copy resize
    concatenate concat stack hstack vstack dstack column_stack block append insert delete unstack
    split array_split hsplit vsplit dsplit tile repeat roll flip fliplr flipud rot90 meshgrid
    take take_along_axis put put_along_axis putmask place copyto compress extract choose select
    diag diagflat diagonal fill_diagonal tril triu sliding_window_view as_strided real imag
    max min amax amin nanmax nanmin sort partition nan_to_num isposinf isneginf where clip pad
    shape ndim size iscomplexobj isrealobj isscalar shares_memory may_share_memory
    array asarray asanyarray ascontiguousarray asfortranarray fromiter
    zeros ones full zeros_like ones_like full_like eye identity tri
    """)
# Their results jump as a float moves.
STEPS = _names("""
    all any nonzero flatnonzero argwhere count_nonzero searchsorted digitize isin unique lexsort
    isclose allclose array_equal fix
    """)
# Linear in each array that they are given.
_CONTRACTIONS = _names(
    "matmul dot vdot inner tensordot einsum vecdot matvec vecmat convolve correlate kron"
)
_FOURIER = _names("fft ifft rfft irfft")
_PLAIN_PADDING = ("constant", "edge", "reflect", "symmetric", "wrap")
# From this many elements on, it pays for einsum to plan its products.
_PLANNED = 2**13


def rule_for(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """What to call in its place, with the noise and then its arguments."""
    name = function.__name__
    if name == "matmul":
        return partial(_multiplied, function)
    if name in _CONTRACTIONS:
        return partial(_contracted, function)
    if name in _FOURIER:
        return partial(_transformed, function)
    return _RULES.get(name)


def _multiplied(function: Callable[..., Any], noise: Noise, *args: Any, **how: Any) -> Array:
    """A short way for two arrays of floats, since a recurrence takes it for every token."""
    a, b, *more = args
    if (
        more
        or how
        or not (type(a) is type(b) is np.ndarray and a.dtype.char == b.dtype.char == "d")
    ):
        return _contracted(function, noise, *args, **how)
    out = function(noise.operand(a), noise.operand(b))
    if noise.is_silent:
        return out
    squares, terms = function(a * a, b * b), max(a.shape[-1], 1)
    return noise.contracted(out, squares, terms, lambda: function(a != 0, (b != 0) * 1.0))


def _contracted(function: Callable[..., Any], noise: Noise, *args: Any, **how: Any) -> Array:
    name = function.__name__
    places = [at for at, x in enumerate(args) if isinstance(x, np.ndarray)]
    arrays = [args[at] for at in places]
    if name == "einsum":
        how["optimize"] = len(arrays) > 1 and max(x.size for x in arrays) >= _PLANNED
    if not any(map(is_real, arrays)):
        return function(*args, **how)
    if any(map(np.iscomplexobj, arrays)):
        raise Unseen(f"{name} of complex numbers")

    def of(operands: list[Array]) -> Array:
        replaced = dict(zip(places, operands, strict=True))
        return function(*(replaced.get(at, x) for at, x in enumerate(args)), **how)

    arrays = [np.asarray(x, np.float64) for x in arrays]
    out = of([noise.operand(x) for x in arrays] if len(arrays) > 1 else arrays)
    if noise.is_silent:
        return out
    if name in ("matmul", "matvec"):
        terms = arrays[0].shape[-1]
    elif name == "einsum" and isinstance(args[0], str) and "." not in args[0] and "->" in args[0]:
        inputs, kept = args[0].replace(" ", "").split("->")
        sizes = zip(inputs.replace(",", ""), (n for x in arrays for n in x.shape), strict=True)
        widest = dict(sorted(sizes))
        terms = int(np.prod([size for letter, size in widest.items() if letter not in kept]))
    else:
        terms = int(np.max(of([np.ones(x.shape) for x in arrays]), initial=1))
    if terms == 1 and len(arrays) == 1:
        return out
    squares, terms = of([x * x for x in arrays]), max(terms, 1)
    return noise.contracted(out, squares, terms, lambda: of([(x != 0) * 1.0 for x in arrays]))


def _transformed(
    function: Callable[..., Any],
    noise: Noise,
    a: Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
) -> Array:
    """By Parseval's theorem, the squared terms of any one result add up to the mean square."""
    out = function(a, n, axis, norm)
    squares = np.broadcast_to(np.mean(abs(out) ** 2, axis, keepdims=True), out.shape)
    real = noise.summed(out.real, squares, out.shape[axis])
    return (
        real + 1j * noise.summed(out.imag, squares, out.shape[axis])
        if np.iscomplexobj(out)
        else real
    )


def _best(
    largest: bool, noise: Noise, a: Array, axis: int | None = None, *, keepdims: bool = False
) -> Array:
    found = noise.argmax(a.ravel() if axis is None else a, axis or 0, largest)
    axes = tuple(range(a.ndim)) if axis is None else axis
    return np.expand_dims(found, axes) if keepdims else found


def _argsort(
    noise: Noise, a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool = False
) -> Array:
    is_stable = bool(stable) or kind in ("stable", "mergesort")
    return noise.argsort(a.ravel() if axis is None else a, axis or 0, stable=is_stable)


def _bincount(noise: Noise, x: Array, weights: Array | None = None, minlength: int = 0) -> Array:
    out = np.bincount(x, weights, minlength)
    if weights is None:
        return out
    squares = np.bincount(x, weights * weights, minlength)
    return noise.summed(out, squares, np.bincount(x, None, minlength) * 1.0)


def _pad(_: Noise, array: Array, pad_width: Any, mode: str = "constant", **how: Any) -> Array:
    if mode not in _PLAIN_PADDING or how.get("reflect_type") == "odd":
        raise Unseen(f"pad with the mode {mode}")
    return np.pad(array, pad_width, mode, **how)  # type: ignore[call-overload]


def _arange(noise: Noise, *args: Any, **how: Any) -> Array:
    out = np.arange(*args, **how)
    if not is_real(out) or (out == np.round(out)).all():
        return out
    size = abs(out) + abs(out[0])
    return noise.added(out, size, size)


def _empty(function: Callable[..., Array], _: Noise, *args: Any, **how: Any) -> Array:
    """What a formula leaves unassigned has no value, and must not differ between runs."""
    out = function(*args, **how)
    out[...] = np.nan if is_real(out) else 0
    return out


_RULES: dict[str, Callable[..., Any]] = {
    "argmax": partial(_best, True),
    "argmin": partial(_best, False),
    "argsort": _argsort,
    "argpartition": lambda noise, a, kth, axis=-1: _argsort(noise, a, axis),
    "bincount": _bincount,
    "pad": _pad,
    "arange": _arange,
    "empty": partial(_empty, np.empty),
    "empty_like": partial(_empty, np.empty_like),
}
