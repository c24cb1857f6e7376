"""Rope, Softmax, Topk, Gather, PagedCacheStore and MoeRouting, against other implementations."""

import numpy as np
import pytest

from hipclaim.ops.user.calls import OpError
from hipclaim.ops.user.results import UNWRITTEN
from hipclaim.util.errors import HipclaimError
from support.drawn_problems import assert_close, document, problems
from support.graphs import graph_of
from support.on_arrays import case_from, judged
from support.references import by_numpy, on_inputs

STORE = {"x": (5, 2, 3), "slot_mapping": (5,), "container": (2, 2, 4, 3)}


def test_rope_is_a_product_of_complex_numbers():
    for attrs, given, found in problems("Rope"):
        x, freqs, offset = given["x"], given["freqs"], attrs["rope_offset_ext"]
        half, wanted = freqs.shape[-1] // 2, x.copy()
        a = (x.shape[-1] - 2 * half if offset is None else offset) + np.arange(half)
        pairs = x[..., a] + 1j * x[..., a + half]
        wanted[..., a] = (pairs * np.exp(1j * freqs[..., :half])).real
        wanted[..., a + half] = (pairs * np.exp(1j * freqs[..., half:])).imag
        assert_close(found["y"], attrs["output_scale"] * wanted)


@pytest.mark.parametrize("log2", [False, True])
@pytest.mark.parametrize("fill", ["own", "extreme", "edges"])
def test_softmax_is_pytorchs_but_for_a_masked_row(torch, log2, fill):
    graph = graph_of(document("Softmax", p=(2, 3, 9), stats=True, stats_use_log2=log2))
    inputs, found = by_numpy(graph, fill)
    p = torch.tensor(inputs[0]).reshape(2, 3, 9)
    assert bool(p.isneginf().all(-1).any()) == (fill == "edges")
    assert_close(found[1], p.softmax(-1).nan_to_num(0))
    assert_close(found[2], p.logsumexp(-1, keepdim=True) / (np.log(2) if log2 else 1))


def test_topk_is_pytorchs_stable_sort(torch):
    seen = set()
    for attrs, given, found in problems("Topk"):
        x, k = torch.tensor(given["x"]), attrs["k"]
        values, indices = x.sort(stable=True, dim=-1, descending=attrs["largest"])
        assert_close(found["indices"], indices[..., :k])
        assert not found["indices"].error.any()
        if "values" in found:
            assert_close(found["values"], values[..., :k])
        seen |= {str(value) for value in given["x"].flat}
    assert {"nan", "inf", "-inf"} <= seen


@pytest.mark.parametrize(
    ("largest", "wanted"), [(True, [3, 6, 1, 2, 4, 0, 7, 5]), (False, [5, 0, 7, 2, 4, 1, 3, 6])]
)
def test_ties_go_to_the_lower_index_and_nan_is_greatest(largest, wanted):
    graph = graph_of(document("Topk", x=(8,), k=8, largest=largest))
    x = np.array([0.0, np.inf, 2, np.nan, 2, -np.inf, np.nan, -0.0])
    assert on_inputs(graph, {0: x})[1].value.tolist() == wanted


def test_gather_is_pytorchs_index_select(torch):
    for attrs, given, found in problems("Gather"):
        indices = torch.tensor(given["indices"]).long().ravel()
        wanted = torch.tensor(given["x"]).index_select(attrs["axis"], indices)
        assert_close(found["y"], wanted.reshape(found["y"].value.shape))


def test_the_store_is_a_loop_over_tokens():
    seen = set()
    for _, given, found in problems("PagedCacheStore"):
        cache, scale = given["container"].copy(), given.get("scale", 1)
        for token, slot in np.ndenumerate(given["slot_mapping"].astype(int)):
            seen.add(max(min(slot, 0), -2))
            if slot >= 0:
                row = given["x"][token[0], :, token[1]] if token[1:] else given["x"][token]
                cache[slot // cache.shape[2], :, slot % cache.shape[2]] = row * scale
        assert_close(found["container"], cache)
    assert seen == {-2, -1, 0}


@pytest.mark.parametrize(("least", "outcome"), [(0, "verified"), (2**-6, "wrong")])
def test_an_fp8_cache_keeps_its_subnormals(prepared, least, outcome):
    def kernel(x, slot_mapping, container, scale):
        slots, tokens = slot_mapping[slot_mapping >= 0], x[slot_mapping >= 0] * scale
        container[slots // 4, :, slots % 4] = np.where(abs(tokens) < least, 0, tokens)

    dims = {"x": (13, 2, 9), "slot_mapping": (13,), "container": (4, 2, 4, 9), "scale": (1,)}
    graph = document("PagedCacheStore", **dims, cache_type="fp8_e4m3")
    assert judged(prepared, case_from(graph, {}), kernel).outcome == outcome


def test_routing_is_a_sort_of_triples():
    spare = 0
    for attrs, given, found in problems("MoeRouting"):
        experts, ids = range(attrs["num_experts"]), given["topk_ids"].astype(int)
        rows = sorted((e, *at) for at, e in np.ndenumerate(ids) if e in experts)
        starts = [sum(row[0] < e for row in rows) for e in (*experts, len(experts))]
        assert found["first_token_offset"].value.ravel().tolist() == starts
        for column, port in ((1, "token_index"), (2, "token_ks")):
            wanted = [row[column] for row in rows] + [UNWRITTEN] * (ids.size - len(rows))
            assert found[port].value.ravel().tolist() == wanted
        spare += ids.size - len(rows)
    assert spare


@pytest.mark.parametrize(
    ("op", "settings", "message"),
    [
        ("Rope", {"x": (3, 7), "freqs": (3, 7)}, "must be even"),
        ("Rope", {"x": (3, 8), "freqs": (3, 4)}, r"must be \[3, 8\]"),
        ("Rope", {"x": (1, 8), "freqs": (3, 8)}, r"must be \[1, 8\]"),
        ("Rope", {"x": (3, 8), "freqs": (3, 4), "rope_dim": 4, "rope_offset_ext": 5}, "0 to 4"),
        ("Topk", {"x": (3, 4), "k": 5}, "from 1 to 4"),
        ("Gather", {"x": (3, 4), "indices": (2,), "axis": -1}, "from 0 to 1"),
        ("PagedCacheStore", STORE | {"slot_mapping": (5, 1)}, r"must be \[5\]"),
        ("PagedCacheStore", STORE | {"container": (2, 4, 2, 3)}, "blocks, 2, block size, 3"),
        ("PagedCacheStore", STORE | {"scale": (2,)}, "one element"),
        ("MoeRouting", {"topk_ids": (5, 2), "num_experts": 0}, "num_experts"),
    ],
)
def test_shapes_follow_upstreams_rules(op, settings, message):
    with pytest.raises(HipclaimError, match=message):
        document(op, **settings)


@pytest.mark.parametrize(
    ("op", "settings", "indices", "message"),
    [
        ("Gather", {"x": (3, 4), "indices": (2,)}, [0, -1], "-1 is negative"),
        ("Gather", {"x": (3, 4), "indices": (2,)}, [0, 3], "out of bounds"),
        ("PagedCacheStore", STORE, [1, -1, -1, 1, 2], "the same slot"),
        ("PagedCacheStore", STORE, [1, -1, -1, 8, 2], "out of bounds"),
    ],
)
def test_indices_that_upstream_refuses_have_no_result(op, settings, indices, message):
    graph = graph_of(document(op, **settings))
    inputs = {t.uid: np.ones(t.dims) for t in graph.inputs} | {1: np.array(indices, float)}
    with pytest.raises(OpError, match=message):
        on_inputs(graph, inputs)
