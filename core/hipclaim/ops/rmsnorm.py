"""Root-mean-square normalisation, over the last dims that scale shares with x."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import msgspec

from hipclaim.graph.node import Catalogue, Node, require
from hipclaim.ops._norm import EPSILON, SAVED, TRAILING, TrailingNorm

_CATALOGUE: Catalogue = {**TRAILING, "bias": ("with", "without")}


class OverScaledDims(TrailingNorm):
    group = "RMSNorm"

    def normalized_count(self, node: Node) -> int:
        x, scale = node.ports["x"].dims, node.ports["scale"].dims
        count = 0
        while count < min(len(x) - 1, len(scale)) and x[-1 - count] == scale[-1 - count]:
            count += 1
        return count

    def check_axes(self, node: Node) -> None:
        x, scale = node.ports["x"].dims, node.ports["scale"].dims
        cause = f"dims are {list(scale)}, but must end as x's do, {list(x)}"
        require(self.normalized_count(node) > 0, "scale", cause)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from super().options(node)
        yield "bias", "with" if "bias" in node.ports or "dbias" in node.ports else "without"


class RMSNorm(OverScaledDims):
    class Attributes(msgspec.Struct):
        forward_phase: Literal["NOT_SET", "INFERENCE", "TRAINING"] | None = None

    name = "RMSNorm"
    inputs, outputs = ("x", "scale", "epsilon", "bias"), ("y", "inv_rms")
    optional = ("bias", "inv_rms")
    catalogue: ClassVar[Catalogue] = {**_CATALOGUE, **EPSILON, **SAVED}


class RMSNormBackward(OverScaledDims):
    name = "RMSNormBackward"
    inputs, outputs = ("dy", "x", "scale", "inv_rms"), ("dx", "dscale", "dbias")
    optional = ("inv_rms", "dbias")
    catalogue = _CATALOGUE


OPS = (RMSNorm(), RMSNormBackward())
