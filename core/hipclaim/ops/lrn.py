"""Local response normalisation, as MIOpen defines it. hipDNN has no such node."""

from collections.abc import Iterator
from math import isfinite
from typing import ClassVar, Literal

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option


class LrnAttributes(msgspec.Struct):
    """y = x * (k + alpha * the mean of x^2 over the window) ^ -beta. Padding counts, as 0."""

    lrn_mode: Literal["across_channels", "within_channel"]
    window_size: int  # Reaches (size - 1) // 2 before an element, and size // 2 after it.
    alpha: float
    beta: float
    k: float


def window_axes(node: Node) -> Dims:
    return (1,) if node.attrs["lrn_mode"] == "across_channels" else (2, 3)


def window_area(node: Node) -> int:
    """What alpha is divided by, at the borders too."""
    return int(node.attrs["window_size"] ** len(window_axes(node)))


def window_terms(node: Node) -> int:
    """No window holds more of x's elements than this."""
    terms = 1
    for axis in window_axes(node):
        terms *= min(node.attrs["window_size"], node.ports["x"].dims[axis])
    return terms


class Lrn(Op):
    group = "LRN"
    Attributes = LrnAttributes
    attributes_section = "parameters"
    catalogue: ClassVar[Catalogue] = {
        "dtype": FLOATS,
        **MEMORY,
        "mode": ("across_channels", "within_channel"),
        "window": ("odd", "even"),
    }

    def check(self, node: Node) -> None:
        dims, size = node.ports["x"].dims, node.attrs["window_size"]
        require(len(dims) == 4, "x", f"needs N, C, H and W, not {list(dims)}")
        require(1 <= size < 2**31, "window_size", f"must be 1 to 2^31 - 1, not {size}")
        for name in ("alpha", "beta", "k"):
            require(isfinite(node.attrs[name]), name, f"must be finite, not {node.attrs[name]}")
        for port, tensor in node.ports.items():
            require_dims(port, tensor, dims)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from type_option(node.ports["x"], FLOATS)
        yield from memory_options(tuple(node.ports.values()))
        yield "mode", node.attrs["lrn_mode"]
        yield "window", "odd" if node.attrs["window_size"] % 2 else "even"

    def work(self, node: Node) -> int:
        return len(self.inputs) * node.ports["x"].size * window_terms(node)


class LrnFwd(Lrn):
    name = "LrnFwd"
    inputs, outputs = ("x",), ("y",)


class LrnBwd(Lrn):
    name = "LrnBwd"
    inputs, outputs = ("dy", "x"), ("dx",)


OPS = (LrnFwd(), LrnBwd())
