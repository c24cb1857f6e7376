"""Convolution on matrix cores, with each of its tiles and splits."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hipclaim import Declined
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import Metadata
from hipclaim_engines.hip import Engine
from hipclaim_engines.hip.block_tile import Tile
from hipclaim_engines.hip.solvers import matrix_gemm
from hipclaim_engines.hip.solvers.matrix_gemm.walks import Divisor
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.worker import Spec, Worker
from support.graphs import graph_of
from support.hip_engine import random_window, randomly_stored

[SOLVER] = matrix_gemm.SOLVERS
FORWARD, BACKWARD, WEIGHTS = DIRECTIONS
EMULATED = ["gfx942", "gfx1100", "gfx1201"]
AMD_TILES = (*matrix_gemm._AMD_TILES, matrix_gemm._SMALL, matrix_gemm._NARROW)
MI300 = ARCHITECTURES["gfx942"].target("linux")


def graphs(rng, op, dtype, count=8):
    [output] = DIRECTIONS[op].outputs
    last = f"{dtype} channels_last"
    for _ in range(count):
        spatial, attrs = random_window(rng, rng.choice([1, 2, 2]), dilated=True)
        groups, mode = rng.choice([1, 1, 2]), rng.choice(["CONVOLUTION", "CROSS_CORRELATION"])
        attrs["stride"] = [min(stride, 3) for stride in attrs["stride"]]
        channels, filters = (groups * rng.choice([3, 8, 11, 16]) for _ in range(2))
        x = (rng.randint(1, 2), channels, *spatial)
        problem = convolution(op, x, filters, groups=groups, mode=mode, **attrs)
        odd_output = problem.stored(last, **{output: rng.choice(["fp32", "unaligned"])})
        choices = randomly_stored(rng, problem, dtype), problem.stored(last), odd_output
        yield graph_of(rng.choice(choices).graph)
    # Several tiles each way, and more steps than stages.
    yield graph_of(convolution(op, (1, 136, 9, 15), 136, (1, 2)).stored(last).graph)
    yield graph_of(convolution(op, (1, 67, 7, 11), 67, 1).stored(dtype).graph)
    # Enough splits for several threads to share their adding.
    long = ((1, 8, 4200), 8, 1) if op == WEIGHTS else ((1, 24, 180), 24, 176)
    yield graph_of(convolution(op, *long).stored(last).graph)


def verify(worker, op, dtype, tiles):
    """Every set of parameters that has one of these tiles."""
    target, met = worker.open().target, set()
    for at, graph in enumerate(graphs(random.Random(f"{op} {target.arch}"), op, dtype)):
        for parameters in SOLVER.all_parameters(graph, target):
            if (tile := Tile(*list(parameters.values())[:-1])) in tiles:
                settings = Settings(solver=SOLVER.name, parameters=parameters)
                result = worker.run(Case(f"random{at}", graph, Metadata()), settings)
                assert result.outcome == "verified", (at, parameters, result.reason)
                met.add(tile)
    assert met


@pytest.mark.parametrize("turn", range(3), ids=EMULATED)
def test_random_convolutions_are_verified_on_the_emulator(toolchain, turn):
    """Each tile meets each direction once, and each target once."""
    with Worker(Spec("HIP_ENGINE", "host", EMULATED[turn])) as worker:
        for at, op in enumerate(DIRECTIONS):
            tile = AMD_TILES[(at + turn) % len(AMD_TILES)]
            verify(worker, op, ("fp16", "bf16")[at == turn], [tile])


@pytest.mark.parametrize("op", DIRECTIONS)
def test_random_convolutions_are_verified_on_a_gpu(each_kind, op):
    if each_kind.on_cpu:
        pytest.skip("no GPU: the host has no matrix cores")
    with Worker(Spec("HIP_ENGINE", each_kind.kind)) as worker:
        verify(worker, op, "bf16", [*AMD_TILES, *matrix_gemm._NVIDIA_TILES])


def test_a_long_sum_that_is_not_split_keeps_its_accuracy_on_a_gpu(each_kind):
    """NVIDIA's matrix instructions cut each addition toward zero."""
    if each_kind.on_cpu:
        pytest.skip("no GPU: the host has no matrix cores")
    problem = convolution(WEIGHTS, (8, 8, 112, 112), 8, 1)
    case = Case("long", graph_of(problem.stored("fp16 channels_last", dw="fp32").graph), Metadata())
    parameters = {**matrix_gemm._SMALL._asdict(), "splits": 1}
    with Worker(Spec("HIP_ENGINE", each_kind.kind)) as worker:
        result = worker.run(case, Settings(solver=SOLVER.name, parameters=parameters))
    assert result.outcome == "verified", result.reason


def test_division_by_multiplying_is_exact():
    rng = np.random.default_rng(0)
    for value in (
        1,
        2,
        3,
        7,
        56,
        2**16 + 1,
        2**30 - 1,
        2**30,
        *rng.integers(1, 2**20, 50).tolist(),
    ):
        by = Divisor.of(value)
        last = (2**31 - 1) // value * value
        for number in (0, value - 1, value, last - 1, last, 2**31 - 1):
            assert ((number * by.multiplier >> 32) + number) % 2**32 >> by.shift == number // value


@pytest.mark.parametrize("op", DIRECTIONS)
@pytest.mark.parametrize(("layout", "copies"), [("channels_last", False), ("channels_first", True)])
def test_it_is_the_default_for_a_real_layer_and_copies_only_what_it_must(op, layout, copies):
    graph = graph_of(convolution(op, (32, 64, 56, 56), 64, 3, pad=1).stored(f"bf16 {layout}").graph)
    assert Engine().solvers(graph, MI300)[0] == SOLVER.name
    assert bool(SOLVER.workspace_bytes(graph, MI300, {"splits": 1})) == copies


@pytest.mark.parametrize(
    ("x", "stored", "limit", "reason"),
    [
        ((1, 8, 9), "fp32", {}, "16 bits"),
        ((1, 8, 9), "fp16", {"arch": "gfx1030"}, "matrix instructions"),
        ((1, 8, 4, 4, 4), "fp16", {}, "3 spatial dims"),
        ((2**14, 4, 129, 128), "fp16", {}, "32 bits"),
        ((2**13, 2, 128, 128), "fp16", {}, "workspace"),
        ((1, 8, 9), "fp16", {"max_block_threads": 128}, "threads"),
        ((1, 8, 9), "fp16", {"max_shared_bytes": 16 * 1024}, "shared memory"),
    ],
)
def test_what_its_kernel_cannot_do_is_declined(x, stored, limit, reason):
    graph = graph_of(convolution(FORWARD, x, 2, 3).stored(stored).graph)
    with pytest.raises(Declined, match=reason):
        SOLVER.check(graph, replace(MI300, **limit))
