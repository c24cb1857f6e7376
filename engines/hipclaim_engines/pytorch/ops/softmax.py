"""Softmax over the last dim."""

from math import log

from hipclaim import Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_cpu
from hipclaim_engines.pytorch.dtypes import NARROW, at_least_fp32, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors


def softmax(node: Node, target: Target) -> Step:
    dtype, wide = working_type(node, "p", "s"), at_least_fp32(working_type(node, *node.ports))
    base = log(2) if node.attrs["stats_use_log2"] else 1

    def compute(given: Tensors) -> Tensors:
        # In the order of its memory, so that a softmax along another dim takes that dim's kernel.
        p = given["p"]
        order = sorted(range(p.ndim), key=p.stride, reverse=True)
        s = p.permute(order).softmax(order.index(p.ndim - 1), dtype)
        s = s.permute([order.index(axis) for axis in range(p.ndim)])
        # PyTorch gives NaN for a row that is all -inf.
        results = {"s": s.masked_fill_(p.isneginf().all(-1, keepdim=True), 0)}
        if "stats" in node.ports:
            results["stats"] = p.to(wide).logsumexp(-1) / base
        return results

    # Along an outer dim, the CPU's kernel keeps some powers in the output until it divides them.
    p = node.ports["p"]
    is_outer = not all(p.has_order((axis, len(p.dims) - 1)) for axis in range(len(p.dims) - 1))
    is_narrow = is_cpu(target) and dtype in NARROW and is_outer
    return Step("softmax", compute, Numerics(narrow_intermediates=is_narrow))


STEPS = {"SoftmaxAttributes": softmax}
