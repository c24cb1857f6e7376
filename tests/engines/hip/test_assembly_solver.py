"""The solver in inline assembly, on the emulator and in AMD's own assembler."""

import random

import pytest

from hipclaim import Declined
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import Metadata
from hipclaim_engines.hip import Engine
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices.compile.rocm import find_rocm
from hipclaim_runner.worker import Spec, Worker
from support.graphs import graph_of

NAME = "assembly_3x3"
[SOLVER] = (solver for solver in Engine.all_solvers if solver.name == NAME)
CDNA = ["gfx908", "gfx90a", "gfx942", "gfx950"]
MI300 = ARCHITECTURES["gfx942"].target("linux")


def conv(x=(2, 4, 9, 11), window=3, op="ConvolutionFwd", stored="fp32", **attrs):
    return graph_of(convolution(op, x, 6, window, **attrs).stored(stored).graph)


def random_graph(rng):
    groups = rng.randint(1, 2)
    x = (rng.randint(1, 3), groups * rng.randint(1, 3), rng.randint(3, 10), rng.choice([3, 29, 70]))
    attrs = {
        "groups": groups,
        "mode": rng.choice(["CROSS_CORRELATION", "CONVOLUTION"]),
        "pad": (rng.randint(0, 3), rng.randint(0, 3)),
        "post": (rng.randint(0, 3), rng.randint(0, 3)),
    }
    op = rng.choice(["ConvolutionFwd", "ConvolutionBwd"])
    return graph_of(convolution(op, x, groups * rng.randint(1, 9), 3, **attrs).stored().graph)


def test_random_convolutions_are_verified_on_the_emulator(toolchain):
    rng = random.Random(0)
    with Worker(Spec("HIP_ENGINE", "host", "gfx942")) as worker:
        for at in range(16):
            case = Case(f"random{at}", random_graph(rng), Metadata())
            result = worker.run(case, Settings(solver=NAME))
            assert (result.outcome, result.solver) == ("verified", NAME), result.reason


@pytest.mark.slow
@pytest.mark.skipif(find_rocm() is None, reason="ROCm's hiprtc is absent: make rocm")
def test_the_real_assembler_takes_it_and_nothing_spills():
    with Worker(Spec("HIP_ENGINE", "offline", "gfx942")) as worker:
        result = worker.run(Case("plain", conv(), Metadata()), Settings(solver=NAME))
    assert result.outcome == "built", result.reason
    [kernel] = result.kernels
    assert (kernel.name, kernel.spilled_vgprs, kernel.spilled_sgprs) == (NAME, 0, 0)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_it_applies_only_where_it_was_written_for_and_is_never_the_default(arch):
    target = ARCHITECTURES[arch].target("linux")
    if arch in CDNA:
        assert Engine().solvers(conv(), target)[-1] == NAME
    else:
        with pytest.raises(Declined, match=f"for {', '.join(CDNA)}, not {arch}"):
            SOLVER.check(conv(), target)


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (conv(stored="fp16"), "not fp32"),
        (conv(window=(3, 2)), "not a 3x3"),
        (conv(stride=(1, 2)), "stride 1"),
        (conv(dilation=2), "no dilation"),
        (conv(stored="fp32 channels_last"), "not adjacent"),
        (conv(op="ConvolutionWrw"), "weight gradient"),
        (conv((1, 600, 1024, 1024)), "2 GiB"),
    ],
)
def test_it_says_why_it_declines(graph, reason):
    with pytest.raises(Declined, match=reason):
        SOLVER.check(graph, MI300)
