"""Batch normalisation: statistics for each channel, over all other dims."""

from collections.abc import Iterator
from typing import ClassVar

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, require
from hipclaim.ops._norm import COMMON, EPSILON, RUNNING, SAVED, Norm, require_together

_CATALOGUE: Catalogue = {**COMMON, "spatial": ("1d", "2d", "3d")}


class PeerStats(msgspec.Struct):
    peer_stats: tuple[int, ...] | None = ()  # The uids of other GPUs' statistics.


class PerChannel(Norm):
    group = "Batchnorm"

    def row_axes(self, node: Node) -> Dims:
        return (1,)

    def parameter_axes(self, node: Node) -> Dims:
        return (1,)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from super().options(node)
        if 3 <= (rank := len(node.ports["x"].dims)) <= 5:
            yield "spatial", f"{rank - 2}d"


class BatchnormInference(PerChannel):
    name = "BatchnormInference"
    inputs, outputs = ("x", "mean", "inv_variance", "scale", "bias"), ("y",)
    catalogue = _CATALOGUE


class BatchnormInferenceVarianceExt(PerChannel):
    name = "BatchnormInferenceVarianceExt"
    inputs, outputs = ("x", "mean", "variance", "scale", "bias", "epsilon"), ("y",)
    catalogue: ClassVar[Catalogue] = {**_CATALOGUE, **EPSILON}

    @property
    def type(self) -> str:
        return "BatchnormInferenceAttributesVarianceExt"


class Batchnorm(PerChannel):
    name = "Batchnorm"
    inputs = ("x", "scale", "bias", "epsilon", *RUNNING[:2], "momentum")
    outputs = ("y", "mean", "inv_variance", *RUNNING[2:])
    optional = ("mean", "inv_variance", "momentum", *RUNNING)
    Attributes = PeerStats
    unused_are_null = True
    catalogue: ClassVar[Catalogue] = {
        **_CATALOGUE,
        **EPSILON,
        **SAVED,
        "running_statistics": ("updated", "none"),
    }

    def check(self, node: Node) -> None:
        super().check(node)
        require_together(node, *RUNNING)
        has_enough = "momentum" in node.ports or RUNNING[0] not in node.ports
        require(has_enough, "momentum", "is missing, though running statistics are given")

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from super().options(node)
        yield "running_statistics", "updated" if RUNNING[0] in node.ports else "none"


class BatchnormBackward(PerChannel):
    name = "BatchnormBackward"
    inputs, outputs = ("dy", "x", "scale", "mean", "inv_variance"), ("dx", "dscale", "dbias")
    optional = ("mean", "inv_variance")
    Attributes = PeerStats
    unused_are_null = True
    catalogue: ClassVar[Catalogue] = {**_CATALOGUE, **SAVED}

    def check(self, node: Node) -> None:
        super().check(node)
        require_together(node, "mean", "inv_variance")


OPS = (BatchnormInference(), BatchnormInferenceVarianceExt(), Batchnorm(), BatchnormBackward())
