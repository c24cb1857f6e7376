"""NumPy's and SciPy's fused functions, in steps that can be seen. Their arrays are traced."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hipclaim_reference.bounds.noise import Unseen
from hipclaim_reference.bounds.phases import Array

Axis = int | tuple[int, ...] | None


def _reduction(ufunc: np.ufunc) -> Callable[..., Array]:
    def reduce(a: Array, axis: Axis = None, dtype: Any = None, **how: Any) -> Array:
        return ufunc.reduce(_widened(a, dtype), axis=axis, **how)

    return reduce


def _scan(ufunc: np.ufunc) -> Callable[..., Array]:
    def scan(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
        return ufunc.accumulate(_widened(a.ravel() if axis is None else a, dtype), axis=axis or 0)

    return scan


def _widened(a: Array, dtype: Any) -> Array:
    """An accumulator's type earns nothing: a plan that sums in 16 bits must declare it."""
    return a if dtype is None else a.astype(np.int64 if np.dtype(dtype).kind in "iu" else float)


def _count(a: Array, total: Array, axis: Axis, how: dict[str, Any]) -> Array:
    if "where" in how:
        return np.sum(np.ones_like(a, dtype=int), axis, **how)
    return a.size // max(total.size, 1)


def _mean(a: Array, axis: Axis = None, dtype: Any = None, **how: Any) -> Array:
    total = np.sum(a, axis, **how)
    return total / _count(a, total, axis, how)


def _var(
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    correction: float = 0,
    **how: Any,
) -> Array:
    total = np.sum(np.square(a - _mean(a, axis, **(how | {"keepdims": True}))), axis, **how)
    return total / (_count(a, total, axis, how) - ddof - correction)


def _average(
    a: Array, axis: Axis = None, weights: Array = None, *, keepdims: bool = False
) -> Array:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    weights = np.asarray(weights, like=a)
    if weights.shape != a.shape and isinstance(axis, int):
        weights = weights.reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
    total = np.sum(np.broadcast_to(weights, a.shape), axis, keepdims=keepdims)
    return np.sum(a * weights, axis, keepdims=keepdims) / total


def _vector_norm(x: Array, *, axis: Axis = None, keepdims: bool = False, ord: float = 2) -> Array:
    size = abs(x)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(size, axis, keepdims=keepdims)
    if ord in (0, 1):
        return np.sum(size if ord else (size != 0) * 1.0, axis, keepdims=keepdims)
    total = np.sum(size**ord, axis, keepdims=keepdims)
    return np.sqrt(total) if ord == 2 else total ** (1 / ord)


def _norm(x: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Array:
    if ord in (None, "fro"):
        return _vector_norm(x, axis=axis, keepdims=keepdims)
    if (x.ndim if axis is None else np.size(axis)) > 1:
        raise Unseen(f"the matrix norm {ord}")
    return _vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def _diff(
    a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Array:
    a = np.moveaxis(a, axis, -1)

    def edge(x: Array) -> Array:
        return np.moveaxis(x, axis, -1) if np.ndim(x) else np.full_like(a[..., :1], x)

    parts = [edge(prepend)] if prepend is not None else []
    a = np.concatenate([*parts, a, *([] if append is None else [edge(append)])], -1)
    for _ in range(n):
        a = a[..., 1:] != a[..., :-1] if a.dtype == bool else a[..., 1:] - a[..., :-1]
    return np.moveaxis(a, -1, axis)


def _linspace(
    start: Array, stop: Array, num: int = 50, endpoint: bool = True, dtype: Any = None
) -> Array:
    steps = np.arange(num, like=start).reshape(-1, *[1] * max(start.ndim, np.ndim(stop)))
    points = start + steps * ((stop - start) / max(num - endpoint, 1))
    if endpoint and num > 1:
        points[-1] = stop
    return points if dtype is None else points.astype(dtype)


def _logspace(
    start: Array, stop: Array, num: int = 50, endpoint: bool = True, base: float = 10.0
) -> Array:
    return base ** _linspace(start, stop, num, endpoint)


def _geomspace(start: Array, stop: Array, num: int = 50, endpoint: bool = True) -> Array:
    return start * (stop / start) ** _linspace(np.zeros((), like=start), 1.0, num, endpoint)


def _round(a: Array, decimals: int = 0) -> Array:
    if a.dtype.kind in "biu" and decimals >= 0:
        return a
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


def _median(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    ordered, count = np.sort(a, axis), a.size if axis is None else a.shape[axis]
    low, high = (np.take(ordered, at, axis) for at in ((count - 1) // 2, count // 2))
    middle = low if count % 2 else (low + high) / 2
    axes = tuple(range(a.ndim)) if axis is None else axis
    return np.expand_dims(middle, axes) if keepdims else middle


def _quantile(a: Array, q: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    if np.ndim(q):
        return np.stack([_quantile(a, each, axis, keepdims=keepdims) for each in q])
    ordered, count = np.sort(a, axis), a.size if axis is None else a.shape[axis]
    place = np.asarray(q, like=a) * (count - 1)
    below = np.clip(place.astype(np.int64), 0, count - 1)
    low, high = (np.take(ordered, at, axis) for at in (below, np.minimum(below + 1, count - 1)))
    found = low + (high - low) * (place - below)
    axes = tuple(range(a.ndim)) if axis is None else axis
    return np.expand_dims(found, axes) if keepdims else found


def _percentile(a: Array, q: Array, *args: Any, **how: Any) -> Array:
    return _quantile(a, np.asarray(q, like=a) / 100, *args, **how)


def _polyval(p: Array, x: Array) -> Array:
    total = np.zeros_like(x)
    for coefficient in p:
        total = total * x + coefficient
    return total


def _cross(a: Array, b: Array, *, axis: int = -1) -> Array:
    def turned(x: Array, by: int) -> Array:
        if x.shape[axis] != 3:
            raise Unseen("cross of vectors that do not have three elements")
        return np.roll(x, -by, axis)

    b = np.asarray(b, like=a)
    return turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1)


def _along_axis(
    function: Callable[..., Array], axis: int, a: Array, *args: Any, **how: Any
) -> Array:
    rows = np.moveaxis(a, axis, -1)
    found = np.stack([function(row, *args, **how) for row in rows.reshape(-1, rows.shape[-1])])
    found = found.reshape(*rows.shape[:-1], *found.shape[1:])
    added = range(a.ndim - 1, found.ndim)
    return np.moveaxis(found, added, range(axis % a.ndim, axis % a.ndim + len(added)))


def _shifted(x: Array, axis: Axis) -> tuple[Array, Array]:
    largest = np.max(x, axis, keepdims=True)
    largest = np.where(np.isfinite(largest), largest, 0.0)
    return x - largest, largest


def _logsumexp(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    shifted, largest = _shifted(a, axis)
    found = np.log(np.sum(np.exp(shifted), axis, keepdims=True)) + largest
    return found if keepdims else np.squeeze(found, axis)


def _softmax(x: Array, axis: Axis = None) -> Array:
    powers = np.exp(_shifted(x, axis)[0])
    return powers / np.sum(powers, axis, keepdims=True)


def _log_softmax(x: Array, axis: Axis = None) -> Array:
    shifted = _shifted(x, axis)[0]
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def _logcumsumexp(a: Array, axis: int = 0) -> Array:
    rows = np.moveaxis(a * 1.0, axis, 0)
    for at in range(1, len(rows)):
        rows[at] = np.logaddexp(rows[at - 1], rows[at])
    return np.moveaxis(rows, 0, axis)


def _xlogy(x: Array, y: Array) -> Array:
    return np.where(x == 0, 0.0, x * np.log(y))


_sum = _reduction(np.add)

COMPOSITES: dict[str, Callable[..., Array]] = {
    "sum": _sum,
    "prod": _reduction(np.multiply),
    "cumsum": _scan(np.add),
    "cumprod": _scan(np.multiply),
    "cumulative_sum": _scan(np.add),
    "cumulative_prod": _scan(np.multiply),
    "mean": _mean,
    "var": _var,
    "std": lambda *args, **how: np.sqrt(_var(*args, **how)),
    "nansum": lambda a, axis=None, **how: _sum(np.where(np.isnan(a), 0.0, a), axis, **how),
    "nanmean": lambda a, axis=None, **how: _mean(a, axis, where=~np.isnan(a), **how),
    "average": _average,
    "median": _median,
    "quantile": _quantile,
    "percentile": _percentile,
    "polyval": _polyval,
    "cross": _cross,
    "ptp": lambda a, axis=None, **how: np.max(a, axis, **how) - np.min(a, axis, **how),
    "norm": _norm,
    "vector_norm": _vector_norm,
    "trace": lambda a, *args, **how: _sum(np.diagonal(a, *args, **how), -1),
    "outer": lambda a, b: a.reshape(-1, 1) * np.asarray(b, like=a).reshape(1, -1),
    "diff": _diff,
    "linspace": _linspace,
    "logspace": _logspace,
    "geomspace": _geomspace,
    "round": _round,
    "around": _round,
    "astype": lambda x, dtype, copy=True: x.astype(dtype),
    "apply_along_axis": _along_axis,
    "sinc": lambda x: np.where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x)),
    "logaddexp.reduce": lambda a, axis=0, **how: _logsumexp(a, axis, **how),
    "logaddexp.accumulate": _logcumsumexp,
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "softplus": lambda x: np.logaddexp(x, 0.0),
    "log_expit": lambda x: -np.logaddexp(-x, 0.0),
    "logit": lambda x: np.log(x / (1 - x)),
    "xlogy": _xlogy,
    "xlog1py": lambda x, y: np.where(x == 0, 0.0, x * np.log1p(y)),
    "entr": lambda x: np.where(x < 0, -np.inf, -_xlogy(x, x)),
    "rel_entr": lambda x, y: _xlogy(x, x / y),
}
# These are exact on integers, and so are not taken apart there.
OF_FLOATS: dict[str, Callable[..., Array]] = {
    "floor_divide": lambda a, b: np.floor(a / b),
    "divmod": lambda a, b: (np.floor(a / b), a % b),
}
