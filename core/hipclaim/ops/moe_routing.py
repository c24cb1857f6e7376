"""Sorting the pairs of a token and its choice by expert, for a mixture of experts."""

from math import prod
from typing import Any

from hipclaim.graph.node import Dims, require
from hipclaim.ops.user.results import unwritten
from hipclaim.ops.user.stock import stock_op


def _rules(topk_ids: Dims, num_experts: int) -> None:
    require(len(topk_ids) == 2, "topk_ids", "dims must be [tokens, choices]")
    require(prod(topk_ids) < 2**31, "topk_ids", "must have fewer than 2^31 elements")
    require(0 < num_experts < 2**31, "num_experts", "must be from 1 to 2^31 - 1")


def _shapes(topk_ids: Dims, num_experts: int) -> dict[str, Dims]:
    rows = (1, prod(topk_ids), 1)
    return {"first_token_offset": (num_experts + 1, 1, 1), "token_index": rows, "token_ks": rows}


def _ids(num_experts: int) -> tuple[int, int]:
    """With some on either side that belong to other devices' experts."""
    others = 1 + num_experts // 8
    return -others, num_experts - 1 + others


_OUTPUTS = ("first_token_offset", "token_index", "token_ks")


@stock_op(
    "MoeRouting",
    outputs=_OUTPUTS,
    rules=_rules,
    shapes=_shapes,
    domains={"topk_ids": _ids},
    types=dict.fromkeys(("topk_ids", *_OUTPUTS), "int32"),
    dtypes=("int32",),
)
def moe_routing(topk_ids: Any, *, num_experts: int) -> Any:
    import numpy as np

    experts = np.where(topk_ids < 0, num_experts, topk_ids).ravel()
    pairs = np.argsort(experts, kind="stable")
    offsets = np.searchsorted(experts[pairs], np.arange(num_experts + 1))
    is_spare = (experts[pairs] >= num_experts)[:, None]
    token, choice = np.divmod(pairs[None, :, None], topk_ids.shape[1])
    return (
        offsets[:, None, None],
        unwritten(token, where=is_spare),
        unwritten(choice, where=is_spare),
    )


OPS = (moe_routing,)
