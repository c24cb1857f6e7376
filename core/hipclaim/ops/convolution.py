"""Convolution, and its gradients for the data and for the weights."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, ClassVar, Literal

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.graph.tensor import Tensor
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option
from hipclaim.ops._window import WINDOW_OPTIONS, check_lists, window_options, window_positions


class Convolution(Op):
    """The three directions relate the same three shapes, and differ in which one they write."""

    class Attributes(msgspec.Struct):
        pre_padding: Dims
        post_padding: Dims
        stride: Dims
        dilation: Dims
        conv_mode: Literal["CROSS_CORRELATION", "CONVOLUTION", "UNSET"]

    group = "Convolution"
    attributes_section = "parameters"
    # The ports that have the shapes of the forward pass's x, w and y.
    roles: ClassVar[tuple[str, str, str]]
    catalogue: ClassVar[Catalogue] = {
        "dtype": (*FLOATS, "int8"),
        **MEMORY,
        "spatial": ("1d", "2d", "3d"),
        "groups": ("one", "grouped", "depthwise"),
        "filter": ("1x1", "odd", "even"),
        **WINDOW_OPTIONS,
        "dilation": ("unit", "dilated"),
        "mode": ("cross_correlation", "convolution"),
    }

    def operands(self, node: Node) -> tuple[Tensor, Tensor, Tensor]:
        x, w, y = (node.ports[port] for port in self.roles)
        return x, w, y

    def check(self, node: Node) -> None:
        x, w, y = self.operands(node)
        x_port, w_port, y_port = self.roles
        rank = len(x.dims)
        require(rank >= 3, x_port, f"needs N, C and spatial dims, not {list(x.dims)}")
        require(len(w.dims) == rank, w_port, f"needs {rank} dims, not {list(w.dims)}")
        check_lists(node.attrs, rank - 2, positive=("stride", "dilation"))
        groups, rest = divmod(x.dims[1], w.dims[1])
        require(rest == 0, w_port, f"its {w.dims[1]} channels do not divide {x_port}'s {x.dims[1]}")
        require(w.dims[0] % groups == 0, w_port, f"{w.dims[0]} filters make no {groups} groups")
        require_dims(y_port, y, convolved_dims(x.dims, w.dims, node.attrs))

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        x, w, y = self.operands(node)
        yield from type_option(node.ports[self.inputs[0]], self.catalogue["dtype"])
        yield from memory_options((x, w, y))
        if len(x.dims) <= 5:
            yield "spatial", f"{len(x.dims) - 2}d"
        grouped = "depthwise" if w.dims[1] == 1 else "grouped"
        yield "groups", "one" if x.dims[1] == w.dims[1] else grouped
        even = any(size % 2 == 0 for size in w.dims[2:])
        yield "filter", "even" if even else "odd" if max(w.dims[2:]) > 1 else "1x1"
        yield from window_options(node.attrs)
        yield "dilation", "dilated" if max(node.attrs["dilation"]) > 1 else "unit"
        if node.attrs["conv_mode"] != "UNSET":
            yield "mode", node.attrs["conv_mode"].lower()

    def work(self, node: Node) -> int:
        _, w, y = self.operands(node)
        return y.size * prod(w.dims[1:])


def convolved_dims(x: Dims, w: Dims, attrs: Mapping[str, Any]) -> Dims:
    return (x[0], w[0], *window_positions(x[2:], w[2:], attrs))


class ConvolutionFwd(Convolution):
    name = "ConvolutionFwd"
    inputs, outputs, roles = ("x", "w"), ("y",), ("x", "w", "y")


class ConvolutionBwd(Convolution):
    name = "ConvolutionBwd"
    inputs, outputs, roles = ("dy", "w"), ("dx",), ("dx", "w", "dy")


class ConvolutionWrw(Convolution):
    name = "ConvolutionWrw"
    inputs, outputs, roles = ("x", "dy"), ("dw",), ("x", "dw", "dy")


OPS = (ConvolutionFwd(), ConvolutionBwd(), ConvolutionWrw())
