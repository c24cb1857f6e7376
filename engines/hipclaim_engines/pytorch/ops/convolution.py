"""Convolution and its two gradients."""

import torch

from hipclaim import Declined, Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_amd, is_cpu
from hipclaim_engines.pytorch.dtypes import NARROW, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors


class Geometry:
    """PyTorch pads both sides alike. What one side has over the other is added to x itself."""

    def __init__(self, node: Node) -> None:
        attrs = node.attrs
        self.x, self.w = (node.ports.get(port) or node.ports[f"d{port}"] for port in "xw")
        if len(self.x.dims) > 5:
            raise Declined("convolution over more than 3 dims")
        self.dtype = working_type(node, *node.ports)
        self._is_flipped = attrs["conv_mode"] == "CONVOLUTION"
        sides = list(zip(attrs["pre_padding"], attrs["post_padding"], strict=True))
        self._extra = [(pre - min(pre, post), post - min(pre, post)) for pre, post in sides]
        # Stride, padding, dilation, whether it is transposed, output padding, and groups.
        self.arguments = (
            attrs["stride"],
            [min(pair) for pair in sides],
            attrs["dilation"],
            False,
            [0] * len(sides),
            self.x.dims[1] // self.w.dims[1],
        )

    def padded(self, x: torch.Tensor) -> torch.Tensor:
        amounts = [amount for pair in reversed(self._extra) for amount in pair]
        return torch.nn.functional.pad(x, amounts) if any(amounts) else x

    def cropped(self, dx: torch.Tensor) -> torch.Tensor:
        for axis, (before, _) in enumerate(self._extra, 2):
            dx = dx.narrow(axis, before, self.x.dims[axis])
        return dx

    def oriented(self, w: torch.Tensor) -> torch.Tensor:
        return w.flip(list(range(2, w.ndim))) if self._is_flipped else w


def forward(node: Node, target: Target) -> Step:
    geometry = Geometry(node)

    def compute(given: Tensors) -> Tensors:
        x, w = given["x"].to(geometry.dtype), given["w"].to(geometry.dtype)
        y = torch.convolution(geometry.padded(x), geometry.oriented(w), None, *geometry.arguments)
        return {"y": y}

    numerics = Numerics(transform=_may_transform(geometry, target))
    # MIOpen may split a forward sum too, and add its parts atomically.
    return Step("convolution", compute, numerics, deterministic=not is_amd(target))


def gradient(node: Node, target: Target) -> Step:
    geometry = Geometry(node)
    wanted = ["dx" in node.ports, "dw" in node.ports, False]

    def compute(given: Tensors) -> Tensors:
        dy = given["dy"].to(geometry.dtype)
        # PyTorch wants both operands, though it reads only the shape of the one it differentiates.
        x, w = (
            given[port].to(geometry.dtype) if port in given else dy.new_empty(tensor.dims)
            for port, tensor in (("x", geometry.x), ("w", geometry.w))
        )
        dx, dw, _ = torch.ops.aten.convolution_backward(
            dy, geometry.padded(x), geometry.oriented(w), None, *geometry.arguments, wanted
        )
        return {"dx": geometry.cropped(dx)} if wanted[0] else {"dw": geometry.oriented(dw)}

    # Gradients may be split, and their parts added to the output: on a GPU, atomically.
    numerics = Numerics(
        narrow_partial_sums=geometry.dtype in NARROW, transform=_may_transform(geometry, target)
    )
    return Step("convolution_backward", compute, numerics, deterministic=is_cpu(target))


def _may_transform(geometry: Geometry, target: Target) -> bool:
    """MIOpen has Winograd kernels for 16-bit types too. cuDNN takes those to its tensor cores."""
    return is_amd(target) or (not is_cpu(target) and geometry.dtype not in NARROW)


STEPS = {
    "ConvolutionFwdAttributes": forward,
    "ConvolutionBwdAttributes": gradient,
    "ConvolutionWrwAttributes": gradient,
}
