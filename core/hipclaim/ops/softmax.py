"""Softmax over the last dim, with each row's log-sum-exp."""

from math import inf
from typing import Any

from hipclaim.ops.user.stock import stock_op


@stock_op(
    "Softmax",
    outputs=["s", "stats"],
    optional=["stats"],
    shapes=lambda p: {"s": p, "stats": (*p[:-1], 1)},
    usual={"p": (-8, 8)},
    special={"p": (-inf,)},
    types={"stats": "float"},
    features={"log2": lambda stats_use_log2: stats_use_log2},
)
def softmax(p: Any, *, stats_use_log2: bool = False) -> Any:
    import numpy as np

    # A row that is all -inf gives zeros, and its log-sum-exp is -inf.
    largest = p.max(-1, keepdims=True)
    largest = np.where(largest == -np.inf, 0, largest)
    powers = np.exp(p - largest)
    total = powers.sum(-1, keepdims=True)
    stats = largest + np.log(total)
    return powers / np.where(total == 0, 1, total), stats / np.log(2) if stats_use_log2 else stats


OPS = (softmax,)
