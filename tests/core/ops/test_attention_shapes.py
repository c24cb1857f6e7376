import pytest

from hipclaim.graph.identity import problem_key, problem_text
from hipclaim.suite.graph_json import parse_graph
from support.attention_graphs import OPS, attention_graph
from support.graphs import single, tensor

SHAPES = {"q": (2, 6, 5, 4), "k": (2, 2, 7, 4), "v": (2, 3, 7, 8), "o": (2, 6, 5, 8)}
SAVED = {"stats": (2, 6, 5, 1), **{f"d{port}": dims for port, dims in SHAPES.items()}}
ONE = (1, 1, 1, 1)
PAGED = {"page_table_k": (2, 1, 3, 1), "k": (9, 2, 16, 4), "seq_len_q": (2,), "seq_len_kv": (2,)}
TYPES = {"seq": "int32", "pag": "int32", "blo": "uint8"}


def graph_with(op="Sdpa", attrs=None, **changed):
    shapes = SHAPES | (SAVED if op == "SdpaBackward" else {}) | changed
    ports = {
        port: tensor(uid, port, dims, TYPES.get(port[:3], "float"))
        for uid, (port, dims) in enumerate(shapes.items())
    }
    return parse_graph(single(op, ports, attrs or {}))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    "shapes",
    [
        {"stats": (2, 6, 5)},
        {"scale": (1,)},
        {"attn_mask": (7,)},
        {"attn_mask": (6, 1, 7)},
        {"seq_len_q": (2,), "seq_len_kv": (2, 1, 1, 1)},
        {"seq_len_q": (3,), "seq_len_kv": (3,)},
    ],
)
def test_upstreams_shapes_are_valid(op, shapes):
    assert graph_with(op, **shapes).contradiction() is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"q": (6, 5, 4)}, "q: needs 4 dims"),
        ({"k": (2, 4, 7, 4)}, "its 4 heads do not divide q's 6"),
        ({"k": (2, 2, 7, 3)}, "must be [2, 2, 7, 4]"),
        ({"v": (2, 3, 6, 8)}, "must be [2, 3, 7, 8]"),
        ({"o": (2, 6, 5, 4)}, "must be [2, 6, 5, 8]"),
        ({"stats": (2, 6, 7, 1)}, "must be [2, 6, 5, 1]"),
        ({"attn_mask": (2, 5, 7)}, "must be [6, 5, 7]"),
        ({"seq_len_q": (2,)}, "come together"),
        ({"seq_len_q": (2,), "seq_len_kv": (5,)}, "must be [2]"),
        ({"scale": ONE, "attrs": {"attn_scale_value": 0.5}}, "as attn_scale_value too"),
        ({"attrs": {"left_bound": 0}}, "left_bound: must be positive"),
        ({"attrs": {"causal_mask": True, "causal_mask_bottom_right": True}}, "together"),
        ({"op": "SdpaBackward", "dk": (2, 6, 7, 4)}, "must be [2, 2, 7, 4]"),
        ({"op": "SdpaBackward", "dbias": (5, 7)}, "needs the input attn_mask"),
        ({"op": "SdpaBackward", "dsink_token": (1, 6, 1, 1)}, "needs the input sink_token"),
        ({"sink_token": (2, 6, 1, 1)}, "must be [1, 6, 1, 1]"),
        ({"page_table_k": (2, 1, 3, 1)}, "needs seq_len_q"),
        ({**PAGED, "k": (9, 2, 2, 4)}, "its pages hold 6 of the 7 keys"),
        ({"block_mask": (2, 6, 1, 2)}, "must be [2, 6, 1, 1]"),
        ({"dropout_mask": (1, 6, 1, 7)}, "must be [1, 6, 5, 7]"),
        ({"descale_v": (2, 2, 1, 1)}, "must be [2, 3, 1, 1]"),
        ({"max": (2, 6, 7, 1)}, "must be [2, 6, 5, 1]"),
    ],
)
def test_a_contradiction_is_named(changes, cause):
    assert cause in graph_with(**changes).contradiction()


@pytest.mark.parametrize(
    ("changes", "option"),
    [
        (PAGED, "feature:paging"),
        ({"attrs": {"dropout_probability": 0.1}}, "dropout:seed"),
        ({"op": "SdpaBackward", "dropout_mask": (2, 6, 5, 7)}, "dropout:mask"),
        ({"descale_q": (2, 2, 1, 1)}, "feature:fp8_scaling"),
        ({"attrs": {"alibi_mask": True}}, "feature:alibi"),
        ({"op": "SdpaBackward", "sink_token": (1, 6, 1, 1)}, "feature:sinks"),
        ({"block_mask": (2, 6, 1, 1)}, "feature:block_mask"),
        ({"amax_o": ONE}, "out:amax_o"),
    ],
)
def test_each_feature_is_an_option(changes, option):
    graph = graph_with(**changes)
    assert graph.contradiction() is None
    [node] = graph.nodes
    assert tuple(option.split(":")) in node.op.options(node)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ragged_offset_tensor_uid": 9}, "no tensor has the uid 9"),
        ({"ragged_offset_tensor_uid": 1}, "no dense input of int32 or int64"),
        ({"ragged_offset_tensor_uid": 5}, "have 2 elements, but need 3"),
        ({"ragged_offset_tensor_uid": 5, "ragged_offset_multiplier": 0}, "must be positive"),
    ],
)
def test_a_ragged_tensor_needs_offsets(fields, cause):
    document = graph_with(seq_len_q=(2,), seq_len_kv=(2,)).to_dict()
    document["tensors"][0] |= fields
    assert cause in parse_graph(document).contradiction()


def test_the_later_keys_are_left_out_and_mean_the_same_when_null():
    graph = graph_with("SdpaBackward")
    assert "sink_token" not in graph.to_json() and "max_total" not in graph.to_json()
    assert "max_total" not in problem_text(graph)
    document = graph.to_dict()
    document["nodes"][0]["inputs"]["sink_token_tensor_uid"] = None
    document["nodes"][0]["parameters"]["max_total_seq_len_q"] = None
    for key in (problem_key, problem_text):
        assert key(parse_graph(document)) == key(graph)
        assert key(graph_with("SdpaBackward", {"max_total_seq_len_q": 9})) != key(graph)


def test_options_say_what_a_node_uses():
    options = {"k_heads": 2, "right": 0, "left": 3, "bottom_right": True, "stats": True}
    [node] = attention_graph("Sdpa", (2, 6, 5, 4), 7, "bf16 bshd", **options).nodes
    assert {f"{axis}:{value}" for axis, value in node.op.options(node)} == {
        *("dtype:bf16", "layout:bshd", "strides:packed", "heads:grouped", "head_size:equal"),
        *("mask:causal", "mask:sliding_window", "alignment:bottom_right"),
        *("scale:attribute", "out:stats"),
    }
