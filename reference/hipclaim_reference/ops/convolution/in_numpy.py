"""A convolution's shapes, and its three contractions in NumPy."""

from math import prod
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.convolution import Convolution
from hipclaim_reference.windows import gather, scatter, window_sources

# About as many elements of windows as stay in the cache.
_TAPS_AT_ONCE = 2**17


class Geometry:
    """A node's shapes, under the names that the forward pass gives them."""

    def __init__(self, node: Node) -> None:
        self.op = cast(Convolution, node.op)
        self.x, self.w, self.y = (tensor.dims for tensor in self.op.operands(node))
        self.attrs = node.attrs
        self.groups = self.x[1] // self.w[1]
        self.flipped = node.attrs["conv_mode"] == "CONVOLUTION"

    def sources(self) -> NDArray[np.int64]:
        sources = window_sources(self.x[2:], self.w[2:], self.y[2:], self.attrs)
        return sources[::-1] if self.flipped else sources

    def copies_input(self) -> bool:
        """Whether each output position reads its own input position, and no other."""
        moves = any(self.attrs["pre_padding"]) or max(self.attrs["stride"], default=1) > 1
        return not moves and prod(self.w[2:]) == 1 and self.x[2:] == self.y[2:]

    def image_runs(self) -> list[slice]:
        step = max(1, _TAPS_AT_ONCE // (self.x[1] * prod(self.w[2:]) * prod(self.y[2:])))
        return [slice(first, first + step) for first in range(0, self.x[0], step)]

    def windows(self, x: Values) -> Values:
        """[N, group, channel and tap, output]"""
        taps = x if self.copies_input() else gather(x, self.sources())
        return taps.reshape(len(x), self.groups, -1, prod(self.y[2:]))

    def filters(self, w: Values) -> Values:
        """[group, filter, channel and tap]"""
        return w.reshape(self.groups, self.w[0] // self.groups, -1)

    def outputs(self, y: Values) -> Values:
        """[N, group, filter, output]"""
        return y.reshape(len(y), self.groups, self.w[0] // self.groups, -1)


def forward(geometry: Geometry, x: Values, w: Values) -> Values:
    has_few_filters = 2 * geometry.w[0] * prod(geometry.x[2:]) < geometry.x[1] * prod(
        geometry.y[2:]
    )
    if has_few_filters and len(geometry.image_runs()) > 1 and not geometry.copies_input():
        return _forward_by_taps(geometry, x, w)
    runs = [geometry.filters(w) @ geometry.windows(x[run]) for run in geometry.image_runs()]
    return np.concatenate(runs).reshape(geometry.y)


def _forward_by_taps(geometry: Geometry, x: Values, w: Values) -> Values:
    """Summed over the channels first, which leaves less to gather, as in a sample."""
    sources, positions = geometry.sources(), prod(geometry.x[2:])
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


def data_gradient(geometry: Geometry, dy: Values, w: Values) -> Values:
    taps = geometry.filters(w).swapaxes(1, 2) @ geometry.outputs(dy)
    if geometry.copies_input():
        return taps.reshape(geometry.x)
    return scatter(taps, geometry.sources(), geometry.x)


def weight_gradient(geometry: Geometry, x: Values, dy: Values) -> Values:
    total = np.zeros(geometry.w)
    for run in geometry.image_runs():
        by_image = geometry.outputs(dy[run]) @ geometry.windows(x[run]).swapaxes(2, 3)
        total += by_image.sum(axis=0).reshape(geometry.w)
    return total
