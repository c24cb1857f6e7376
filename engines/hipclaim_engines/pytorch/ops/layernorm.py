"""Layer normalisation."""

import torch

from hipclaim import Node, Target
from hipclaim_engines.pytorch.backend import is_cpu
from hipclaim_engines.pytorch.dtypes import at_least_fp32, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

_DEFAULT_EPSILON = 1e-5


class Operands:
    def __init__(self, node: Node, target: Target) -> None:
        x = node.ports["x"].dims
        self.shape = x[-node.attrs["normalized_dim_count"] :]
        self.statistics_shape = (*x[: -len(self.shape)], *[1] * len(self.shape))
        self.dtype = working_type(node, *node.ports.keys() - {"mean", "inv_variance", "epsilon"})
        self._parameter_type = self.dtype
        if working_type(node, "mean", "inv_variance") == torch.float64:
            self.dtype = self._parameter_type = torch.float64
        elif is_cpu(target) and self.dtype != torch.float64:
            # Only beside fp32 parameters does the CPU keep the statistics of 16-bit data in fp32.
            self.dtype = working_type(node, "x", "y", "dy", "dx")
            self._parameter_type = torch.float32

    def parameter(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self._parameter_type).reshape(self.shape)

    def statistic(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(at_least_fp32(self.dtype)).reshape(self.statistics_shape).contiguous()


def forward(node: Node, target: Target) -> Step:
    operands = Operands(node, target)

    def compute(given: Tensors) -> Tensors:
        x, epsilon = given["x"].to(operands.dtype), given["epsilon"].item()
        scale, bias = operands.parameter(given["scale"]), operands.parameter(given["bias"])
        results = torch.native_layer_norm(x, operands.shape, scale, bias, epsilon)
        return dict(zip(("y", "mean", "inv_variance"), results, strict=True))

    return Step("native_layer_norm", compute)


def backward(node: Node, target: Target) -> Step:
    operands = Operands(node, target)

    def compute(given: Tensors) -> Tensors:
        dy, x = given["dy"].to(operands.dtype), given["x"].to(operands.dtype)
        scale = operands.parameter(given["scale"])
        bias = torch.zeros_like(scale)  # Gives dbias its shape and type.
        if "mean" in given:
            saved = [operands.statistic(given[port]) for port in ("mean", "inv_variance")]
        else:
            epsilon = given["epsilon"].item() if "epsilon" in given else _DEFAULT_EPSILON
            _, *saved = torch.native_layer_norm(x, operands.shape, scale, bias, epsilon)
        gradients = torch.ops.aten.native_layer_norm_backward(
            dy, x, operands.shape, *saved, scale, bias, [True] * 3
        )
        return dict(zip(("dx", "dscale", "dbias"), gradients, strict=True))

    return Step("native_layer_norm_backward", compute)


STEPS = {"LayernormAttributes": forward, "LayernormBackwardAttributes": backward}
