"""Pooling, which hipDNN calls resampling."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, ClassVar, Literal

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.graph.tensor import Tensor
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option
from hipclaim.ops._window import WINDOW_OPTIONS, check_lists, window_options, window_positions


class ResampleAttributes(msgspec.Struct):
    pre_padding: Dims
    post_padding: Dims
    stride: Dims
    window: Dims
    resample_mode: Literal[
        "maxpool", "avgpool_exclude_padding", "avgpool_include_padding", "not_set"
    ]
    padding_mode: Literal["zero_pad", "neg_inf_pad", "padding_not_set"]


class Resample(Op):
    group = "Resample"
    optional = ("index",)
    ports_are_nested = False
    # The ports that have the shapes of the forward pass's x and y.
    roles: ClassVar[tuple[str, str]]
    catalogue: ClassVar[Catalogue] = {
        "dtype": (*FLOATS, "int8"),
        **MEMORY,
        "spatial": ("2d", "3d"),
        "mode": ("maxpool", "avgpool_exclude_padding", "avgpool_include_padding"),
        "padding_mode": ("zero_pad", "neg_inf_pad", "padding_not_set"),
        **WINDOW_OPTIONS,
        "window": ("local", "global"),
        "index": ("none", "int8", "int32"),
    }

    def operands(self, node: Node) -> tuple[Tensor, Tensor]:
        x, y = (node.ports[port] for port in self.roles)
        return x, y

    def check(self, node: Node) -> None:
        x, y = self.operands(node)
        mode = node.attrs["resample_mode"]
        require(len(x.dims) >= 3, self.roles[0], f"needs N, C and spatial dims, not {list(x.dims)}")
        require(mode != "not_set", "resample_mode", "is not set")
        check_lists(node.attrs, len(x.dims) - 2, positive=("stride", "window"))
        require_dims(self.roles[1], y, pooled_dims(x.dims, node.attrs))
        if index := node.ports.get("index"):
            require(index.dtype in ("int8", "int32"), "index", "must be int8 or int32")
            require_dims("index", index, y.dims)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        x, y = self.operands(node)
        yield from type_option(x, self.catalogue["dtype"])
        yield from memory_options((x, y))
        if len(x.dims) in (4, 5):
            yield "spatial", f"{len(x.dims) - 2}d"
        yield "mode", node.attrs["resample_mode"]
        yield "padding_mode", node.attrs["padding_mode"]
        yield from window_options(node.attrs)
        yield "window", "global" if node.attrs["window"] == x.dims[2:] else "local"
        yield "index", node.ports["index"].dtype if "index" in node.ports else "none"

    def work(self, node: Node) -> int:
        x, y = self.operands(node)
        return max(x.size, y.size * int(prod(node.attrs["window"])))


def pooled_dims(x: Dims, attrs: Mapping[str, Any]) -> Dims:
    return (*x[:2], *window_positions(x[2:], tuple(attrs["window"]), attrs))


class ResampleFwd(Resample):
    class Attributes(ResampleAttributes):
        generate_index: bool | None = None

    name = "ResampleFwd"
    inputs, outputs, roles = ("x",), ("y", "index"), ("x", "y")

    def check(self, node: Node) -> None:
        super().check(node)
        mode = node.attrs["resample_mode"]
        if "index" in node.ports:
            require(mode == "maxpool", "index", f"only maxpool has one, not {mode}")
        # An average has no index, so there the flag means nothing.
        wanted = bool(node.attrs["generate_index"]) and mode == "maxpool"
        cause = "maxpool has an index tensor exactly when this is true"
        require(wanted == ("index" in node.ports), "generate_index", cause)


class ResampleBwd(Resample):
    name = "ResampleBwd"
    inputs, outputs, roles = ("dy", "index"), ("dx",), ("dx", "dy")
    Attributes = ResampleAttributes
    catalogue: ClassVar[Catalogue] = {**Resample.catalogue, "dtype": FLOATS}

    def check(self, node: Node) -> None:
        """An average ignores an index."""
        super().check(node)
        if node.attrs["resample_mode"] == "maxpool":
            require("index" in node.ports, "index", "maxpool needs the forward pass's")


OPS = (ResampleFwd(), ResampleBwd())
