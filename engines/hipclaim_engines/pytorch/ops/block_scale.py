"""Dequantising by blocks: PyTorch's conversions from fp8, and a product."""

import torch

from hipclaim import Node, Target
from hipclaim_engines.pytorch.dtypes import at_least_fp32, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors


def dequantize(node: Node, target: Target) -> Step:
    # A scale may lie outside the range of a 16-bit result.
    dtype = at_least_fp32(working_type(node, "y"))
    blocks = node.attrs["block_size"] or ()

    def compute(given: Tensors) -> Tensors:
        x, scale = given["x"].to(dtype), given["scale"].to(dtype)
        if node.attrs["is_negative_scale"]:
            scale = torch.exp2(-scale)
        for axis, block in enumerate(blocks, x.ndim - len(blocks)):
            scale = scale.index_select(axis, torch.arange(x.shape[axis], device=x.device) // block)
        return {"y": x * scale}

    return Step("mul", compute)


STEPS = {"BlockScaleDequantizeAttributes": dequantize}
