"""The shapes and settings that Gdn and Kda allow, and inputs that keep their states bounded."""

from collections.abc import Mapping
from math import inf

from hipclaim.graph.node import Dims, Node, require, require_shapes
from hipclaim.ops._sequences import POOL_ROWS, check_states, state_rows
from hipclaim.ops.user.domains import Domain, Given, Range
from hipclaim.ops.user.stock import Written

_ANY = (-inf, inf)


def _gates(safe_gate: bool, gate_domain: str) -> Range:
    return _ANY if safe_gate else (-16, 0) if gate_domain == "log" else (0, 1)


# No gate is above 1, and no beta * |k|^2 above 2.
DOMAINS: Mapping[str, Given] = {
    "k": lambda k, use_qk_l2norm: _ANY if use_qk_l2norm else (-(k[2] ** -0.5), k[2] ** -0.5),
    "g": _gates,
    "beta": lambda use_beta_sigmoid: _ANY if use_beta_sigmoid else (0, 1),
    "a_log": (-4, 2),
    "cu_seqlens": Domain.offsets(lambda q: q[0]),
    "state_indices": POOL_ROWS,
}


def one_state(q: Dims, v: Dims) -> Dims:
    return max(q[1], v[1]), v[2], q[2]


def checkpoint_rows(tokens: int, count: int, every: int, written: Written) -> int:
    """Enough for `count` sequences of any lengths. A node may have more."""
    declared = (written or {}).get("state_checkpoints")
    return max(tokens // every + count if every > 0 else 1, declared.dims[0] if declared else 1)


def shapes(
    q: Dims,
    v: Dims,
    cu_seqlens: Dims,
    initial_state: Dims | None,
    state_indices: Dims | None,
    checkpoint_every_n_tokens: int,
    written: Written = None,
) -> dict[str, Dims]:
    state, every = one_state(q, v), checkpoint_every_n_tokens
    return {
        "o": (q[0], *state[:2]),
        "final_state": (state_rows(cu_seqlens, initial_state, state_indices), *state),
        "state_checkpoints": (checkpoint_rows(q[0], cu_seqlens[0] - 1, every, written), *state),
    }


def check_dims(
    gates_channels: bool,
    q: Dims,
    k: Dims,
    v: Dims,
    g: Dims,
    beta: Dims,
    cu_seqlens: Dims,
    initial_state: Dims | None,
    a_log: Dims | None,
    dt_bias: Dims | None,
    state_indices: Dims | None,
    written: Written = None,
) -> None:
    for port, dims in (("q", q), ("k", k), ("v", v)):
        require(len(dims) == 3, port, f"must be [tokens, heads, channels], not {list(dims)}")
    heads = max(q[1], v[1])
    require(
        heads % min(q[1], v[1]) == 0,
        "v",
        f"of its {v[1]} heads and q's {q[1]}, neither divides the other",
    )
    gate = (heads, q[2]) if gates_channels else (heads,)
    require_shapes(
        k=(k, (q[0], v[1] if k[1] == v[1] else q[1], q[2])),
        v=(v, (q[0], *v[1:])),
        g=(g, (q[0], *gate)),
        beta=(beta, (q[0], heads)),
        a_log=(a_log, (heads,)),
        dt_bias=(dt_bias, gate),
    )
    check_states(one_state(q, v), cu_seqlens, initial_state, state_indices, written)


def check_settings(node: Node) -> None:
    every = node.attrs["checkpoint_every_n_tokens"]
    require(every >= 0, "checkpoint_every_n_tokens", f"must not be negative, as {every} is")
    used = {*node.ports, *(name for name, value in node.attrs.items() if value)}
    for one, other in (
        ("a_log", "safe_gate"),
        ("dt_bias", "safe_gate"),
        ("gate_lower_bound", "safe_gate"),
        ("allow_neg_eigval", "use_beta_sigmoid"),
        ("final_state", "output_final_state"),
        ("output_final_state", "final_state"),
        ("state_checkpoints", "checkpoint_every_n_tokens"),
        ("checkpoint_every_n_tokens", "state_checkpoints"),
        ("overwrite_initial_state", "initial_state"),
        ("overwrite_initial_state", "final_state"),
    ):
        require(one not in used or other in used, one, f"needs {other}")
    is_linear = node.attrs["gate_domain"] == "linear"
    require(not (is_linear and "safe_gate" in used), "safe_gate", "needs the gate_domain log")
    require(not (every and "state_indices" in used), "state_indices", "cannot go with checkpoints")
    if "overwrite_initial_state" in used:
        first, last = node.ports["initial_state"], node.ports["final_state"]
        is_alike = (first.dtype, first.strides) == (last.dtype, last.strides)
        cause = "needs both states in memory, with one type and the same strides"
        require(is_alike and not (first.virtual or last.virtual), "overwrite_initial_state", cause)
