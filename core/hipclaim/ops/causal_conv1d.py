"""A short filter for each channel, over each sequence's state and then its tokens."""

from typing import Any, Literal

from hipclaim.graph.node import Dims, require, require_shapes
from hipclaim.ops._sequences import (
    INDEX_TYPES,
    POOL_ROWS,
    check_states,
    first_states,
    last_states,
    sequences,
    state_rows,
)
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.stock import Written, stock_op


def _shapes(
    x: Dims,
    weight: Dims,
    cu_seqlens: Dims,
    bias: Dims | None,
    initial_state: Dims | None,
    state_indices: Dims | None,
    written: Written = None,
) -> dict[str, Dims]:
    require(len(x) == 2, "x", f"must be [tokens, channels], not {list(x)}")
    require_shapes(weight=(weight, (x[1], weight[-1])), bias=(bias, (x[1],)))
    require(weight[1] > 1, "weight", "needs 2 or more taps")
    state = (x[1], weight[1] - 1)
    check_states(state, cu_seqlens, initial_state, state_indices, written)
    return {"y": x, "final_state": (state_rows(cu_seqlens, initial_state, state_indices), *state)}


@stock_op(
    "CausalConv1d",
    outputs=["y", "final_state"],
    optional=["final_state"],
    rules=_shapes,
    shapes=_shapes,
    domains={"cu_seqlens": Domain.offsets(lambda x: x[0]), "state_indices": POOL_ROWS},
    types=INDEX_TYPES,
    attributes_section="attributes",
    features={"silu": lambda activation: activation == "silu"},
)
def causal_conv1d(
    x: Any,
    weight: Any,
    cu_seqlens: Any,
    bias: Any = None,
    initial_state: Any = None,
    state_indices: Any = None,
    *,
    activation: Literal["identity", "silu"] = "identity",
    written: Written = None,
) -> Any:
    import numpy as np

    (channels, taps), spans = weight.shape, sequences(cu_seqlens, len(x))
    first = first_states((len(spans), channels, taps - 1), initial_state, state_indices)
    windows, last = [], []
    for state, (start, end) in zip(first, spans, strict=True):
        seen = np.concatenate([state.T, x[start:end]])
        windows.append(np.stack([seen[tap : tap + end - start] for tap in range(taps)], -1))
        last.append(seen[end - start :].T)
    y = np.einsum("tcw,cw->tc", np.concatenate(windows), weight) + (0 if bias is None else bias)
    y = y / (1 + np.exp(-y)) if activation == "silu" else y
    return y, last_states(last, initial_state, state_indices, written)


OPS = (causal_conv1d,)
