"""Narrow values, each multiplied by the scale of the block that it lies in."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.ops._options import FLOATS, STRIDES, stride_options, type_option

NARROW_FLOATS = (
    "fp8_e4m3",
    "fp8_e5m2",
    "fp8_e4m3_fnuz",
    "fp8_e5m2_fnuz",
    "fp6_e2m3",
    "fp6_e3m2",
    "fp4_e2m1",
)


def block_dims(x: Dims, block_size: Sequence[int] | None) -> Dims:
    """A block's size along each of x's dims. `block_size` speaks of the last ones."""
    given = block_size or ()
    return tuple(map(min, x, (*[1] * (len(x) - len(given)), *given)))


def scale_dims(x: Dims, block_size: Sequence[int] | None) -> Dims:
    return tuple(-(-dim // block) for dim, block in zip(x, block_dims(x, block_size), strict=True))


class BlockScaleDequantize(Op):
    class Attributes(msgspec.Struct):
        block_size: Dims | None = None
        is_negative_scale: bool | None = None  # Then the factor is 2^-scale.

    name, group = "BlockScaleDequantize", "Block scale"
    inputs, outputs = ("x", "scale"), ("y",)
    catalogue: ClassVar[Catalogue] = {
        "dtype": NARROW_FLOATS,
        **STRIDES,
        "scale": ("fp8_e8m0", "fp8_e4m3", *FLOATS),
        "factor": ("scale", "2^-scale"),
        "blocks": ("whole", "partial"),
    }

    def check(self, node: Node) -> None:
        x, block_size = node.ports["x"].dims, node.attrs["block_size"] or ()
        fits = len(block_size) <= len(x) and min(block_size, default=1) >= 1
        require(fits, "block_size", f"needs up to {len(x)} positive sizes, not {list(block_size)}")
        require_dims("scale", node.ports["scale"], scale_dims(x, block_size))
        require_dims("y", node.ports["y"], x)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        x, scale = node.ports["x"], node.ports["scale"]
        yield from type_option(x, NARROW_FLOATS)
        yield from stride_options(tuple(node.ports.values()))
        if scale.type.label in self.catalogue["scale"]:
            yield "scale", scale.type.label
        yield "factor", "2^-scale" if node.attrs["is_negative_scale"] else "scale"
        pairs = zip(reversed(x.dims), reversed(node.attrs["block_size"] or ()), strict=False)
        yield "blocks", "partial" if any(dim % block for dim, block in pairs) else "whole"


OPS = (BlockScaleDequantize(),)
