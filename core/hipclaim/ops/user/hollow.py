"""Arrays that have a shape and a type, but one element of memory, for a trial of a large case.

What is computed from one is hollow too, and its value means nothing.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

# An array with no more elements is simply made.
FEW = 2**12
_NOTHING = np.dtype([])  # An array of these takes no memory, and NumPy still checks its shape.
_METHODS = "mean var std argmax argmin argsort cumsum round repeat dot take".split()  # noqa: SIM905
Shape = tuple[int, ...]


class Hollow(np.ndarray[Any, Any]):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        out = options.pop("out", None)
        if method == "at":
            return None
        arrays = [np.shape(each) for each in given]
        if method == "reduce":
            shape = _reduced(arrays[0], options.get("axis", 0), options.get("keepdims", False))
        elif method == "accumulate":
            shape = arrays[0]
        elif method == "outer":
            shape = arrays[0] + arrays[1]
        elif ufunc is np.matmul:
            shape = _product(*arrays)
        elif method == "__call__" and not ufunc.signature:
            shape = np.broadcast_shapes(*arrays)
        else:
            raise NotImplementedError(f"{ufunc.__name__}.{method} needs an array's values")
        options.pop("where", None)
        sample = getattr(ufunc, method)(*map(_corner, given), **options)
        return out[0] if out else _like(sample, shape)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, given: Any, options: Any
    ) -> Any:
        name = function.__name__
        if name in _MOVES:
            many = isinstance(given[0], list | tuple)
            parts = given[0] if many else [given[0]]
            empty = [*map(_empty, parts)] if many else _empty(given[0])
            shape = function(empty, *map(_plain, given[1:]), **options).shape
            return hollow(shape, np.result_type(*map(_corner, parts)).type(1))
        if name not in _SHAPES:  # Most others are made of views and of the operations here.
            return _kept(super().__array_function__(function, types, given, options))
        shape = _SHAPES[name](*given, **options)
        if name in ("take", "pad", "partition", "argpartition"):  # One element is too few.
            return hollow(shape, np.int64(0) if name == "argpartition" else given[0].dtype.type(1))
        corners = {key: _corner(value) for key, value in options.items()}
        return _like(function(*map(_corner, given), **corners), shape)

    def __getitem__(self, key: Any) -> Any:
        keys = tuple(map(_plain, key)) if isinstance(key, tuple) else _plain(key)
        return hollow(_empty(self)[keys].shape, self.dtype.type(1))

    def __setitem__(self, key: Any, values: Any) -> None:
        pass

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return hollow(self.shape, np.ones((), dtype)[()])

    def copy(self, *_: Any, **__: Any) -> Any:
        return self

    def flatten(self, *_: Any, **__: Any) -> Any:
        return self.reshape(-1)

    ravel = flatten


def _as_function(name: str) -> Callable[..., Any]:
    return lambda *given, **options: getattr(np, name)(*given, **options)


for _name in _METHODS:
    setattr(Hollow, _name, _as_function(_name))


def hollow(shape: Sequence[int], value: Any) -> Any:
    if prod(shape) <= FEW:
        return np.full(shape, value)[()]
    return np.broadcast_to(value, shape).view(Hollow)


def _like(sample: Any, shape: Sequence[int]) -> Any:
    if isinstance(sample, tuple):
        return tuple(_like(each, shape) for each in sample)
    # Zero is an index into anything.
    dtype = np.asarray(sample).dtype
    return hollow(shape, dtype.type(dtype.kind not in "iu"))


def _kept(result: Any) -> Any:
    """A view that lost its class is hollow still."""
    is_bare = type(result) is np.ndarray and result.size > FEW and not any(result.strides)
    return result.view(Hollow) if is_bare else result


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Hollow) else value


def _empty(value: Any) -> Any:
    return np.empty(np.shape(value), _NOTHING)


def _corner(value: Any) -> Any:
    """Its first element, in as many axes."""
    if not isinstance(value, np.ndarray):
        return value
    return np.array(_plain(value)[(slice(1),) * value.ndim])


def _reduced(shape: Shape, axis: Any, keep: bool) -> Shape:
    axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape))
    return tuple(1 if at in axes else n for at, n in enumerate(shape) if keep or at not in axes)


def _product(a: Shape, b: Shape) -> Shape:
    if a[-1] != b[-2:][0]:
        raise ValueError(f"matmul: the shapes {a} and {b} do not match")
    return (*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _summed(subscripts: str, shapes: Sequence[Shape]) -> Shape:
    terms, arrow, result = subscripts.replace(" ", "").partition("->")
    sizes: dict[str, int] = {}
    batch: Shape = ()
    for term, shape in zip(terms.split(","), shapes, strict=True):
        before, _, after = term.partition("...")
        end = len(shape) - len(after)
        batch = np.broadcast_shapes(batch, shape[len(before) : end])
        for letter, size in zip(before + after, shape[: len(before)] + shape[end:], strict=True):
            (sizes[letter],) = np.broadcast_shapes(sizes.get(letter, 1), size)
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in sizes if terms.count(letter) == 1))
    before, dots, after = result.partition("...")
    return (*(sizes[c] for c in before), *(batch if dots else ()), *(sizes[c] for c in after))


def _along(a: Any, axis: Any = None, *_: Any, keepdims: bool = False, **__: Any) -> Shape:
    return _reduced(np.shape(a), axis, keepdims)


def _same_or_flat(a: Any, axis: Any) -> Shape:
    return (np.size(a),) if axis is None else np.shape(a)


def _broadcast(*given: Any, **options: Any) -> Shape:
    return np.broadcast_shapes(*map(np.shape, (*given, *options.values())))


def _taken(a: Any, indices: Any, axis: Any = None, **_: Any) -> Shape:
    shape = _same_or_flat(a, axis)
    [at] = normalize_axis_tuple(axis or 0, len(shape))
    return (*shape[:at], *np.shape(indices), *shape[at + 1 :])


def _dotted(a: Any, b: Any) -> Shape:
    if not (np.ndim(a) and np.ndim(b)):
        return _broadcast(a, b)
    return (*_product(a.shape, b.shape[-2:])[: a.ndim - 1], *b.shape[:-2], *b.shape[1:][-1:])


def _contracted(a: Any, b: Any, axes: Any = 2) -> Shape:
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return _reduced(a.shape, left, False) + _reduced(b.shape, right, False)


def _padded(array: Any, pad_width: Any, *_: Any, **__: Any) -> Shape:
    return tuple(array.shape + np.broadcast_to(pad_width, (array.ndim, 2)).sum(1))


def _named(names: str, rule: Callable[..., Shape]) -> dict[str, Callable[..., Shape]]:
    return dict.fromkeys(names.split(), rule)


# NumPy's functions that only move elements, and so can work on an array of nothing.
_MOVES = {"concatenate", "stack", "hstack", "vstack", "repeat", "tile"}
# For others, the result's shape from the arguments.
_SHAPES: dict[str, Callable[..., Shape]] = {
    **_named("mean var std median argmax argmin count_nonzero ptp", _along),
    **_named("roll copy round around nan_to_num triu tril", lambda a, *_, **__: np.shape(a)),
    **_named(
        "zeros_like ones_like empty_like full_like",
        lambda a, *_, shape=None, **__: np.broadcast_shapes(shape or np.shape(a)),
    ),
    **_named("sort argsort", lambda a, axis=-1, *_, **__: _same_or_flat(a, axis)),
    **_named("partition argpartition", lambda a, kth, axis=-1, **_: _same_or_flat(a, axis)),
    **_named("cumsum cumprod", lambda a, axis=None, *_, **__: _same_or_flat(a, axis)),
    **_named("where clip", _broadcast),
    "norm": lambda x, ord=None, axis=None, keepdims=False: _reduced(x.shape, axis, keepdims),
    "outer": lambda a, b: (np.size(a), np.size(b)),
    "einsum": lambda subscripts, *arrays, **_: _summed(subscripts, [*map(np.shape, arrays)]),
    "take": _taken,
    "dot": _dotted,
    "tensordot": _contracted,
    "pad": _padded,
}
