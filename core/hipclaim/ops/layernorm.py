"""Layer normalisation, over the last `normalized_dim_count` dims."""

from typing import ClassVar, Literal

import msgspec

from hipclaim.graph.node import Catalogue, Node, require
from hipclaim.ops._norm import EPSILON, SAVED, TRAILING, TrailingNorm, require_together


class CountedDims(msgspec.Struct):
    normalized_dim_count: int


class OverCountedDims(TrailingNorm):
    group = "Layernorm"
    least_rank = 1
    unused_are_null = True
    catalogue: ClassVar[Catalogue] = {**TRAILING, **EPSILON, **SAVED}

    def normalized_count(self, node: Node) -> int:
        return int(node.attrs["normalized_dim_count"])

    def check_axes(self, node: Node) -> None:
        count, rank = self.normalized_count(node), len(node.ports["x"].dims)
        require(1 <= count <= rank, "normalized_dim_count", f"must be 1 to {rank}, not {count}")


class Layernorm(OverCountedDims):
    class Attributes(CountedDims):
        forward_phase: Literal[0, 1, 2] | None = 0  # Not set, inference, training.

    name = "Layernorm"
    inputs, outputs = ("x", "scale", "bias", "epsilon"), ("y", "mean", "inv_variance")
    optional = ("mean", "inv_variance")


class LayernormBackward(OverCountedDims):
    name = "LayernormBackward"
    inputs = ("dy", "x", "scale", "mean", "inv_variance", "epsilon")
    outputs = ("dx", "dscale", "dbias")
    optional = ("mean", "inv_variance", "epsilon")
    Attributes = CountedDims

    def check(self, node: Node) -> None:
        super().check(node)
        require_together(node, "mean", "inv_variance")


OPS = (Layernorm(), LayernormBackward())
