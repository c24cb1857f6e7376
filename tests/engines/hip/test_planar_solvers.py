"""The solvers for convolutions over rows and columns. Inputs are small integers."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hipclaim import Declined, Target
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.pointwise import pointwise, with_scalar
from hipclaim.engine.solver import ONLY_VARIABLE
from hipclaim.graph.arrays import rounded
from hipclaim_engines.hip import Engine
from support.graphs import graph_of
from support.hip_engine import convolved_by_torch, execute, random_window, randomly_stored

FORWARD, BACKWARD = "ConvolutionFwd", "ConvolutionBwd"
FUSED = "fused_bias_activation"
TARGET = Target("gfx942", "linux", 64)
SOLVERS = {solver.name: solver for solver in Engine.all_solvers}
IMAGE = (2, 4, 9, 11)


def conv(x=IMAGE, filters=6, window=3, **attrs):
    return convolution(FORWARD, x, filters, window, **attrs)


def random_problem(rng, solver, op):
    rank = 2 if solver == "winograd_3x3" else rng.choice([1, 2, 2])
    spatial, attrs = random_window(rng, rank, dilated=solver not in ("winograd_3x3", "fft"))
    groups = rng.randint(1, 2)
    channels, filters = rng.choice([(2, 3), (3, 2), (19, 2), (2, 3 if solver == "fft" else 67)])
    spatial[rng.randrange(rank)] += rng.choice([0, 9, 35])
    if solver == "depthwise":
        channels, filters = (1, filters) if op == FORWARD else (channels, 1)
    if window := {"gemm_1x1": 1, "winograd_3x3": 3, "fft": rng.randint(5, 8)}.get(solver):
        attrs["window"], spatial = window, [size + window + 2 for size in spatial]
    if op == BACKWARD or solver == "winograd_3x3":
        attrs["stride"] = 1
    x = (rng.randint(1, 2), groups * channels, *spatial)
    mode = rng.choice(["CROSS_CORRELATION", "CONVOLUTION"])
    return convolution(op, x, groups * filters, groups=groups, mode=mode, **attrs)


def integers_for(graph):
    rng = np.random.default_rng(1)
    return {t.name: rng.integers(-3, 4, t.dims).astype(float) for t in graph.inputs}


@pytest.mark.parametrize(
    ("solver", "op"),
    [(name, FORWARD) for name in ("direct_tiled", "im2col_gemm", "fft")]
    + [(n, op) for n in ("depthwise", "gemm_1x1", "winograd_3x3") for op in (FORWARD, BACKWARD)],
)
def test_random_convolutions_equal_pytorchs(device, monkeypatch, solver, op):
    monkeypatch.setenv(ONLY_VARIABLE, solver)
    rng = random.Random(f"{solver} {op} {device.target.wave_size}")
    drafts = [randomly_stored(rng, random_problem(rng, solver, op), "fp32") for _ in range(6)]
    taken = [d for d in drafts if Engine().solvers(graph_of(d.graph), device.target)]
    assert len(taken) >= 4
    for draft in taken:
        graph = graph_of(draft.graph)
        inputs = integers_for(graph)
        [got] = execute(device, graph, inputs)[0].values()
        [wanted] = convolved_by_torch(graph.nodes[0], inputs).values()
        # Only an FFT rounds such sums, and in fp64.
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-10, err_msg=draft.id)


def biased(problem, bias, port="in_0", mode="add"):
    y = problem.operands["y"].dims
    return problem.then(
        pointwise(mode, *((y, bias) if port == "in_0" else (bias, y))), **{port: "y"}
    )


@pytest.mark.parametrize("port", ["in_0", "in_1"])
@pytest.mark.parametrize("bias", [(1, 6, 1, 1), (2, 6, 7, 9), (7, 1), (1, 1, 1, 1)])
def test_a_fused_bias_may_have_any_shape_that_broadcasts(device, monkeypatch, bias, port):
    monkeypatch.setenv(ONLY_VARIABLE, FUSED)
    relu = pointwise("relu_fwd", (2, 6, 7, 9))
    problem = biased(conv(groups=2), bias, port).then(relu, in_0="out_0")
    graph = graph_of(problem.stored("bf16").graph)
    inputs = integers_for(graph)
    [added] = (inputs[t.name] for t in graph.nodes[1].inputs.values() if not t.virtual)
    wanted = np.maximum(convolved_by_torch(graph.nodes[0], inputs)["y"] + added, 0)
    [got] = execute(device, graph, inputs)[0].values()
    np.testing.assert_array_equal(got, rounded(wanted, "bfloat16"))


@pytest.mark.parametrize(
    ("solver", "problem", "reason"),
    [
        ("direct_tiled", conv((1, 2, 3, 4, 5)), "more than 2 spatial dims"),
        ("direct_tiled", convolution(BACKWARD, IMAGE, 6, 3), "not a forward"),
        ("direct_tiled", conv(stride=50), "shared memory"),
        ("direct_tiled", conv((2**26, 1, 3, 3), 1), "blocks are too many"),
        ("depthwise", conv(), "more than one channel"),
        ("depthwise", conv((2**24, 1, 8, 8), 1), r"2\^30 elements"),
        ("depthwise", conv(filters=4, groups=4, stride=2**30), r"2\^30 places"),
        ("gemm_1x1", conv(), "not 1x1"),
        ("gemm_1x1", convolution(BACKWARD, IMAGE, 6, 1, stride=2), "with a stride"),
        ("gemm_1x1", convolution("ConvolutionWrw", IMAGE, 6, 1), "weight gradient"),
        ("im2col_gemm", conv((256, 64, 56, 56)), "workspace"),
        ("winograd_3x3", conv(stride=(1, 2)), "stride"),
        ("winograd_3x3", conv(dilation=(2, 1)), "dilated"),
        ("winograd_3x3", conv((1, 2, 1, 1), pad=1), "wholly inside"),
        ("fft", conv((1, 1, 40, 40), window=33), "longer side"),
        ("fft", conv(window=5, pad=5, stride=12), "wholly inside"),
        (FUSED, conv(), "not a forward convolution, a bias"),
        (FUSED, biased(conv(), (1, 6, 1, 1), mode="mul"), "adds no bias"),
        (FUSED, biased(conv(), (1, 6, 1, 1)).keeping("y"), "is kept"),
        (FUSED, biased(conv(filters=1), (1, 6, 1, 1)), "larger than"),
        (FUSED, conv().then(with_scalar("add", (2, 6, 7, 9), 0.5, "baked"), in_0="y"), "scalar"),
    ],
)
def test_a_solver_says_why_it_declines(solver, problem, reason):
    with pytest.raises(Declined, match=reason):
        SOLVERS[solver].check(graph_of(problem.stored().graph), TARGET)


@pytest.mark.parametrize("solver", ["direct_tiled", "im2col_gemm", "winograd_3x3"])
@pytest.mark.parametrize("limit", [{"max_block_threads": 32}, {"max_shared_bytes": 1024}])
def test_a_target_that_is_too_small_is_declined(solver, limit):
    with pytest.raises(Declined, match=r"threads|shared memory"):
        SOLVERS[solver].check(graph_of(conv().stored().graph), replace(TARGET, **limit))


@pytest.mark.parametrize(
    ("solver", "window", "groups"),
    [
        ("direct_tiled", 3, 1),
        ("depthwise", 3, 64),
        ("gemm_1x1", 1, 1),
        ("im2col_gemm", 3, 1),
        ("winograd_3x3", 3, 1),
        ("fft", 11, 1),
    ],
)
def test_estimates_beat_naive_only_on_large_problems(solver, window, groups):
    for x, wins in (((1, 64, 11, 11), False), ((8, 64, 112, 112), True)):
        graph = graph_of(
            conv(x, 64 if wins or groups > 1 else 2, window, groups=groups).stored().graph
        )
        order = Engine().solvers(graph, TARGET)
        assert (order.index(solver) < order.index("naive")) == wins
