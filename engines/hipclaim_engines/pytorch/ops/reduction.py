"""Reductions."""

from collections.abc import Callable
from math import inf

import torch

from hipclaim import Declined, Node, Target
from hipclaim_engines.pytorch.dtypes import working_type
from hipclaim_engines.pytorch.ops import Step, Tensors


def _product(x: torch.Tensor, axes: list[int]) -> torch.Tensor:
    """`prod` takes a single axis."""
    return x.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes)).prod(-1)


_MODES: dict[str, tuple[str, Callable[[torch.Tensor, list[int]], torch.Tensor]]] = {
    "add": ("sum", torch.sum),
    "avg": ("mean", torch.mean),
    "mul": ("prod", _product),
    "min": ("amin", torch.amin),
    "max": ("amax", torch.amax),
    "amax": ("vector_norm", lambda x, axes: torch.linalg.vector_norm(x, inf, axes)),
    "norm1": ("vector_norm", lambda x, axes: torch.linalg.vector_norm(x, 1, axes)),
    "norm2": ("vector_norm", lambda x, axes: torch.linalg.vector_norm(x, 2, axes)),
}


def reduction(node: Node, target: Target) -> Step:
    mode = node.attrs["mode"]
    is_whole = not node.ports["in"].type.is_float and mode in ("add", "min", "max")
    dtype = torch.int64 if is_whole else working_type(node, *node.ports)
    if mode not in _MODES:
        raise Declined(f"PyTorch has no reduction {mode}")
    sizes = zip(node.ports["in"].dims, node.ports["out"].dims, strict=True)
    axes = [axis for axis, (before, after) in enumerate(sizes) if before != after]
    name, function = _MODES[mode]

    def compute(given: Tensors) -> Tensors:
        return {"out": function(given["in"].to(dtype), axes)}

    return Step(name, compute)


STEPS = {"ReductionAttributes": reduction}
