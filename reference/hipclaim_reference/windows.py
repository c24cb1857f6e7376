"""Sliding windows, for convolution and pooling. include/window.hpp has the structures' twins."""

import ctypes
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims

PADDING = -1


def window_sources(
    inputs: Dims, window: Dims, outputs: Dims, attrs: Mapping[str, Any]
) -> NDArray[np.int64]:
    """[tap, output]: the input position that each reads, or `PADDING`; all three row-major."""
    dilation = attrs.get("dilation") or (1,) * len(inputs)
    steps = attrs["stride"], dilation, attrs["pre_padding"]
    return _sources(*map(tuple, (inputs, window, outputs, *steps)))


@lru_cache(maxsize=2)  # Each of a case's fills asks again.
def _sources(
    inputs: Dims, window: Dims, outputs: Dims, stride: Dims, dilation: Dims, padding: Dims
) -> NDArray[np.int64]:
    sources = np.zeros((1, 1), np.int64)
    for axis, size in enumerate(inputs):
        starts = np.arange(outputs[axis]) * stride[axis] - padding[axis]
        along = (np.arange(window[axis])[:, None] * dilation[axis] + starts)[None, :, None, :]
        before = sources[:, None, :, None]
        inside = (before != PADDING) & (along >= 0) & (along < size)
        sources = np.where(inside, before * size + along, PADDING)
        sources = sources.reshape(len(sources) * window[axis], -1)
    sources.flags.writeable = False
    return sources


def gather(x: Values, sources: NDArray[np.int64], padding: float = 0.0) -> Values:
    """[N, C, spatial...] to [N, C, tap, output]."""
    flat = x.reshape(*x.shape[:2], -1)
    padded = np.concatenate([flat, np.full((*x.shape[:2], 1), padding)], axis=2)
    return padded.take(sources, axis=2)


def scatter(taps: Values, sources: NDArray[np.int64], dims: Dims) -> Values:
    """The adjoint of `gather`: each value is added to the position that it would read."""
    planes, positions = dims[0] * dims[1], prod(dims[2:]) + 1
    in_plane = np.where(sources == PADDING, positions - 1, sources)
    places = np.arange(planes).reshape(*dims[:2], 1, 1) * positions + in_plane
    sums = np.bincount(places.ravel(), taps.ravel(), planes * positions)
    return sums.reshape(planes, positions)[:, :-1].reshape(dims).astype(np.float64)


def _in_3d(values: Sequence[int], absent: int) -> tuple[int, ...]:
    return (absent,) * (3 - len(values)) + tuple(values)


class Window(ctypes.Structure):
    _fields_ = tuple((n, ctypes.c_longlong * 3) for n in ("size", "stride", "dilation", "padding"))

    @classmethod
    def of(cls, size: Dims, attrs: Mapping[str, Any]) -> "Window":
        stride, dilation = _in_3d(attrs["stride"], 1), _in_3d(attrs.get("dilation", ()), 1)
        return cls(_in_3d(size, 1), stride, dilation, _in_3d(attrs["pre_padding"], 0))


class Shape(ctypes.Structure):
    _fields_ = (("dims", ctypes.c_longlong * 5),)

    @classmethod
    def of(cls, dims: Dims) -> "Shape":
        return cls((*dims[:2], *_in_3d(dims[2:], 1)))
