"""A convolution's shapes, and its three contractions in NumPy."""

from math import prod
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hipclaim.arrays import Values
from hipclaim.graph import Node
from hipclaim.ops.convolution import Convolution
from hipclaim_reference.ops._window import gather, scatter, window_sources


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

    def windows(self, x: Values) -> Values:
        """[N, group, channel and tap, output]"""
        return gather(x, self.sources()).reshape(self.x[0], self.groups, -1, prod(self.y[2:]))

    def filters(self, w: Values) -> Values:
        """[group, filter, channel and tap]"""
        return w.reshape(self.groups, self.w[0] // self.groups, -1)

    def outputs(self, y: Values) -> Values:
        """[N, group, filter, output]"""
        return y.reshape(self.y[0], self.groups, self.w[0] // self.groups, -1)


def forward(shape: Geometry, x: Values, w: Values) -> Values:
    return (shape.filters(w) @ shape.windows(x)).reshape(shape.y)


def data_gradient(shape: Geometry, dy: Values, w: Values) -> Values:
    taps = shape.filters(w).swapaxes(1, 2) @ shape.outputs(dy)
    return scatter(taps, shape.sources(), shape.x)


def weight_gradient(shape: Geometry, x: Values, dy: Values) -> Values:
    by_image = shape.outputs(dy) @ shape.windows(x).swapaxes(2, 3)
    return np.reshape(by_image.sum(axis=0), shape.w)
