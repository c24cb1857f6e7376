"""Root-mean-square normalisation, by the kernels behind `rms_norm`."""

import torch

from hipclaim import Declined, Node, Target
from hipclaim_engines.pytorch.backend import is_cpu
from hipclaim_engines.pytorch.dtypes import at_least_fp32, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

aten = torch.ops.aten


def forward(node: Node, target: Target) -> Step:
    dtype, shape = _type(node), _normalized_shape(node)

    def compute(given: Tensors) -> Tensors:
        x, scale = given["x"].to(dtype), given["scale"].to(dtype).reshape(shape)
        y, inv_rms = aten._fused_rms_norm(x, shape, scale, given["epsilon"].item())
        return {"y": y, "inv_rms": inv_rms}

    return Step("rms_norm", compute)


def backward(node: Node, target: Target) -> Step:
    dtype, shape = _type(node), _normalized_shape(node)
    if is_cpu(target):
        raise Declined("RMSNormBackward on the CPU, where PyTorch cannot take saved statistics")
    if "inv_rms" not in node.ports:
        raise Declined("RMSNormBackward without inv_rms")

    def compute(given: Tensors) -> Tensors:
        dy, x, scale = (given[port].to(dtype) for port in ("dy", "x", "scale"))
        inv_rms = given["inv_rms"].to(at_least_fp32(dtype)).contiguous()
        dx, dscale = aten._fused_rms_norm_backward(
            dy, x, shape, inv_rms, scale.reshape(shape), [True, True]
        )
        return {"dx": dx, "dscale": dscale}

    return Step("rms_norm_backward", compute)


def _type(node: Node) -> torch.dtype:
    if "bias" in node.ports or "dbias" in node.ports:
        raise Declined("RMSNorm with a bias")
    if working_type(node, "inv_rms") == torch.float64:
        return torch.float64
    return working_type(node, *node.ports.keys() - {"inv_rms", "epsilon"})


def _normalized_shape(node: Node) -> tuple[int, ...]:
    """The longest run of x's last dims, but for the first, that scale has too."""
    x, scale = node.ports["x"].dims, node.ports["scale"].dims
    return next(x[axis:] for axis in range(1, len(x)) if x[axis:] == scale[axis - len(x) :])


STEPS = {"RMSNormAttributes": forward, "RMSNormBackwardAttributes": backward}
