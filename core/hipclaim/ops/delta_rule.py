"""The gated delta rule: Gdn has a gate for each head, and Kda one for each key channel."""

from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from typing import Any, Literal

from hipclaim.graph.node import Node
from hipclaim.ops import _delta_rules as rules
from hipclaim.ops._sequences import INDEX_TYPES, first_states, last_states, sequences
from hipclaim.ops.user.results import unwritten
from hipclaim.ops.user.stock import StockOp, Written, stock_op

_CHUNK = 64
_CLOSED = -2048  # A gate that forgets all, as -inf does, but leaves a running sum finite.
_READ_TOGETHER = 2**14  # Elements of states. Small ones are read for many tokens in one step.
_TOKEN_COST = 4096  # The calls that one token takes cost as much as this many elements.


class DeltaRule(StockOp):
    def check(self, node: Node) -> None:
        super().check(node)
        rules.check_settings(node)

    def overwritten(self, node: Node) -> dict[str, str]:
        return {"final_state": "initial_state"} if node.attrs["overwrite_initial_state"] else {}

    def work(self, node: Node) -> int:
        """Each token reads the state twice, and updates it."""
        return 3 * node.ports["o"].size * node.ports["q"].dims[2]

    def elements_made(self, node: Node) -> int:
        """A whole state, for each token."""
        q, v = node.ports["q"].dims, node.ports["v"].dims
        walked = q[0] * (prod(rules.one_state(q, v)) + _TOKEN_COST)
        return max(super().elements_made(node), walked)


def _delta_op(name: str, gates_channels: bool) -> Callable[[Callable[..., Any]], StockOp]:
    return stock_op(
        name,
        base=DeltaRule,
        outputs=["o", "final_state", "state_checkpoints"],
        optional=["final_state", "state_checkpoints"],
        rules=partial(rules.check_dims, gates_channels),
        shapes=rules.shapes,
        domains=rules.DOMAINS,
        types=INDEX_TYPES,
        attributes_section="attributes",
        features={
            "l2norm": lambda use_qk_l2norm: use_qk_l2norm,
            "in_place": lambda overwrite_initial_state: overwrite_initial_state,
        },
    )


def _decays(g: Any) -> Iterator[Any]:
    """A chunked kernel takes each gate as a difference of running sums, and rounds those."""
    import numpy as np

    for first in range(0, len(g), _CHUNK):
        gates = g[first : first + _CHUNK]
        before = np.cumsum(np.concatenate([np.zeros_like(gates[:1]), gates[:-1]]), 0)
        # Flat, or the bounds would take this for a softmax's shift, and widen a later sum's.
        yield from np.exp(((before + gates) - before).ravel()).reshape(gates.shape)


@_delta_op("Gdn", gates_channels=False)
def gdn(
    q: Any,
    k: Any,
    v: Any,
    g: Any,
    beta: Any,
    cu_seqlens: Any,
    initial_state: Any = None,
    a_log: Any = None,
    dt_bias: Any = None,
    state_indices: Any = None,
    *,
    scale: float | None = None,
    output_final_state: bool = False,
    use_qk_l2norm: bool = False,
    checkpoint_every_n_tokens: int = 0,
    use_beta_sigmoid: bool = False,
    allow_neg_eigval: bool = False,
    safe_gate: bool = False,
    gate_domain: Literal["log", "linear"] = "log",
    batch_invariant: bool = False,
    overwrite_initial_state: bool = False,
    written: Written = None,
) -> Any:
    import numpy as np

    if safe_gate:
        g = -np.logaddexp(0, g if dt_bias is None else g + dt_bias)
        g = g if a_log is None else g * np.exp(a_log)
    elif gate_domain == "linear":
        g = np.log(np.maximum(g, 1e-10))
    if use_beta_sigmoid:
        beta = (1 + allow_neg_eigval) / (1 + np.exp(-beta))
    if use_qk_l2norm:
        q, k = (x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6) for x in (q, k))
    dims, every = rules.one_state(q.shape, v.shape), checkpoint_every_n_tokens
    q, k, v = (np.repeat(x, dims[0] // x.shape[1], 1)[..., None] for x in (q, k, v))
    g = np.maximum(g, _CLOSED)
    g, beta = g.reshape(*beta.shape, 1, -1), beta[..., None, None]

    spans, o, last, saved = sequences(cu_seqlens, len(q)), [], [], []
    first = first_states((len(spans), *dims), initial_state, state_indices)
    rows_of_k, unread = k.swapaxes(2, 3), []
    for state, (start, end) in zip(first, spans, strict=True):
        for t, decay in enumerate(_decays(g[start:end]), start):
            if every and (t - start) % every == 0:
                saved.append(state)
            state = state * decay
            state = state + (beta[t] * (v[t] - state @ k[t])) @ rows_of_k[t]
            unread.append(state)
            if len(unread) * prod(dims) >= _READ_TOGETHER or t == len(q) - 1:
                o.append(np.stack(unread) @ q[t + 1 - len(unread) : t + 1])
                unread = []
        last.append(state)

    rows = rules.checkpoint_rows(len(q), len(spans), every, written)
    checkpoints = np.stack(saved + [np.zeros(dims)] * (rows - len(saved)))
    return (
        np.concatenate(o)[..., 0] * (dims[2] ** -0.5 if scale is None else scale),
        last_states(last, initial_state, state_indices, written),
        unwritten(checkpoints, where=np.arange(rows).reshape(-1, 1, 1, 1) >= len(saved)),
    )


_formula = gdn.function


@_delta_op("Kda", gates_channels=True)
def kda(
    q: Any,
    k: Any,
    v: Any,
    g: Any,
    beta: Any,
    cu_seqlens: Any,
    initial_state: Any = None,
    a_log: Any = None,
    dt_bias: Any = None,
    state_indices: Any = None,
    *,
    scale: float | None = None,
    output_final_state: bool = False,
    use_qk_l2norm: bool = False,
    checkpoint_every_n_tokens: int = 0,
    use_beta_sigmoid: bool = False,
    allow_neg_eigval: bool = False,
    safe_gate: bool = False,
    gate_domain: Literal["log", "linear"] = "log",
    gate_lower_bound: float | None = None,
    batch_invariant: bool = False,
    overwrite_initial_state: bool = False,
    written: Written = None,
) -> Any:
    import numpy as np

    if safe_gate:
        g = g if dt_bias is None else g + dt_bias
        g = g if a_log is None else g * np.exp(a_log)[:, None]
        g = (-5.0 if gate_lower_bound is None else gate_lower_bound) / (1 + np.exp(-g))
    return _formula(
        *(q, k, v, g, beta, cu_seqlens, initial_state),
        state_indices=state_indices,
        scale=scale,
        use_qk_l2norm=use_qk_l2norm,
        checkpoint_every_n_tokens=checkpoint_every_n_tokens,
        use_beta_sigmoid=use_beta_sigmoid,
        allow_neg_eigval=allow_neg_eigval,
        gate_domain=gate_domain,
        written=written,
    )


OPS = (gdn, kda)
