"""Graphs of several nodes, and scalars, through `HIP_ENGINE` and the references."""

import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.resample import pooling
from hipclaim.suite.case import Case
from hipclaim_engines.hip import Engine
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from support.graphs import graph_of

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
    case = Case("test", graph_of(document))
    result = run_case(case, Engine(), prepared, Settings(), lambda stage: None)
    assert (result.outcome, result.reason) == ("verified", "")
