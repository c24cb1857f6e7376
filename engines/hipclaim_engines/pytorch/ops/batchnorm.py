"""Batch normalisation. Its kernels take fp32 parameters and statistics beside 16-bit data."""

from typing import Any

import torch

from hipclaim import Declined, Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_amd, is_cpu
from hipclaim_engines.pytorch.dtypes import at_least_fp32, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

aten = torch.ops.aten

# What hipDNN's backward pass uses where no statistics were saved.
_DEFAULT_EPSILON = 1e-5
_ALL_GRADIENTS = [True] * 3


class Operands:
    def __init__(self, node: Node) -> None:
        if node.attrs.get("peer_stats"):
            raise Declined("statistics from other GPUs")
        data = ("x", "y", "dy", "dx")
        others = node.ports.keys() - {*data, "epsilon", "momentum"}
        is_wide = working_type(node, *others) == torch.float64
        self.dtype = torch.float64 if is_wide else working_type(node, *data)

    def measuring(self, target: Target) -> Numerics:
        """Of a pass that takes its own statistics. MIOpen, which has no fp64, needs one pass."""
        return Numerics(one_pass_variance=is_amd(target) and self.dtype != torch.float64)

    def per_channel(self, given: Tensors, *ports: str) -> list[Any]:
        """Flat, and None for a port that is not given."""
        dtype = at_least_fp32(self.dtype)
        return [given[p].to(dtype).flatten().contiguous() if p in given else None for p in ports]


def inference(node: Node, target: Target) -> Step:
    if is_cpu(target):
        raise Declined("batchnorm from an inverse variance on the CPU")
    operands = Operands(node)

    def compute(given: Tensors) -> Tensors:
        channels = operands.per_channel(given, "scale", "bias", "mean", "inv_variance")
        return {"y": torch.batch_norm_elemt(given["x"].to(operands.dtype), *channels, 0.0)}

    return Step("batch_norm_elemt", compute)


def inference_from_variance(node: Node, target: Target) -> Step:
    operands = Operands(node)

    def compute(given: Tensors) -> Tensors:
        x, epsilon = given["x"].to(operands.dtype), given["epsilon"].item()
        channels = operands.per_channel(given, "scale", "bias", "mean", "variance")
        return {"y": torch.batch_norm(x, *channels, False, 0.0, epsilon, True)}

    return Step("batch_norm", compute)


def training(node: Node, target: Target) -> Step:
    operands = Operands(node)
    _require_several_values(node)

    def compute(given: Tensors) -> Tensors:
        x, parameters = given["x"].to(operands.dtype), operands.per_channel(given, "scale", "bias")
        before = operands.per_channel(given, "prev_running_mean", "prev_running_variance")
        # PyTorch updates these in place.
        running = [None if tensor is None else tensor.clone() for tensor in before]
        momentum = given["momentum"].item() if "momentum" in given else 0.0
        # This is `batch_norm`, with the statistics that it saves.
        y, mean, inv_variance, *_ = aten._batch_norm_impl_index(
            x, *parameters, *running, True, momentum, given["epsilon"].item(), True
        )
        updated = zip(("next_running_mean", "next_running_variance"), running, strict=True)
        return {"y": y, "mean": mean, "inv_variance": inv_variance, **dict(updated)}

    return Step("batch_norm", compute, operands.measuring(target))


def backward(node: Node, target: Target) -> Step:
    operands, is_saved = Operands(node), "mean" in node.ports
    if not is_saved:
        _require_several_values(node)

    def compute(given: Tensors) -> Tensors:
        dy, x = given["dy"].to(operands.dtype), given["x"].to(operands.dtype)
        scale, *saved = operands.per_channel(given, "scale", "mean", "inv_variance")
        if is_saved:
            gradients = aten.native_batch_norm_backward(
                dy, x, scale, None, None, *saved, True, _DEFAULT_EPSILON, _ALL_GRADIENTS
            )
        else:
            leaves = [t.detach().requires_grad_() for t in (x, scale, torch.zeros_like(scale))]
            y = torch.batch_norm(*leaves, None, None, True, 0.0, _DEFAULT_EPSILON, True)
            gradients = torch.autograd.grad(y, leaves, dy)
        return dict(zip(("dx", "dscale", "dbias"), gradients, strict=True))

    if is_saved:
        return Step("native_batch_norm_backward", compute)
    return Step("batch_norm_backward", compute, operands.measuring(target))


def _require_several_values(node: Node) -> None:
    x = node.ports["x"]
    if x.size == x.dims[1]:
        raise Declined("batch statistics of one value for each channel")


STEPS = {
    "BatchnormInferenceAttributes": inference,
    "BatchnormInferenceAttributesVarianceExt": inference_from_variance,
    "BatchnormAttributes": training,
    "BatchnormBackwardAttributes": backward,
}
