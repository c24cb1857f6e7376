"""CausalConv1d, Gdn and Kda, against other implementations."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.registry import form_named
from hipclaim.ops.user.results import UNWRITTEN
from hipclaim.util.errors import HipclaimError
from hipclaim_reference.evaluate import on_cpu
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.judges import whole_on_cpu
from support.drawn_problems import assert_close, problems
from support.formulas import judged as on_fill
from support.graphs import graph_of
from support.on_arrays import case_from, judged


def problem(op, **settings):
    return form_named(op)[0].build(**settings)


def case(op, **settings):
    draft = problem(op, **settings).stored()
    return case_from(draft.graph, draft.metadata)


def test_causal_conv1d_is_pytorchs_depthwise_convolution(torch):
    for attrs, given, found in problems("CausalConv1d"):
        x, weight = torch.tensor(given["x"]), torch.tensor(given["weight"])
        bias = torch.tensor(given["bias"]) if "bias" in given else None
        spans, kept = list(pairwise(given["cu_seqlens"].astype(int))), weight.shape[1] - 1
        first = given.get("initial_state", np.zeros((len(spans), len(weight), kept)))
        rows = given.get("state_indices", np.arange(len(spans))).astype(int)
        y, last = torch.zeros_like(x), np.full(first.shape, UNWRITTEN)
        for row, (start, end) in zip(rows, spans, strict=True):
            seen = torch.cat([torch.tensor(first[row]), x[start:end].T], 1)
            last[row] = seen[:, -kept:].numpy()
            if end > start:
                y[start:end] = torch.conv1d(seen, weight[:, None], bias, groups=len(weight)).T
        assert_close(
            found["y"], torch.nn.functional.silu(y) if attrs["activation"] == "silu" else y
        )
        if "final_state" in found:
            np.testing.assert_array_equal(found["final_state"].value, last)


def chunked(attrs, given, real=np.float32, chunk=64):
    """The form that fast kernels take: a triangular solve for each chunk, on transposed states."""
    offsets = given["cu_seqlens"].astype(int)
    rows = given.get("state_indices", np.arange(len(offsets) - 1)).astype(int)
    given = {port: values.astype(real) for port, values in given.items()}
    q, k, v, g, beta = (given[port] for port in ("q", "k", "v", "g", "beta"))
    heads, keys = beta.shape[1], q.shape[2]
    g = g.reshape(*beta.shape, -1)
    if attrs["safe_gate"]:
        rate, g = np.exp(given["a_log"])[:, None], g + given["dt_bias"].reshape(heads, -1)
        is_kda = "gate_lower_bound" in attrs
        g = -2.5 * (1 + np.tanh(rate * g / 2)) if is_kda else -rate * np.logaddexp(g, 0)
    if attrs["use_beta_sigmoid"]:
        beta = np.exp(-np.logaddexp(-beta, 0)) * (2 if attrs["allow_neg_eigval"] else 1)
    if attrs["use_qk_l2norm"]:
        q, k = (x * (np.sum(x**2, 2, keepdims=True) + 1e-6) ** -0.5 for x in (q, k))
    first = given.get("initial_state", np.zeros((len(rows), heads, v.shape[2], keys), real))
    o, last = np.zeros((len(q), heads, v.shape[2]), real), np.full(first.shape, UNWRITTEN)
    for row, (start, end) in zip(rows, pairwise(offsets), strict=True):
        for h in range(heads):
            state = first[row, h].T
            for at in (slice(t, min(t + chunk, end)) for t in range(start, end, chunk)):
                qs, ks, vs = (x[at, h * x.shape[1] // heads] for x in (q, k, v))
                total, b = np.cumsum(g[at, h], 0), beta[at, h, None]
                between = np.exp(np.minimum(total[:, None] - total, 0)) * ks
                system = np.tril((between * ks[:, None]).sum(2) * b, -1) + np.eye(
                    len(b), dtype=real
                )
                new = np.linalg.solve(system, b * (vs - (ks * np.exp(total)) @ state))
                scores = np.tril((between * qs[:, None]).sum(2))
                o[at, h] = ((qs * np.exp(total)) @ state + scores @ new) * keys**-0.5
                state = np.exp(total[-1])[:, None] * state + between[-1].T @ new
            last[row, h] = state.T
    return o, last


@pytest.mark.parametrize("op", ["Gdn", "Kda"])
def test_the_delta_rule_is_the_chunked_one(op):
    for attrs, given, found in problems(op, count=4, fills=["own"]):
        o, last = chunked(attrs, given, np.float64, chunk=7)
        assert_close(found["o"], o)
        if "final_state" in found:
            np.testing.assert_allclose(found["final_state"].value, last, 1e-7, 1e-12)


@pytest.mark.parametrize(
    ("op", "safe", "fill"),
    [("Gdn", False, "own"), ("Gdn", True, "extreme"), ("Kda", True, "same-sign")],
)
def test_a_chunked_kernel_passes_in_fp32_and_not_if_it_rounds_its_output(op, safe, fill):
    flags = dict.fromkeys(("safe_gate", "gate_weights", "use_qk_l2norm", "use_beta_sigmoid"), safe)
    graph = graph_of(problem(op, q=(70, 2, 8), final_state=True, **flags).stored().graph)
    [node], one = graph.nodes, on_fill(graph, fill)

    def kernel(*inputs):
        by_uid = dict(zip((t.uid for t in graph.inputs), inputs, strict=True))
        return chunked(
            node.attrs, {p: by_uid[t.uid].reshape(t.dims) for p, t in node.inputs.items()}
        )

    assert np.isfinite(one.bound).mean() > 0.9
    assert one.share(kernel) < 1
    assert one.share(lambda *x: tuple(y.astype(np.float16) for y in kernel(*x))) > 1


def test_the_first_tokens_bound_owes_nothing_to_later_gates():
    """A chunk has as many gates as the state has elements, which once mixed them up."""
    long, short = (case("Gdn", q=(tokens, 2, 8)).graph for tokens in (64, 3))
    sources = sources_for(case("Gdn", q=(64, 2, 8)), "own", None, Numerics())
    textures = {uid: source.texture for uid, source in sources.items()}
    given = {uid: s.values().reshape(s.tensor.dims) for uid, s in sources.items()}
    cut = {uid: x[:3] if len(x) == 64 else np.minimum(x, 3) for uid, x in given.items()}
    [wide], [narrow] = (
        on_cpu(graph, inputs, textures, Numerics()).values()
        for graph, inputs in ((long, given), (short, cut))
    )
    np.testing.assert_allclose(wide.value[0], narrow.value[0])
    assert np.median(wide.error[0] / narrow.error[0]) < 2


def test_checkpoints_are_the_states_before_every_nth_token_and_spare_rows_stay_unwritten():
    built = problem("Gdn", q=(7, 1, 3), sequences=3, checkpoint_every_n_tokens=2)
    built = built.filled("", cu_seqlens={"kind": "values", "values": [0, 0, 5, 7]})
    spare = built.operands["state_checkpoints"]
    draft = built.with_operands(state_checkpoints=replace(spare, dims=(9, 1, 3, 3))).stored()
    one = case_from(draft.graph, draft.metadata)
    [node], sources = one.graph.nodes, sources_for(one, "own", None, Numerics())
    given = {port: sources[t.uid].values() for port, t in node.inputs.items()}
    *_, saved = whole_on_cpu(one.graph, sources, Numerics())
    after = [
        chunked(node.attrs, given | {"cu_seqlens": np.array([0, n])}, float)[1]
        for n in (0, 2, 4, 0)
    ]
    wanted = np.concatenate([*after, np.full((5, 1, 3, 3), UNWRITTEN)])
    np.testing.assert_allclose(saved.wanted, wanted.ravel(), 1e-7, 1e-12)


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [(None, None), ("clears first", "wrong_values"), ("clears the pool", "not_left_unwritten")],
)
def test_a_state_that_is_overwritten_has_one_buffer(prepared, mistake, kind):
    settings = {"sequences": 2, "pool": 3, "final_state": True, "overwrite_initial_state": True}
    one = case("Gdn", q=(3, 1, 2), **settings)

    def one_buffer(**at):
        assert at["initial_state"] == at["final_state"]
        return {}

    def kernel(o, final_state, **given):
        if mistake == "clears first":
            given["initial_state"] = given["initial_state"] * 0
        o[...], last = chunked(one.graph.nodes[0].attrs, given)
        final_state[...] = np.where(
            last == UNWRITTEN, final_state * (mistake != "clears the pool"), last
        )

    result = judged(prepared, one, kernel, one_buffer)
    assert (result.outcome, next((f.kind for f in result.findings), None)) == (
        "wrong" if kind else "verified",
        kind,
    )


def test_an_overwritten_state_is_no_view_and_the_final_one_has_no_start_of_its_own():
    flags = dict.fromkeys(("initial_state", "final_state", "overwrite_initial_state"), True)
    document = problem("Gdn", q=(3, 1, 2), **flags).stored().graph
    uid = {tensor["name"]: tensor["uid"] for tensor in document["tensors"]}
    for rule, message in (
        ({"aliases": [{"uid": uid["initial_state"], "of": 0, "byte_offset": 0}]}, "is overwritten"),
        ({"start_offsets": [{"uid": uid["final_state"], "start_offset": 16}]}, "is a view"),
    ):
        with pytest.raises(HipclaimError, match=message):
            case_from(document, {"format_version": 2, **rule})


@pytest.mark.parametrize(
    ("port", "values", "message"),
    [
        ("cu_seqlens", [0, 4, 3], "must rise from 0 to 3"),
        ("state_indices", [-1, 0], "must be from 0 to 2"),
        ("state_indices", [1, 1], "two sequences one row"),
    ],
)
def test_indices_that_upstream_refuses_judge_nothing(prepared, port, values, message):
    built = problem("CausalConv1d", x=(3, 2), sequences=2, pool=3, final_state=True)
    draft = built.filled("", **{port: {"kind": "values", "values": values}}).stored()
    result = judged(prepared, case_from(draft.graph, draft.metadata), lambda **_: None)
    assert result.outcome == "unverifiable"
    assert message in str(result.findings)


@pytest.mark.parametrize(
    ("op", "settings", "message"),
    [
        ("CausalConv1d", {"x": (3, 2, 2)}, "tokens, channels"),
        ("CausalConv1d", {"x": (3, 2), "taps": 1}, "2 or more taps"),
        (
            "CausalConv1d",
            {"x": (3, 2), "sequences": 3, "pool": 2, "final_state": True},
            "cannot hold",
        ),
        ("Gdn", {"q": (3, 2, 4), "v": (3, 3, 4)}, "neither divides"),
        ("Gdn", {"q": (3, 2, 4), "k": (3, 2, 5)}, "k: dims"),
        ("Gdn", {"q": (3, 2, 4), "gate_weights": True}, "a_log: needs safe_gate"),
        ("Gdn", {"q": (3, 2, 4), "overwrite_initial_state": True}, "needs initial_state"),
        ("Kda", {"q": (3, 2, 4), "pool": 2, "checkpoint_every_n_tokens": 2}, "with checkpoints"),
    ],
)
def test_what_upstream_forbids_is_invalid(op, settings, message):
    with pytest.raises(HipclaimError, match=message):
        problem(op, **settings).stored()
