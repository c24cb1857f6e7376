"""Convolution and its two gradients in NumPy, as products of matrices of windows."""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.ops.convolution import Convolution
from hipclaim_reference.windows import gather, scatter, window_sources

# About as many elements of windows as stay in the cache.
_TAPS_AT_ONCE = 2**17
_STEPS = "stride", "dilation", "pre_padding"


class Geometry(NamedTuple):
    """A node's shapes, under the names that the forward pass gives them."""

    x: Dims
    w: Dims
    y: Dims
    stride: Dims
    dilation: Dims
    padding: Dims  # Before each spatial axis.
    flipped: bool

    @classmethod
    def of(cls, node: Node) -> "Geometry":
        x, w, y = (tensor.dims for tensor in op_of(node).operands(node))
        stride, dilation, padding = (tuple(node.attrs[name]) for name in _STEPS)
        return cls(x, w, y, stride, dilation, padding, node.attrs["conv_mode"] == "CONVOLUTION")

    @property
    def attrs(self) -> dict[str, Dims]:
        return dict(zip(_STEPS, (self.stride, self.dilation, self.padding), strict=True))

    @property
    def groups(self) -> int:
        return self.x[1] // self.w[1]

    @property
    def filters(self) -> int:
        """Of one group."""
        return self.w[0] // self.groups

    @property
    def axes(self) -> range:
        """The spatial ones."""
        return range(len(self.stride))


def op_of(node: Node) -> Convolution:
    assert isinstance(node.op, Convolution)
    return node.op


def forward(geometry: Geometry, x: Values, w: Values) -> Values:
    inputs, outputs = prod(geometry.x[2:]), prod(geometry.y[2:])
    has_few_filters = 2 * geometry.w[0] * inputs < geometry.x[1] * outputs
    has_many_taps = geometry.x[0] * _taps_of_an_image(geometry) > _TAPS_AT_ONCE
    if has_few_filters and has_many_taps and not _copies_input(geometry):
        return _forward_by_taps(geometry, x, w)
    runs = [_filters(geometry, w) @ _windows(geometry, x[run]) for run in _image_runs(geometry)]
    return np.concatenate(runs).reshape(geometry.y)


def data_gradient(geometry: Geometry, dy: Values, w: Values) -> Values:
    taps = _filters(geometry, w).swapaxes(1, 2) @ _outputs(geometry, dy)
    if _copies_input(geometry):
        return taps.reshape(geometry.x)
    return scatter(taps, _sources(geometry), geometry.x)


def weight_gradient(geometry: Geometry, x: Values, dy: Values) -> Values:
    total = np.zeros(geometry.w)
    for run in _image_runs(geometry):
        by_image = _outputs(geometry, dy[run]) @ _windows(geometry, x[run]).swapaxes(2, 3)
        total += by_image.sum(axis=0).reshape(geometry.w)
    return total


def _forward_by_taps(geometry: Geometry, x: Values, w: Values) -> Values:
    """Summed over the channels first, which leaves less to gather, as in a sample."""
    sources, positions = _sources(geometry), prod(geometry.x[2:])
    # [group, filter and tap, channel]
    weights = (
        w.reshape(*geometry.w[:2], -1).swapaxes(1, 2).reshape(geometry.groups, -1, geometry.w[1])
    )
    sums = np.empty((len(x), *weights.shape[:2], positions + 1))
    sums[..., :-1] = weights @ x.reshape(len(x), geometry.groups, -1, positions)
    sums[..., -1] = weights @ np.zeros(geometry.w[1])  # The padding's.
    by_tap = sums.reshape(*geometry.y[:2], len(sources), -1)
    y = sum(by_tap[:, :, tap].take(read, axis=2) for tap, read in enumerate(sources))
    return np.reshape(y, geometry.y)


def _sources(geometry: Geometry) -> NDArray[np.int64]:
    sources = window_sources(geometry.x[2:], geometry.w[2:], geometry.y[2:], geometry.attrs)
    return sources[::-1] if geometry.flipped else sources


def _copies_input(geometry: Geometry) -> bool:
    """Whether each output position reads its own input position, and no other."""
    moves = any(geometry.padding) or max(geometry.stride, default=1) > 1
    return not moves and prod(geometry.w[2:]) == 1 and geometry.x[2:] == geometry.y[2:]


def _taps_of_an_image(geometry: Geometry) -> int:
    return geometry.x[1] * prod(geometry.w[2:]) * prod(geometry.y[2:])


def _image_runs(geometry: Geometry) -> list[slice]:
    step = max(1, _TAPS_AT_ONCE // _taps_of_an_image(geometry))
    return [slice(first, first + step) for first in range(0, geometry.x[0], step)]


def _windows(geometry: Geometry, x: Values) -> Values:
    """[N, group, channel and tap, output]"""
    taps = x if _copies_input(geometry) else gather(x, _sources(geometry))
    return taps.reshape(len(x), geometry.groups, -1, prod(geometry.y[2:]))


def _filters(geometry: Geometry, w: Values) -> Values:
    """[group, filter, channel and tap]"""
    return w.reshape(geometry.groups, geometry.filters, -1)


def _outputs(geometry: Geometry, y: Values) -> Values:
    """[N, group, filter, output]"""
    return y.reshape(len(y), geometry.groups, geometry.filters, -1)
