"""ResNet-50's distinct convolutions: the shapes of the standard tier, at another batch size."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.problem import Problem
from hipclaim.graph.node import Dims
from hipclaim.suite.suite import Suite

PROJECT = Path(__file__).parents[2]
DIRECTIONS = ("ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw")
TYPES = ("fp32", "fp16", "bf16")
BATCH = 32


@dataclass(frozen=True)
class Layer:
    x: Dims
    w: Dims
    stride: Dims
    pad: Dims

    def problem(self, direction: str) -> Problem:
        filters, _, *window = self.w
        return convolution(
            direction, self.x, filters, tuple(window), stride=self.stride, pad=self.pad
        )


def layers(scale: float = 1, batch: int = BATCH) -> list[Layer]:
    """All 23. A scale below 1 takes that share of them, and of their batch and channels."""
    found = []
    for entry in (
        Suite.find(PROJECT).bundle("standard/ConvolutionFwd/ResNet50/sweep.json").entries()
    ):
        [node] = entry.load().graph.nodes
        x, w = (batch, *node.ports["x"].dims[1:]), node.ports["w"].dims
        x, w = ((ceil(dims[0] * scale), ceil(dims[1] * scale), *dims[2:]) for dims in (x, w))
        found.append(Layer(x, w, node.attrs["stride"], node.attrs["pre_padding"]))
    return found[: ceil(len(found) * scale)]
