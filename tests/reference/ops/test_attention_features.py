"""Each of attention's features, against PyTorch and against a small fault."""

from dataclasses import replace

import numpy as np
import pytest

from hipclaim.suite.golden import find_golden
from hipclaim_reference.evaluate import missing_reference
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.settings import Settings
from support.attention_on_memory import (
    LENGTHS,
    ONE,
    PAGED,
    ROWS,
    SKV,
    SQ,
    B,
    D,
    H,
    OnMemory,
    attention_case,
)
from support.graphs import graph_of
from support.references import PLAIN, by_numpy


def listed(**values):
    """Metadata that gives the contents of tensors, by `uid<N>`."""
    inputs = {name[3:]: {"kind": "values", "values": each} for name, each in values.items()}
    return {"metadata": {"inputs": inputs}}


BACKWARD = {"op": "SdpaBackward"}
RAGGED = {"ragged": ("q", "k", "v", "o", "stats", "do", "dq", "dk", "dv")}
SINKS = {"sink_token": (1, H, 1, 1), **LENGTHS, "attrs": {"causal_mask_bottom_right": True}}
ALIBI = {"attrs": {"alibi_mask": True, "causal_mask": True}}
MASKED = {"dropout_mask": (1, H, SQ, SKV), "dropout_scale": ONE}
SEEDED = {"seed": ONE, "rng_dump": (B, H, SQ, SKV), "attrs": {"dropout_probability": 0.25}}
FP8 = {
    "dtype": "fp8_e4m3",
    **dict.fromkeys(("descale_q", "scale_s", "descale_s", "scale_o", "amax_s", "amax_o"), ONE),
    **dict.fromkeys(("descale_k", "descale_v"), (B, 2, 1, 1)),
}
TILED = {
    **dict.fromkeys("qo", (1, 2, 130, 2)),
    **dict.fromkeys("kv", (1, 1, 260, 2)),
    "block_mask": (1, 2, 2, 1),
}
HEADS_FIRST = {"o": (SQ * D, B * SQ * D, D, 1), "stats": (SQ, B * SQ, 1, 1)}
SHUFFLED = listed(uid4=[5, 0, 2], uid5=[3, 4, 4], uid100=[10, 5, 0, 15], uid101=[9, 0, 4, 13])
FEATURES = {
    "paged": (PAGED | {"dtype": "bfloat16"}, ["one table", "reads the whole page"]),
    "ragged pages": (PAGED | SINKS | {"ragged": ("q", "o", "page_table_k")}, ["one table"]),
    "ragged": (RAGGED | {"attrs": SINKS["attrs"]}, []),
    "ragged with lengths": (RAGGED | LENGTHS, ["lengths by offsets"]),
    "heads outside rows": (RAGGED | LENGTHS | {"strided": HEADS_FIRST}, ["lengths by offsets"]),
    "batches in any order": (RAGGED | LENGTHS | SHUFFLED, []),
    "one row for all heads": (RAGGED | {"strided": {"k": (SKV * D, 0, D, 1)}}, []),
    "ragged backward": (RAGGED | BACKWARD, []),
    "sinks": (SINKS | {"max": ROWS, "sum_exp": ROWS}, ["sink_token", "a stale maximum"]),
    "sinks backward": (SINKS | BACKWARD | {"dsink_token": (1, H, 1, 1)}, ["one batch's dsink"]),
    "alibi": (ALIBI | {"dtype": "half"}, ["slopes of 8 heads"]),
    "alibi backward": (ALIBI | BACKWARD, ["slopes of 8 heads"]),
    "block mask": (TILED, ["highest bit first"]),
    "block mask of int32": (TILED | {"types": {"blo": "int32"}}, []),
    "dropout": (MASKED | SINKS | {"dtype": "bfloat16"}, ["dropout_scale"]),
    "dropout backward": (MASKED | BACKWARD | {"dropout_scale_inv": ONE}, ["dropout_scale"]),
    "seeded": (SEEDED, ["another mask", "dumps the scale", "keeps p", "seed"]),
    "seeded with an offset": (SEEDED | {"offset": ONE}, ["offset", "seed"]),
    "seeded backward": (SEEDED | BACKWARD, ["another mask"]),
    "fp8": (FP8, ["descale_q", "descale_v", "descale_s", "scale_o", "amax after scaling"]),
    "fp8 pages": (FP8 | PAGED | SINKS, ["reads the whole page"]),
    "fp8 by token": (FP8 | {"descale_q": ROWS, "descale_v": (B, 2, SKV, 1)}, ["descale_v"]),
    "fp8 with no scales": ({"dtype": "fp8_e5m2"}, []),
}


@pytest.fixture
def judged(torch, prepared):
    def run(case, fault=""):
        return run_case(case, OnMemory(torch, fault), prepared, Settings(), lambda _: None)

    return run


@pytest.mark.parametrize("name", FEATURES)
def test_pytorch_passes_and_a_fault_fails(judged, name):
    options, faults = FEATURES[name]
    case = attention_case(**options)
    result = judged(case)
    assert (result.outcome, result.warnings) == ("verified", ()), result.reason
    for fault in faults:
        assert judged(case, fault).outcome == "wrong", fault


def test_sinks_and_pages_agree_with_pytorchs_own_attention(torch):
    graph = attention_case(dtype="double", **PAGED, sink_token=(1, H, 1, 1)).graph
    inputs, outputs = by_numpy(graph)
    ports = graph.nodes[0].ports
    x = {port: torch.tensor(inputs[t.uid]) for port, t in graph.nodes[0].inputs.items()}
    for batch in range(B):
        queries, keys = (int(x[port][batch]) for port in LENGTHS)
        k, v = (
            torch.cat([*x[p][x[f"page_table_{p}"][batch].ravel().long()]], 1)[:, :keys]
            for p in "kv"
        )
        k, v = (torch.nn.functional.pad(each, (0, 0, 0, 1)) for each in (k, v))
        added = torch.nn.functional.pad(x["sink_token"][0], (keys, 0))
        o = torch.nn.functional.scaled_dot_product_attention(
            x["q"][batch, :, :queries], k, v, added, scale=0.5, enable_gqa=True
        )
        np.testing.assert_allclose(outputs[ports["o"].uid].value[batch, :, :queries], o, atol=1e-12)


def test_a_ragged_output_may_be_padded_only_within_a_batchs_own_rows(judged):
    lengths = {"uid4": [2, 0, 3], "uid5": [4, 4, 1]}
    padded = attention_case(**RAGGED, **LENGTHS, **listed(**lengths, uid100=[1, 4, 4, 8]))
    assert judged(padded, "pads to the end").outcome == "verified"
    # The last batch's slot is longer than any sequence.
    beyond = attention_case(**RAGGED, **LENGTHS, **listed(**lengths, uid100=[1, 4, 4, 10]))
    assert judged(beyond).outcome == "verified"
    assert "stray bytes" in judged(beyond, "pads to the end").reason


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (RAGGED | listed(uid100=[0, 4, 3, 5]), "its offsets decrease"),
        (RAGGED | LENGTHS | listed(uid4=[2], uid100=[0, 2, 3, 5]), "its elements overlap"),
        (PAGED | listed(uid4=[0, -1, 1], uid7=[5]), "pages of k to key 4 of batch 0"),
        ({"attrs": {"dropout_probability": 0.1}}, "neither given nor dumped"),
        ({"attrs": {"alibi_mask": True}}, "no top-left causal mask"),
    ],
)
def test_what_has_no_right_answer_is_not_judged(judged, options, cause):
    result = judged(attention_case(**options))
    assert result.outcome == "unverifiable" and cause in result.reason


def stored(case, folder):
    """With files that end at the last live row."""
    inputs, outputs = by_numpy(case.graph)
    for uid, values in (inputs | {uid: each.value for uid, each in outputs.items()}).items():
        tensor, rows = case.graph.tensors[uid], values.swapaxes(1, 2)
        if tensor.ragged:
            lengths = np.diff(inputs[tensor.ragged_offsets].ravel())
            rows = rows[np.arange(rows.shape[1]) < lengths[:, None]]
            assert rows.size < tensor.size
        rows.astype(tensor.type.numpy_name).tofile(folder / f"tensor{uid}.bin")
    return replace(case, golden=find_golden(folder, "", case.graph, None))


def test_ragged_files_end_at_the_last_live_row(judged, tmp_path):
    case = stored(attention_case(**RAGGED), tmp_path)
    result = judged(case)
    assert (result.outcome, set(result.references)) == ("verified", {"golden", "cpu"}), (
        result.reason
    )
    path = tmp_path / "tensor0.bin"
    path.write_bytes(path.read_bytes()[:-4])
    result = judged(case)
    assert result.outcome == "invalid" and "q's live rows need" in result.reason


def test_the_older_order_of_ragged_dims_is_read_but_has_no_reference(tmp_path):
    case = stored(attention_case(**RAGGED), tmp_path)
    document = case.graph.to_dict()
    for entry in document["tensors"][:5]:
        for key in ("dims", "strides"):
            entry[key][1:3] = entry[key][2:0:-1]
    older = replace(case, graph=graph_of(document))
    assert "[B, S, H, D]" in missing_reference(older.graph)
    q, older_q = (sources_for(each, "own", None, PLAIN)[0].values() for each in (case, older))
    assert older_q.shape == (B, SQ, H, D) and (older_q.swapaxes(1, 2) == q).all()
