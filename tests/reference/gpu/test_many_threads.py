"""The host runs the GPU references with one thread. Here it shares them out as a GPU does."""

import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.lrn import lrn
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.reduction import reduction
from hipclaim_runner.case.prepared_device import PreparedDevice
from support.graphs import graph_of
from support.references import assert_references_agree

IMAGE = (2, 3, 19, 17)


@pytest.mark.parametrize(
    "problem",
    [
        matmul((3, 700), (700, 2)),
        matmul((2, 23, 5), (6, 5, 7)),
        reduction("norm2", (300, 41), (0,)),
        reduction("max", (30_000,), (0,)),
        lrn("LrnBwd", "within", IMAGE, 4, alpha=0.5),
        pointwise("gelu_bwd", IMAGE, (3, 1, 1)),
    ],
    ids=lambda problem: problem.label,
)
def test_the_references_agree(host, monkeypatch, problem):
    monkeypatch.setattr(host, "busy_threads", 512)
    prepared = PreparedDevice(host)
    try:
        graph = graph_of(problem.stored("fp16").graph)
        assert_references_agree(prepared, graph, numerics=Numerics(transform=True))
    finally:
        prepared.close()
