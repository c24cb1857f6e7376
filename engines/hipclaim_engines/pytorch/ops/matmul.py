"""Products of matrices."""

import torch

from hipclaim import Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_nvidia
from hipclaim_engines.pytorch.dtypes import NARROW, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

# Truncating a shorter sum stays within the usual bound.
_LONG_SUM = 4096


def matmul(node: Node, target: Target) -> Step:
    dtype, batches = working_type(node, *node.ports), node.ports["c"].dims[:-2]

    def compute(given: Tensors) -> Tensors:
        a, b = (_repeated(given[port].to(dtype), batches) for port in "ab")
        c = given.get("c")
        in_place = c is not None and c.dtype == dtype and c.is_contiguous()
        return {"c": torch.matmul(a, b, out=c if in_place else None)}

    truncates = is_nvidia(target) and dtype in NARROW and node.ports["a"].dims[-1] > _LONG_SUM
    return Step("matmul", compute, Numerics(truncated_sums=truncates))


def _repeated(operand: torch.Tensor, batches: tuple[int, ...]) -> torch.Tensor:
    """PyTorch stretches only a size of 1; hipDNN stretches any divisor, in blocks."""
    for axis, size in enumerate(batches):
        if operand.shape[axis] not in (1, size):
            operand = operand.repeat_interleave(size // operand.shape[axis], axis)
    return operand


STEPS = {"MatmulAttributes": matmul}
