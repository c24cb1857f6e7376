"""A plan's buffers, as other frameworks see them."""

import numpy as np
import pytest

from hipclaim import Buffer, Plan
from hipclaim.suite.case import Case
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from support.graphs import abs_json, graph_of


def judged(prepared, run, dtype="float", strides=(40, 1, 5)):
    class Engine:
        name = "E"

        def check(self, graph, target):
            pass

        def build(self, graph, device):
            [x], [y] = graph.inputs, graph.outputs
            return Plan(lambda b, workspace: run(b[x.uid], b[y.uid], workspace), 24)

    case = Case("case", graph_of(abs_json((3, 5, 7), dtype, strides)))
    return run_case(case, Engine(), prepared, Settings(), lambda stage: None)


@pytest.mark.parametrize("dtype", ["float", "half", "bfloat16", "int32", "fp8_e4m3"])
def test_pytorch_reads_and_writes_them_in_place(prepared, torch, dtype):
    if dtype == "fp8_e4m3" and torch.__version__ < "2.10":
        pytest.skip("PyTorch 2.9 takes no fp8 through DLPack")

    def run(x, y, workspace):
        assert torch.from_dlpack(workspace).shape == (24,)
        assert torch.from_dlpack(x.as_bytes()).shape == (x.nbytes,)
        x, y = torch.from_dlpack(x), torch.from_dlpack(y)
        assert (x.shape, x.stride()) == ((3, 5, 7), (40, 1, 5))
        y.copy_(x.double().abs())

    result = judged(prepared, run, dtype)
    assert result.outcome == "verified", result.reason


def test_numpy_does_so_on_the_host_alone(prepared):
    result = judged(prepared, lambda x, y, _: np.abs(np.from_dlpack(x), out=np.from_dlpack(y)))
    assert result.outcome == ("verified" if prepared.device.on_cpu else "error"), result.reason


def test_what_cannot_be_shared_says_why(prepared):
    with pytest.raises(BufferError, match="only a buffer that the plan was given"):
        np.from_dlpack(Buffer(64, 8))
    assert "where it is" in judged(prepared, lambda x, y, _: x.__dlpack__(copy=True)).reason
