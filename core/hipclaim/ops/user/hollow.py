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
# Functions by how the result's shape follows from the first argument's.
_REDUCTIONS = {"mean", "var", "std", "median", "argmax", "argmin", "norm", "count_nonzero", "ptp"}
_SAME_SHAPE = {"sort", "argsort", "partition", "argpartition", "cumsum", "cumprod", "roll", "copy"}
_SAME_SHAPE |= {"round", "around", "nan_to_num", "triu", "tril"}
_SAME_SHAPE |= {"zeros_like", "ones_like", "empty_like", "full_like"}
_ELEMENTWISE = {"where", "clip"}
_MOVES = {"concatenate", "stack", "hstack", "vstack", "repeat", "tile"}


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
        name, first = function.__name__, given[0] if given else self
        if name in _REDUCTIONS:
            at = 2 if name == "norm" else 1
            axis = options.get("axis", given[at] if len(given) > at else None)
            shape = _reduced(np.shape(first), axis, options.get("keepdims", False))
        elif name in _SAME_SHAPE and "shape" not in options:
            axis = options.get("axis", given[1] if len(given) > 1 else None)
            is_flat = name.startswith("cum") and axis is None
            shape = (np.size(first),) if is_flat else np.shape(first)
            given = (first, 0, *given[2:]) if name.endswith("partition") else given
        elif name in _ELEMENTWISE and len(given) > 1:
            shape = np.broadcast_shapes(*map(np.shape, (*given, *options.values())))
        elif name in _MOVES:
            plain = (_plain(each) for each in given[1:])
            empty = [*map(_empty, first)] if isinstance(first, list | tuple) else _empty(first)
            parts = first if isinstance(first, list | tuple) else [first]
            shape = function(empty, *plain, **options).shape
            return hollow(shape, np.result_type(*map(_corner, parts)).type(1))
        elif name == "dot" and min(map(np.ndim, given)) > 0:
            a, b = map(np.shape, given)
            shape = (*_product(a, b[-2:])[: len(a) - 1], *b[:-2], *b[1:][-1:])
        elif name == "tensordot":
            axes = options.get("axes", given[2] if len(given) > 2 else 2)
            left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
            shape = _reduced(first.shape, left, False) + _reduced(given[1].shape, right, False)
        elif name == "outer":
            shape = tuple(map(np.size, given))
        elif name == "take":
            axis = options.get("axis", given[2] if len(given) > 2 else None)
            source = hollow(
                (np.size(first),) if axis is None else np.shape(first), _corner(first).flat[0]
            )
            before = (slice(None),) * normalize_axis_tuple(axis or 0, source.ndim)[0]
            return hollow(_empty(source)[(*before, _plain(given[1]))].shape, source.dtype.type(1))
        elif name == "einsum" and isinstance(first, str):
            shape = _summed(first, [np.shape(each) for each in given[1:]])
        elif name == "pad":
            widths = np.broadcast_to(
                options.get("pad_width", given[1:2] and given[1]), (self.ndim, 2)
            )
            return hollow(tuple(self.shape + widths.sum(1)), self.dtype.type(1))
        else:  # Most others are made of views and of the operations above.
            return _kept(super().__array_function__(function, types, given, options))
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

    def flatten(self, *_: Any) -> Any:
        return self.reshape(-1)

    ravel = flatten


def _as_function(name: str) -> Callable[..., Any]:
    return lambda *given, **options: getattr(np, name)(*given, **options)


for _name in (
    "mean",
    "var",
    "std",
    "argmax",
    "argmin",
    "argsort",
    "cumsum",
    "round",
    "repeat",
    "dot",
    "take",
):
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


def _reduced(shape: tuple[int, ...], axis: Any, keep: bool) -> tuple[int, ...]:
    axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape))
    return tuple(1 if at in axes else n for at, n in enumerate(shape) if keep or at not in axes)


def _product(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if a[-1] != b[-2:][0]:
        raise ValueError(f"matmul: the shapes {a} and {b} do not match")
    return (*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _summed(subscripts: str, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    terms, arrow, result = subscripts.replace(" ", "").partition("->")
    sizes: dict[str, int] = {}
    batch: tuple[int, ...] = ()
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
