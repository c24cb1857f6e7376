import json
import pickle

import numpy as np
import pytest

from hipclaim.graph.arrays import numpy_type
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import FieldError
from hipclaim.util.limits import MAX_GRAPH_NODES, MAX_GRAPH_TENSORS
from hipclaim_scripts.commands.add.from_op import Storages, from_op
from support.graphs import abs_json, conv_json, graph_of, pool_json


def changed(document, path, value):
    """With the value at a dotted path replaced; `...` removes it."""
    *above, last = (int(key) if key.isdigit() else key for key in path.split("."))
    holder = document
    for key in above:
        holder = holder[key]
    if value is ...:
        del holder[last]
    else:
        holder[last] = value
    return document


def with_scalar(**fields):
    document = abs_json()
    scalar = {"uid": 9, "name": "s", "dims": [1], "strides": [1], "virtual": False}
    document["tensors"].append(scalar | fields)
    return document


def test_a_graph_has_typed_ports_and_attributes():
    document = conv_json(stride=(2, 1), dtype="half")
    graph = graph_of(document)
    [node] = graph.nodes
    assert (list(node.inputs), list(node.outputs)) == (["x", "w"], ["y"])
    assert (node.ports["y"].dims, node.ports["y"].dtype) == ((2, 4, 3, 4), "half")
    assert node.attrs["stride"] == (2, 1)
    assert json.loads(graph.to_json()) == document
    assert pickle.loads(pickle.dumps(graph)).nodes[0].attrs == node.attrs
    with pytest.raises(TypeError):
        node.attrs["stride"] = (1, 1)


@pytest.mark.parametrize("value", [1e-5, 1.0, -0.0, float("nan"), 2**70, "é\x7f", "\ud800", None])
def test_the_document_is_what_json_writes_of_the_graph_as_it_was_read(value):
    document = abs_json() | {"id": [value]}
    wanted = json.dumps(document, sort_keys=True, separators=(",", ":")).encode()
    graph = parse_graph(document)
    document["nodes"].clear()
    assert graph.document == pickle.loads(pickle.dumps(graph)).document == wanted


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("nodes.0.parameters.stride.0", True, "expected `int`, got `bool`"),
        ("nodes.0.parameters.stride.0", 1.0, "expected `int`, got `float`"),
        ("tensors.0", ..., "no tensor has the uid"),
    ],
)
def test_a_node_that_was_read_before_hides_no_fault(path, value, message):
    parse_graph(conv_json(stride=(1, 1)))
    with pytest.raises(FieldError, match=message):
        parse_graph(changed(conv_json(stride=(1, 1)), path, value))


def test_a_node_that_was_read_before_has_its_own_graphs_tensors_and_default():
    for dtype in ("half", "double"):
        document = changed(conv_json(dtype=dtype), "nodes.0.compute_data_type", "unset")
        for default in ("float", "int32"):
            [node] = parse_graph(document | {"compute_data_type": default}).nodes
            assert (node.ports["x"].dtype, node.attrs["compute_data_type"]) == (dtype, default)


def test_a_pooling_index_is_an_output():
    assert [tensor.name for tensor in graph_of(pool_json(index="int8")).outputs] == ["y", "index"]


def test_an_unknown_node_type_loads():
    document = changed(abs_json(), "nodes.0.type", "NewAttributes")
    [node] = graph_of(changed(document, "nodes.0.extra", {"sizes": [1, 2]})).nodes
    assert (node.op, list(node.outputs)) == (None, ["out_0"])
    assert node.attrs["extra"]["sizes"] == (1, 2)


@pytest.mark.parametrize("name", ["BlockScaleQuantize", "Softmax", "Pointwise2", "Rope"])
def test_a_new_node_type_is_no_slip(name):
    assert graph_of(changed(abs_json(), "nodes.0.type", f"{name}Attributes")).nodes[0].op is None


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("operation", "relu", "did you mean 'relu_fwd'"),
        ("relu_lower_clip", float("nan"), "not NaN"),
        ("swish_beta", float("inf"), "expected `float` <="),
    ],
)
def test_a_bad_attribute_is_named(key, value, message):
    with pytest.raises(FieldError, match=f"{key}: .*{message}"):
        parse_graph(changed(abs_json(), f"nodes.0.inputs.{key}", value))


def test_every_misspelt_key_is_refused_with_its_meaning():
    document = with_scalar(data_type="float", value=1.0, value_type="Float32Value", alignment=4)
    node = document["nodes"][0]
    for holder in (document, document["tensors"][2], node, node["inputs"], node["outputs"]):
        for key in list(holder):
            swapped = key[0] + key[2] + key[1] + key[3:]
            for slip in {swapped, key.upper(), key.replace("_", "-"), key[:-1], f"{key}s"} - {key}:
                if holder[key] is None:
                    continue
                holder[slip] = holder.pop(key)
                with pytest.raises(FieldError, match=f"(did you mean '|field `){key}"):
                    parse_graph(document)
                holder[key] = holder.pop(slip)


def with_enums(op, *words):
    [wanted] = from_op(op, words, Storages.read(["fp16"], [], []), None, 0)
    return wanted.draft.graph


@pytest.mark.parametrize(
    ("case", "path", "written", "means"),
    [
        ("attention q=1x1x2x4", "nodes.0.attributes.mma_core_mode", "UNSET", "unset"),
        ("attention q=1x1x2x4", "nodes.0.attributes.mma_core_mode", "FLOAT", "float"),
        ("attention q=1x1x2x4", "nodes.0.attributes.implementation", "auto", "AUTO"),
        ("sum x=2x3 axes=1", "nodes.0.mode", "ADD", "add"),
        ("sum x=2x3 axes=1", "nodes.0.mode", "MAX_OP", "max"),
        ("maxpool x=1x1x4x4 window=2", "nodes.0.resample_mode", "MAXPOOL", "maxpool"),
        ("maxpool x=1x1x4x4 window=2", "nodes.0.padding_mode", "NEG_INF_PAD", "neg_inf_pad"),
        ("layernorm x=2x3", "nodes.0.forward_phase", "TRAINING", 2),
        ("layernorm x=2x3", "nodes.0.forward_phase", "INFERENCE", 1),
        ("add x=3", "nodes.0.inputs.operation", "MAX_OP", "max_op"),
        ("abs x=3", "tensors.0.data_type", "BFLOAT16", "bfloat16"),
        ("abs x=3", "io_data_type", "UNSET", "unset"),
        ("abs x=3", "nodes.0.compute_data_type", "HALF", "half"),
    ],
)
def test_an_enum_as_amds_graphs_spell_it_is_kept_as_hipdnn_reads_it(case, path, written, means):
    def graph(value):
        document = changed(with_enums(*case.split()), path, value)
        return parse_graph(changed(document, "nodes.0.name", "FLOAT"))

    assert graph(written).nodes[0].attrs == graph(means).nodes[0].attrs
    assert graph(written).document == graph(means).document
    assert graph(written).nodes[0].name == "FLOAT"


def test_a_graph_that_loads_as_written_keeps_its_spelling():
    document = abs_json() | {"data_type": "FLOAT"}
    assert parse_graph(document).to_dict() == document


def test_a_graphs_own_unknown_keys_load_and_are_listed():
    graph = graph_of(abs_json() | {"author": "x", "editor": None, "id": 7})
    assert graph.unknown_keys == ("author",)


@pytest.mark.parametrize("value", [0.1, 0, False, "", [], {}])
@pytest.mark.parametrize(
    "path",
    ["nodes.0.leak", "nodes.0.inputs.leak", "nodes.0.inputs.swish_betas", "tensors.1.alignments"],
)
def test_an_unknown_key_of_a_node_or_a_tensor_is_refused_unless_it_is_null(path, value):
    assert graph_of(changed(abs_json(), path, None)).unknown_keys == ()
    with pytest.raises(FieldError, match=f"unknown key '{path.rpartition('.')[2]}'"):
        parse_graph(changed(abs_json(), path, value))


def test_an_unset_type_takes_the_graphs_default():
    document = changed(abs_json(dtype="half"), "tensors.0.data_type", "unset")
    assert parse_graph(document | {"io_data_type": "bfloat16"}).tensors[0].dtype == "bfloat16"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("tensors.0.data_type", "fp16", r"tensors\[0\].data_type: .*did you mean 'half'"),
        ("tensors.0.data_type", "unset", "is unset"),
        ("tensors.0.dims", [2, "3"], r"tensors\[0\].dims\[1\]: expected `int`"),
        ("tensors.0.strides", ..., "missing required field `strides`"),
        ("tensors.0.alignmnet", 4, "did you mean 'alignment'"),
        ("tensors.0.alignment", 24, "power of two"),
        ("tensors.1.uid", 0, "used twice"),
        ("nodes", [], "nodes: "),
        ("nodes.0.inputs.x_tensor_uid", 7, "no tensor has the uid 7"),
        ("nodes.0.inputs.x_tensor_uid", True, "x_tensor_uid: expected `int`, got `bool`"),
        ("nodes.0.inputs.w_tensor_uid", None, "w_tensor_uid: is missing"),
        ("nodes.0.inputs.bias_tensor_uid", 0, "no such port"),
        ("nodes.0.parameters.conv_mode", "convolutoin", "did you mean 'CONVOLUTION'"),
        ("tensors.0.data_type", "float32", "did you mean 'float'"),
        ("tensors.0.dims.0", "2", "expected `int`, got `str`"),
        ("tensors.0.virtual", "false", "got `str`"),
        ("tensors.0.strides.0", 2**63, r"strides\[0\]: expected `int` <="),
        ("nodes.0.inputs.x_tensor_uid", "0", "got `str`"),
        ("nodes.0.parameters.dilation.0", 2**63, "dilation: does not fit in 64 bits"),
        ("nodes.0.stride", [2, 2], "parameters.stride: the node gives it two values"),
        ("nodes.0.type", "ConvolutionFwd", "did you mean 'ConvolutionFwdAttributes'"),
        ("nodes.0.type", "ConvolutoinFwdAttributes", "did you mean 'ConvolutionFwdAttributes'"),
        ("nodes", [{}] * (MAX_GRAPH_NODES + 1), f"nodes: .* <= {MAX_GRAPH_NODES}"),
        ("tensors", [{}] * (MAX_GRAPH_TENSORS + 1), f"tensors: .* <= {MAX_GRAPH_TENSORS}"),
    ],
)
def test_a_bad_field_is_named(path, value, message):
    with pytest.raises(FieldError, match=message):
        parse_graph(changed(conv_json(), path, value))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("tensors.2.dims", [2, 4, 5, 5], "must be [2, 4, 5, 4]"),
        ("tensors.0.dims", [2, 0, 7, 5], "positive sizes"),
        ("tensors.0.strides", [1], "one for each"),
        ("tensors.0.strides", [2**41, 35, 5, 1], "2^40"),
        ("tensors.1.dims", [4, 2, 3, 2], "do not divide"),
        ("tensors.2.strides", [0, 20, 4, 1], "overlap"),
        ("tensors.2.virtual", True, "nothing could be checked"),
        ("nodes.0.parameters.stride", [0, 1], "at least 1"),
        ("nodes.0.parameters.dilation", [9, 1], "reaches over"),
    ],
)
def test_shapes_that_contradict_the_op_parse_and_say_why(path, value, message):
    assert message in parse_graph(changed(conv_json(), path, value)).contradiction()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"value": 1.0, "value_type": "Float64Value"}, "needs Float32Value"),
        ({"value_type": "Float32Value"}, "is missing"),
        ({"value": 10**400, "value_type": "Float32Value"}, "expected `int` <="),
        ({"value": 1.5, "value_type": "Int32Value", "data_type": "int32"}, "cannot hold 1.5"),
        ({"value": 1.0, "is_runtime_pass_by_value": True}, "run-time scalar"),
    ],
)
def test_a_scalar_has_one_form(fields, message):
    with pytest.raises(FieldError, match=message):
        parse_graph(with_scalar(**{"data_type": "float"} | fields))


@pytest.mark.parametrize("dtype", [n for n, t in DATA_TYPES.items() if t.bits <= 8 and n[0] != "b"])
def test_a_baked_byte_means_what_ml_dtypes_says(dtype):
    codes = np.arange(2 ** DATA_TYPES[dtype].bits, dtype=np.uint8)
    graphs = (with_scalar(data_type=dtype, value_type="Float8Value", value=int(c)) for c in codes)
    got = [parse_graph(graph).tensors[9].value for graph in graphs]
    np.testing.assert_array_equal(got, codes.view(numpy_type(dtype)).astype(np.float64))


def test_a_lone_surrogate_in_place_of_a_list_is_an_error_like_any_other():
    document = abs_json()
    document["tensors"][0]["dims"] = "\ud800"
    with pytest.raises(FieldError, match=r"tensors\[0\]"):
        parse_graph(document)
