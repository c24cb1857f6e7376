from functools import partial
from itertools import product

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.attention import attention
from hipclaim.graph.arrays import rounded
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import Suite
from support.attention_graphs import OPS, attention_graph, random_attention
from support.bounds import assert_a_sample_equals_the_whole
from support.graphs import graph_of
from support.numpy_engines import InNumpy, run
from support.paths import PROJECT
from support.references import (
    FLOATS,
    PLAIN,
    assert_references_agree,
    assert_they_agree_on_any_fill,
    by_numpy,
    on_inputs,
    pick,
)

LOG2_E = np.float32(np.log2(np.e))
TILE = 32
LOWEST = np.finfo(np.float32).min


def by_port(graph, fill="own", numerics=PLAIN, seed=None):
    inputs, outputs = by_numpy(graph, fill, numerics, seed)
    [node] = graph.nodes
    return (
        {port: inputs[tensor.uid] for port, tensor in node.inputs.items()},
        {port: outputs[tensor.uid] for port, tensor in node.outputs.items()},
    )


def scale_of(node, x):
    return x["scale"].item() if "scale" in x else node.attrs["attn_scale_value"] or 1.0


def band_of(node, x):
    """0 for the keys that are kept and -inf for the rest, one score at a time."""
    attrs, (batches, _, queries, _), keys = node.attrs, x["q"].shape, x["k"].shape[2]
    left, right = (
        None if attrs[key] == -1 else attrs[key] for key in ("left_bound", "right_bound")
    )
    if right is None and (attrs["causal_mask"] or attrs["causal_mask_bottom_right"]):
        right = 0
    shifted = attrs["causal_mask_bottom_right"] or attrs["diagonal_alignment"] == "BOTTOM_RIGHT"
    band = np.full((batches, 1, queries, keys), -np.inf)
    for batch in range(batches):
        rows = int(x["seq_len_q"].flat[batch]) if "seq_len_q" in x else queries
        columns = int(x["seq_len_kv"].flat[batch]) if "seq_len_kv" in x else keys
        rows, columns = min(max(rows, 0), queries), min(max(columns, 0), keys)
        for row in range(rows):
            diagonal = row + columns - rows if shifted else row
            first = 0 if left is None else max(0, diagonal - left + 1)
            end = columns if right is None else min(columns, max(0, diagonal + right + 1))
            band[batch, 0, row, first:end] = 0
    return band


def by_torch(torch, node, x, dtype):
    """PyTorch's own attention, and its gradients by autograd."""
    heads, ports = x["q"].shape[1], {"q", "k", "v", "attn_mask"} & set(x)
    leaves = {port: torch.tensor(x[port], dtype=dtype, requires_grad="do" in x) for port in ports}
    q, k, v = (leaves[p].repeat_interleave(heads // x[p].shape[1], dim=1) for p in "qkv")
    mask = torch.tensor(band_of(node, x), dtype=dtype) + leaves.get("attn_mask", 0)
    scale = scale_of(node, x)
    # PyTorch takes the root of the scale.
    o = torch.nn.functional.scaled_dot_product_attention(
        q if scale > 0 else -q, k, v, mask, scale=abs(scale)
    )
    results = {"o": o, "stats": torch.logsumexp(scale * q @ k.mT + mask, -1, keepdim=True)}
    if "do" in x:
        o.backward(torch.tensor(x["do"], dtype=dtype))
        results |= {"dbias" if p == "attn_mask" else f"d{p}": t.grad for p, t in leaves.items()}
    return {port: result.detach().double().numpy() for port, result in results.items()}


def flash(node, x, prescales=False, narrow_sums=False, step=TILE, lowest=LOWEST):
    """A flash kernel's arithmetic: fp32, powers of two, and P and dS in the inputs' type."""

    def narrow(values):
        return rounded(values.astype(float), node.ports["q"].dtype).astype(np.float32)

    x = {port: values.astype(np.float32) for port, values in x.items()}
    scale, heads = np.float32(scale_of(node, x)), x["q"].shape[1]
    k, v = (x[port].repeat(heads // x[port].shape[1], axis=1) for port in "kv")
    factor = scale * LOG2_E
    scores = narrow(x["q"] * factor) @ k.mT if prescales else x["q"] @ k.mT * factor
    scores += (x.get("attn_mask", 0) + band_of(node, x)).astype(np.float32) * LOG2_E
    if "do" in x:
        p = narrow(np.where(scores == -np.inf, 0, np.exp2(scores - x["stats"] * LOG2_E)))
        ds = narrow(p * (x["do"] @ v.mT - (x["do"] * x["o"]).sum(-1, keepdims=True)) * scale)
        by_head = {"k": ds.mT @ x["q"], "v": p.mT @ x["do"]}
        return {"dq": ds @ k} | {
            f"d{port}": each.reshape(*x[port].shape[:2], -1, *each.shape[2:]).sum(2)
            for port, each in by_head.items()
        }
    top = np.full((*scores.shape[:3], 1), lowest, np.float32)
    total = o = np.float32(0)
    step = 1 if narrow_sums else step
    for start in range(0, k.shape[2], step):
        tile = scores[..., start : start + step]
        previous, top = top, np.maximum(top, tile.max(-1, keepdims=True))
        p, shrink = np.exp2(tile - top), np.exp2(previous - top)
        total = total * shrink + p.sum(-1, keepdims=True)
        o = o * shrink + narrow(p) @ v[:, :, start : start + step]
        o = narrow(o) if narrow_sums else o
    return {"o": np.where(total == 0, 0, o / total), "stats": (top + np.log2(total)) / LOG2_E}


def passes(node, port, got, wanted):
    got = rounded(got.astype(float), node.ports[port].dtype)
    with np.errstate(invalid="ignore"):
        return bool(((got == wanted.value) | (abs(got - wanted.value) <= wanted.error)).all())


@pytest.mark.parametrize("op", OPS)
def test_the_two_references_agree(prepared, op):
    random = np.random.default_rng(OPS.index(op))
    for seed in range(100):
        graph = random_attention(random, op)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


@pytest.mark.parametrize("op", OPS)
def test_the_two_references_agree_on_rows_longer_than_a_block(prepared, op):
    graph = attention_graph(op, (1, 2, 140, 3), 270, "bf16", k_heads=1, stats=True)
    assert_references_agree(prepared, graph)
    assert_references_agree(prepared, attention_graph(op, (1, 1, 3, 270), 4, "fp16", v_size=260))


@pytest.mark.parametrize(("op", "dtype"), list(product(OPS, FLOATS)))
def test_the_two_references_agree_on_a_dumped_dropout_mask(prepared, op, dtype):
    problem = attention(op, (2, 4, 6, 5), 9, k_heads=2, causal=True, dropout="seed")
    for fill in FILLS:
        assert_references_agree(prepared, graph_of(problem.stored(dtype).graph), fill)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_two_references_carry_errors_alike(prepared, dtype):
    first, second, gradients = (
        attention(op, (2, 4, 6, 5), k_heads=2, causal=True, stats=True, lengths=True)
        for op in ("Sdpa", *OPS)
    )
    saved = {port: port for port in first.operands}
    for problem in (first.then(second, q="o"), first.then(gradients, **saved)):
        for fill in FILLS:
            assert_references_agree(prepared, graph_of(problem.stored(dtype).graph), fill)


@pytest.mark.parametrize("op", OPS)
def test_numpy_agrees_with_pytorch(torch, op):
    random = np.random.default_rng(10 + OPS.index(op))
    for seed in range(100):
        graph = random_attention(random, op, ["double"])
        x, wanted = by_port(graph, pick(random, ("own", "integers")), seed=seed)
        got = by_torch(torch, graph.nodes[0], x, torch.float64)
        # The saved statistics are held in fp32.
        for port, estimate in wanted.items():
            np.testing.assert_allclose(estimate.value, got[port], atol=1e-4 if "do" in x else 1e-12)


def test_gradients_agree_with_finite_differences():
    options = {"k_heads": 2, "v_heads": 1, "left": 3, "right": 1, "mask": (4, 1, 6)}
    forward = attention_graph("Sdpa", (2, 4, 5, 3), 6, "fp64", **options)
    backward = attention_graph("SdpaBackward", (2, 4, 5, 3), 6, "fp64", dbias=True, **options)
    x, gradients = by_port(backward)

    def loss(**changed):
        inputs = {t.uid: (x | changed)[port] for port, t in forward.nodes[0].inputs.items()}
        [o] = on_inputs(forward, inputs).values()
        return (o.value * x["do"]).sum()

    for port, name in (("q", "dq"), ("k", "dk"), ("v", "dv"), ("attn_mask", "dbias")):
        step = 1e-5 * np.random.default_rng(0).normal(size=x[port].shape)
        slope = (loss(**{port: x[port] + step}) - loss(**{port: x[port] - step})) / 2
        assert slope == pytest.approx((gradients[name].value * step).sum(), rel=1e-5)


def shapes(op, dtype):
    graph = partial(attention_graph, op, stored=dtype, stats=True)
    yield graph((1, 2, 40, 64), 192, k_heads=1)
    yield graph((2, 2, 70, 8), 50, causal=True, bottom_right=True, lengths=True)
    yield graph((1, 2, 20, 16), 70, mask=(20, 70), scale=None)
    yield graph((1, 1, 3, 4), 3000)


@pytest.mark.parametrize(("op", "dtype"), list(product(OPS, FLOATS)))
def test_a_flash_kernel_passes_and_3_percent_more_fails(op, dtype):
    for graph, prescales in product(shapes(op, dtype), {False, dtype != "float"}):
        [node] = graph.nodes
        numerics = Numerics(rounded_operands=dtype) if prescales else PLAIN
        failed = set()
        for fill in FILLS:
            x, wanted = by_port(graph, fill, numerics)
            with np.errstate(all="ignore"):
                got = flash(node, x, prescales)
            for port, estimate in wanted.items():
                assert passes(node, port, got[port], estimate), (port, fill, numerics, x["q"].shape)
                if not passes(node, port, 1.03 * got[port], estimate):
                    failed.add(port)
        # Six declared roundings of bf16, in each of only three terms, may come to that much.
        excused = {"dk"} if prescales and dtype == "bfloat16" and x["q"].shape[2] == 3 else set()
        assert failed >= set(node.outputs) - excused, (numerics, x["q"].shape)


@pytest.mark.parametrize("dtype", FLOATS)
def test_pytorch_in_the_real_types_passes(torch, dtype):
    for op, fill in product(OPS, FILLS):
        # Autograd makes its own o, which may be rounded the other way than the one that is given.
        declares = op == "SdpaBackward" and dtype != "float"
        for graph in shapes(op, dtype):
            [node] = graph.nodes
            x, wanted = by_port(
                graph, fill, Numerics(rounded_operands=dtype) if declares else PLAIN
            )
            got = by_torch(torch, node, x, getattr(torch, dtype))
            for port in wanted.keys() - {"stats"}:
                assert passes(node, port, got[port], wanted[port]), (port, fill, x["q"].shape)


@pytest.mark.parametrize(
    ("dtype", "fault", "fill", "port"),
    [
        ("half", "narrow_sums", "same-sign", "o"),
        ("bfloat16", "narrow_sums", "same-sign", "o"),
        ("half", "prescales", "extreme", "stats"),
        ("bfloat16", "prescales", "extreme", "stats"),
    ],
)
def test_undeclared_rounding_fails(dtype, fault, fill, port):
    graph = next(shapes("Sdpa", dtype))
    x, wanted = by_port(graph, fill)
    with np.errstate(all="ignore"):
        got = flash(graph.nodes[0], x, **{fault: True})
    assert not passes(graph.nodes[0], port, got[port], wanted[port])


def split_by_keys(node, x, parts=4):
    """Flash-decoding: the parts are joined by their own stats, in fp32."""
    blocks = zip(*(np.array_split(x[port], parts, axis=2) for port in "kv"), strict=True)
    found = [flash(node, x | {"k": k, "v": v}) for k, v in blocks]
    o, stats = (np.stack([part[port] for part in found]) for port in ("o", "stats"))
    top = stats.max(0)
    whole = top + np.log(np.exp(stats - top).sum(0))
    return (np.exp(stats - whole) * o).sum(0)


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
def test_a_kernel_that_splits_the_keys_passes_and_3_percent_more_fails(dtype):
    """Beside deep scores, the rounding of the whole's stats scales a row of o."""
    graph = attention_graph("Sdpa", (1, 4, 512, 64), 256, dtype)
    [node] = graph.nodes
    for fill in FILLS:
        x, wanted = by_port(graph, fill)
        o = split_by_keys(node, x)
        assert passes(node, "o", o, wanted["o"]), fill
        assert not passes(node, "o", 1.03 * o, wanted["o"]), fill


def test_a_window_in_the_quick_tier_shows_nan_from_a_tile_with_no_key():
    sweep = Suite.find(PROJECT).bundle("quick/Sdpa/PlainStats/sweep.json")
    found = []
    for graph in (entry.load().graph for entry in sweep.entries()):
        [node] = graph.nodes
        x, wanted = by_port(graph)
        # A kernel may skip a tile that no query uses, and treat apart a row with no key at all.
        if (band_of(node, x)[..., :128] == 0).any() and np.isfinite(wanted["stats"].value).all():
            with np.errstate(all="ignore"):
                found.append(np.isnan(flash(node, x, step=128, lowest=-np.inf)["o"]).any())
    assert any(found)


def test_backward_uses_o_and_stats_as_given():
    graph = attention_graph("SdpaBackward", (1, 1, 3, 4), 5, "fp64")
    [node] = graph.nodes
    x, usual = by_port(graph)
    x |= {"stats": x["stats"] + np.log(2), "o": np.zeros(x["o"].shape)}
    inputs = {tensor.uid: x[port] for port, tensor in node.inputs.items()}
    results = on_inputs(graph, inputs)
    np.testing.assert_allclose(results[node.ports["dv"].uid].value, usual["dv"].value / 2)
    scale = scale_of(node, x)
    ds = np.exp(scale * x["q"] @ x["k"].mT - x["stats"]) * (x["do"] @ x["v"].mT)
    np.testing.assert_allclose(results[node.ports["dq"].uid].value, scale * ds @ x["k"])


@pytest.mark.parametrize("scale", ["usual", None, -0.5])
@pytest.mark.parametrize("numerics", [PLAIN, Numerics(rounded_operands="bfloat16")])
def test_the_extreme_fill_shows_a_stray_score_of_0(scale, numerics):
    graph = attention_graph("Sdpa", (1, 1, 9, 64), 192, "bf16", scale=scale, stats=True)
    _, wanted = by_port(graph, "extreme", numerics)
    assert (np.exp(wanted["stats"].value.astype(np.float32)) == 0).all()
    assert (wanted["o"].error < wanted["o"].value / 2).all()


def test_a_row_with_no_key_is_exactly_0_and_minus_infinity():
    graph = attention_graph("Sdpa", (1, 1, 5, 4), 3, causal=True, bottom_right=True, stats=True)
    _, wanted = by_port(graph)
    assert wanted["stats"].value.ravel()[:2].tolist() == [-np.inf] * 2
    assert np.isfinite(wanted["stats"].value.ravel()[2:]).all()
    assert not np.any([part[:, :, :2] for part in wanted["o"]])


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k_heads": 8, "v_heads": 16, "lengths": True, "causal": True, "mask": (16, 1, 24)},
        {"mask": (7, 1, 20, 24)},
    ],
)
def test_a_sample_gives_what_the_whole_gives_there(op, options):
    dbias = op == "SdpaBackward" and "mask" in options
    graph = attention_graph(op, (7, 16, 20, 4), 24, stats=True, dbias=dbias, **options)
    assert_a_sample_equals_the_whole(graph, most_cost=1)


@pytest.mark.parametrize("fill", ["extreme", "edges"])
def test_large_scores_cost_an_fp64_case_no_digits(prepared, fill):
    graph = graph_of(attention("Sdpa", (2, 3, 7, 8), 19).computed_in("double").stored("fp64").graph)
    x, wanted = by_port(graph, fill)
    scores = x["q"] @ x["k"].swapaxes(2, 3) * scale_of(graph.nodes[0], x)
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    o = weights @ x["v"] / weights.sum(axis=3, keepdims=True)
    assert (np.abs(o - wanted["o"].value) <= wanted["o"].error).all()
    result = run(prepared.device, graph, InNumpy(lambda *_: 0), fills=(fill,))
    assert result.outcome == "wrong"  # And not unverifiable: the references agree.
