"""What a plug-in is sent. The toy plug-in's own reader checks the bytes in test_lanes.py."""

import struct

import pytest
from flatbuffers.table import Table

from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import Declined, FieldError
from hipclaim_runner.engines.plugin.graphs import encode_graph
from hipclaim_runner.engines.plugin.messages import decode, encode
from support.graphs import abs_json, conv_json, single, tensor
from support.paths import PROJECT

NEWEST = (1, 4, 0)


def sent(document, api=NEWEST):
    data = encode_graph(parse_graph(document), api)
    return Table(data, struct.unpack_from("<I", data)[0])


def scalar(table, slot, code):
    offset = table.Offset(4 + 2 * slot)
    return struct.unpack_from(f"<{code}", table.Bytes, table.Pos + offset) if offset else None


def child(table, slot, position=None):
    offset = table.Offset(4 + 2 * slot)
    at = table.Pos + offset if position is None else table.Vector(offset) + 4 * position
    return Table(table.Bytes, table.Indirect(at))


def test_a_zero_is_sent_and_a_null_is_not():
    ports = {"in_0": tensor(0, "x", (3,)), "out_0": tensor(1, "y", (3,))}
    document = single("Pointwise", ports, {"operation": "relu_fwd", "relu_upper_clip": 0.0})
    node = child(child(sent(document), 5, 0), 3)
    assert [scalar(node, slot, "f") for slot in (1, 2)] == [None, (0.0,)]
    assert [scalar(node, slot, "q") for slot in (5, 6, 8)] == [(0,), None, (1,)]
    assert scalar(node, 0, "b") == (34,)


def test_unset_types_are_resolved_and_each_graph_has_an_id_of_its_own():
    document = abs_json() | {"io_data_type": "bfloat16"}
    document["tensors"][0]["data_type"] = document["nodes"][0]["compute_data_type"] = "unset"
    graph = sent(document)
    assert scalar(child(graph, 4, 0), 2, "b") == (3,)
    assert scalar(child(graph, 5, 0), 1, "b") == (1,)
    assert scalar(graph, 9, "16s") != scalar(sent(document), 9, "16s")


@pytest.mark.parametrize(
    ("dtype", "value", "tag", "code"),
    [("half", 0.5, 2, "f"), ("double", 0.1, 6, "d"), ("int64", 2**53 + 1, 7, "q")],
)
def test_a_baked_scalar_keeps_its_type(dtype, value, tag, code):
    ports = {"in_0": tensor(0, "x", (1,), dtype, value=value), "out_0": tensor(1, "y", (1,))}
    x = child(sent(single("Pointwise", ports, {"operation": "abs"})), 4, 0)
    assert scalar(x, 6, "B") == (tag,)
    assert struct.unpack_from(code, x.Bytes, child(x, 7).Pos) == (value,)
    assert child(x, 7).Pos % struct.calcsize(code) == 0


@pytest.mark.parametrize(
    ("keys", "minor"),
    [
        ({"is_runtime_pass_by_value": True}, 2),
        ({"alignment": 4}, 3),
        ({"ragged_offset_tensor_uid": 0}, 3),
        ({"ragged_offset_tensor_uid": 0, "ragged_offset_multiplier": 2}, 4),
    ],
)
def test_a_plugin_is_not_asked_about_fields_that_it_cannot_see(keys, minor):
    document = abs_json((1,))
    document["tensors"][1].update(keys)
    assert scalar(sent(document, (1, minor, 0)), 8, "III") == (1, minor, 0)
    with pytest.raises(Declined, match=f"{list(keys)[-1]}.* needs version 1.{minor}.0"):
        sent(document, (1, minor - 1, 9))


def test_a_custom_op_keeps_its_id_its_uids_and_its_bytes():
    document = abs_json()
    head = {"type": "CustomOpAttributes", "name": "", "compute_data_type": "float"}
    uids = {"input_tensor_uids": [0], "output_tensor_uids": [1]}
    fields = {"custom_op_id": "acme.blend", **uids, "data": [7, 0, 255]}
    document["nodes"] = [head | fields]
    node = child(sent(document), 5, 0)
    assert scalar(node, 2, "B") == (16,)
    root = struct.pack("<I", child(node, 3).Pos)
    assert decode("CustomOpAttributes", root + node.Bytes[4:]) == fields


def test_what_the_schema_cannot_carry_is_declined_by_name():
    with pytest.raises(Declined, match="cannot carry the DataType int16"):
        sent(abs_json(dtype="int16"))
    document = conv_json()
    document["nodes"][0]["type"] = "BrandNewAttributes"
    with pytest.raises(Declined, match="cannot carry the node type BrandNewAttributes"):
        sent(document)
    for values, cause in [
        ({"flavour": 1}, "the key flavour"),
        ({"block_size": 2**31}, "2147483648 as block_size"),
        ({"transpose": "no"}, "'no' as transpose"),
    ]:
        with pytest.raises(FieldError, match=cause):
            encode("BlockScaleQuantizeAttributes", values)


def test_a_case_of_each_bundle_is_carried_unless_hipdnn_lacks_its_op():
    suite, declines = Suite.find(PROJECT), set()
    for bundle in suite.bundles():
        try:
            encode_graph(next(iter(suite.entries([bundle]))).load().graph, NEWEST)
        except Declined as declined:
            declines.add(str(declined).removeprefix("hipDNN's schema cannot carry the node type "))
    assert declines == {"LrnFwdAttributes", "LrnBwdAttributes"}
