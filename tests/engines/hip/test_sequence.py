"""Graphs of several nodes, scalars and outputs in place, through `HIP_ENGINE`."""

import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.resample import pooling
from hipclaim.suite.case import Case
from support import drawn_problems
from support.graphs import graph_of
from support.hip_engine import assert_verified
from support.on_arrays import case_from

CONV = convolution("ConvolutionFwd", (2, 3, 7, 5), 4, (3, 2))
POINT = convolution("ConvolutionFwd", (2, 1, 3, 5), 1, 1)
POOLED = CONV.then(pooling("max", (2, 4, 5, 4), 2, index="int32"), x="y")


@pytest.mark.parametrize(
    ("problem", "uid", "fields"),
    [
        (POINT, 1, {"value_type": "Float16Value", "value": 1.0004}),
        (POINT, 1, {"is_runtime_pass_by_value": True}),
        (POOLED, 2, {}),
        (POOLED, 2, {"data_type": "bfloat16"}),
        (POOLED, 2, {"virtual": False, "data_type": "half"}),
    ],
)
def test_is_verified(prepared, problem, uid, fields):
    document = problem.stored("fp16").graph
    document["tensors"][uid].update(fields)
    assert_verified(prepared, Case("test", graph_of(document)))


@pytest.mark.parametrize(
    ("op", "settings", "output"),
    [("Rope", {"x": (3, 70), "freqs": (1, 70)}, "y"), ("Softmax", {"p": (3, 70)}, "s")],
)
def test_an_op_may_write_over_the_input(prepared, op, settings, output):
    graph = drawn_problems.document(op, **settings)
    graph["nodes"][0]["outputs"][f"{output}_tensor_uid"] = 0
    del graph["tensors"][-1]
    assert_verified(prepared, case_from(graph, {}))
