"""What the ops share whose tokens are packed sequences, each with a state of its own."""

from itertools import pairwise
from typing import Any

from hipclaim.graph.node import Dims, require, require_shapes
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.results import unwritten
from hipclaim.ops.user.stock import Written

INDEX_TYPES = {"cu_seqlens": "int32", "state_indices": "int32"}


def state_rows(cu_seqlens: Dims, initial_state: Dims | None, state_indices: Dims | None) -> int:
    """One for each sequence, or as many as the pool has."""
    return initial_state[0] if state_indices and initial_state else cu_seqlens[0] - 1


def check_states(
    one: Dims,
    cu_seqlens: Dims,
    initial_state: Dims | None,
    state_indices: Dims | None,
    written: Written,
) -> None:
    """`one` is the dims of one sequence's state."""
    is_list = len(cu_seqlens) == 1 and cu_seqlens[0] > 1
    require(is_list, "cu_seqlens", f"must be a list of 2 or more offsets, not {list(cu_seqlens)}")
    require(bool(initial_state or not state_indices), "state_indices", "needs an initial_state")
    count, rows = cu_seqlens[0] - 1, state_rows(cu_seqlens, initial_state, state_indices)
    require_shapes(
        state_indices=(state_indices, (count,)), initial_state=(initial_state, (rows, *one))
    )
    fits = rows >= count or "final_state" not in (written or ())
    require(fits, "final_state", f"its {rows} rows cannot hold the states of {count} sequences")


def _pool_rows(rng: Any, initial_state: Dims, state_indices: Dims) -> Any:
    """They repeat only if the pool is too small, and then it is only read."""
    import numpy as np

    return np.resize(rng.permutation(initial_state[0]), state_indices)


POOL_ROWS = Domain.drawn(_pool_rows)


def sequences(cu_seqlens: Any, tokens: int) -> list[tuple[int, int]]:
    """Where each starts and ends."""
    offsets = cu_seqlens.tolist()
    if offsets[0] != 0 or offsets[-1] != tokens or offsets != sorted(offsets):
        raise ValueError(f"cu_seqlens must rise from 0 to {tokens}")
    return list(pairwise(offsets))


def first_states(dims: Dims, initial_state: Any, state_indices: Any) -> Any:
    """One for each sequence."""
    import numpy as np

    if initial_state is None:
        return np.zeros(dims)
    if state_indices is None:
        return initial_state
    if state_indices.min() < 0 or state_indices.max() >= len(initial_state):
        raise ValueError(f"state_indices must be from 0 to {len(initial_state) - 1}")
    return initial_state[state_indices]


def last_states(states: list[Any], initial_state: Any, state_indices: Any, written: Written) -> Any:
    """The rows of a pool that no sequence names are left alone."""
    import numpy as np

    if state_indices is None:
        return np.stack(states)
    pool, is_named = np.zeros(initial_state.shape), np.zeros(len(initial_state), bool)
    pool[state_indices], is_named[state_indices] = np.stack(states), True
    if is_named.sum() < len(states) and "final_state" in (written or ()):
        raise ValueError("state_indices gives two sequences one row of final_state")
    return unwritten(pool, where=~is_named.reshape(-1, *(1,) * (pool.ndim - 1)))
