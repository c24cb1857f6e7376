"""Local response normalisation. PyTorch builds it from other ops, and has autograd go back."""

import torch

from hipclaim import Declined, Node, Target
from hipclaim_engines.pytorch.backend import is_cpu
from hipclaim_engines.pytorch.dtypes import NARROW, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors


def lrn(node: Node, target: Target) -> Step:
    dtype, is_backward = working_type(node, *node.ports), "dx" in node.ports
    size, *constants = (node.attrs[name] for name in ("window_size", "alpha", "beta", "k"))
    if node.attrs["lrn_mode"] != "across_channels":
        raise Declined("LRN within a channel")
    if size % 2 == 0:
        raise Declined("LRN with an even window: PyTorch's reaches further back, not further on")
    if dtype in NARROW:
        raise Declined("LRN in 16 bits: PyTorch's rounds every step to them, the squares too")

    def compute(given: Tensors) -> Tensors:
        x = given["x"].to(dtype).detach().requires_grad_(is_backward)
        y = torch.nn.functional.local_response_norm(x, size, *constants)
        if not is_backward:
            return {"y": y}
        return {"dx": torch.autograd.grad(y, x, given["dy"].to(dtype))[0]}

    # The gradient of the average pooling inside it adds atomically on a GPU.
    return Step("local_response_norm", compute, deterministic=is_cpu(target) or not is_backward)


STEPS = {"LrnFwdAttributes": lrn, "LrnBwdAttributes": lrn}
