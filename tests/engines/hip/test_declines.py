import pytest

from hipclaim import Declined, Target, define_op
from hipclaim.authoring.ops.batchnorm import batchnorm_backward, batchnorm_training
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.resample import pooling
from hipclaim.authoring.ops.rmsnorm import rmsnorm_backward
from hipclaim.ops.registry import knowing
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import Suite
from hipclaim_engines.hip import Engine
from support import drawn_problems
from support.graphs import graph_of
from support.paths import PROJECT

TARGET = Target("gfx942", "linux", 64)
FORWARD = "ConvolutionFwd"
CONV = convolution(FORWARD, (2, 3, 7, 5), 4, (3, 2))


def reason_for(graph):
    try:
        Engine().check(graph, TARGET)
    except Declined as declined:
        return str(declined)
    return None


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        (CONV.stored("fp64"), "no kernel for double tensors"),
        (CONV.stored(y="fp8_e5m2"), "no kernel for fp8_e5m2 tensors"),
        (CONV.stored(w="int8"), "neither all floating-point nor all int8"),
        (CONV.stored("int32"), "neither all floating-point nor all int8"),
        (CONV.stored("int8", y="int8"), "int8 output from int8 inputs"),
        (CONV.stored(y="int32"), "int32 output from floating-point inputs"),
        (CONV.computed_in("half").stored("fp16"), "compute type half"),
        (CONV.computed_in("double").stored(), "compute type double"),
        (CONV.computed_in("int32").stored(), "compute type int32"),
        (CONV.with_wrong_dims("y", (2, 4, 5, 5)).stored(), "contradicts itself"),
        (convolution(FORWARD, (1, 1, 2, 2, 2, 2), 1, 1).stored("int8"), "more than 3 spatial dims"),
        (convolution(FORWARD, (1, 1, 2), 1, 1, mode="UNSET").stored(), "UNSET"),
        (convolution(FORWARD, (1, 1, 2), 1, 1, stride=2**62).stored(), "stride of 2^31"),
        (convolution(FORWARD, (1, 2**17, 1), 1, 1).stored("int8"), "overflow int32"),
        (pooling("avgexcl", (1, 1, 4096, 4096), 4096).stored("int8"), "overflow int32"),
        (pooling("max", (1, 1, 1, 1), 2**16, pad=2**15).stored(), "window of 2^31 elements"),
        (pooling("max", (1, 1, 9), 2).stored(), "2 or 3 spatial dims"),
        (pooling("max", (1, 1, 3, 43), 2, index="int8").stored(), "int8 index"),
        (pooling("max", (1, 1, 2**16, 2**15 + 1), 2, index="int32").stored(), "int32 index"),
        (pointwise("neg", (3,)).stored("int4"), "no kernel for int4 tensors"),
        (pointwise("neg", (3,)).computed_in("double").stored(), "compute type double"),
        (pointwise("div", (3,), (3,)).stored("int32"), "a division of integers"),
        (pointwise("softplus_fwd", (3,), softplus_beta=0).stored(), "softplus_beta of 0"),
        (CONV.then(pointwise("neg", (2, 4, 5, 4)), in_0="y").stored(y="fp64"), "double tensors"),
    ],
    ids=lambda value: getattr(value, "id", ""),
)
def test_declines_name_their_reason(draft, reason):
    assert reason in reason_for(parse_graph(draft.graph))


@pytest.mark.parametrize(
    "draft",
    [
        CONV.computed_in("int32").stored("int8"),
        convolution(FORWARD, (1, 2**17 - 1, 1), 1, 1).stored("int8"),
        pooling("max", (1, 1, 8, 16), 2, index="int8").stored(),
        pooling("avgincl", (1, 1, 80, 16), 2, index="int8").stored(),
    ],
    ids=lambda draft: draft.id,
)
def test_the_near_side_of_a_limit_is_taken(draft):
    assert reason_for(parse_graph(draft.graph)) is None


@pytest.mark.parametrize(
    ("problem", "uid", "fields", "reason"),
    [
        (CONV, 0, {"ragged_offset_tensor_uid": 9}, "ragged"),
        (CONV, 0, {"alignment": 2}, "aligned to less"),
        (CONV, 2, {"strides": [200, 20, 3, 2]}, "may overlap"),
    ],
)
def test_tensors_that_kernels_cannot_address_are_declined(problem, uid, fields, reason):
    document = problem.stored().graph
    document["tensors"][uid].update(fields)
    offsets = {"uid": 9, "dims": [3], "strides": [1], "data_type": "int32"}
    document["tensors"].append(document["tensors"][1] | offsets)
    assert reason in reason_for(parse_graph(document))


def test_an_unknown_node_is_declined():
    document = CONV.stored().graph
    document["nodes"][0]["type"] = "SwizzleAttributes"
    assert reason_for(parse_graph(document)) == "no kernel for Swizzle"


def test_the_projects_cases_are_declined_only_on_purpose():
    for entry in Suite.find(PROJECT).entries():
        meant = any(word in entry.bundle.name for word in ("Unsupported", "Invalid"))
        assert (reason_for(entry.load().graph) is not None) == meant, entry.test


@pytest.mark.parametrize(
    ("form", "port", "uid"),
    [
        (batchnorm_training, "peer_stats", [0]),
        (batchnorm_backward, "peer_stats", [0]),
        (rmsnorm_backward, "inv_rms", None),
    ],
)
def test_a_norm_that_has_no_kernel_is_declined_by_name(form, port, uid):
    document = form((2, 3, 4, 5)).stored().graph
    Engine().check(graph_of(document), TARGET)
    document["nodes"][0]["inputs"][f"{port}_tensor_uid"] = uid
    with pytest.raises(Declined, match=port):
        Engine().check(graph_of(document), TARGET)


def test_a_users_op_of_the_same_name_and_ports_is_declined():
    @define_op("Rope")
    def rope(x, freqs):
        return x * freqs

    with knowing(rope):
        graph = graph_of(drawn_problems.document("Rope", x=(3, 5), freqs=(3, 5)))
    with pytest.raises(Declined, match="a user's own Rope"):
        Engine().check(graph, TARGET)
