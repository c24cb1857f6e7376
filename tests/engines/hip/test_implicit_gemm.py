"""The implicit GEMM, with tiles and splits that small problems would never be given."""

import random
from dataclasses import replace

import pytest

from hipclaim import Declined, Target
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.engine.solver import ONLY_VARIABLE
from hipclaim_engines.hip.solvers.implicit_gemm import ImplicitGemm
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import Gemm
from support.graphs import graph_of
from support.hip_engine import assert_right, random_window, randomly_stored

FORWARD, BACKWARD, WEIGHTS = "ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw"
TARGET = Target("gfx942", "linux", 64)


@pytest.fixture(params=[(128, 64, "plain"), (64, 128, "gathered")], ids=str)
def force(request, monkeypatch):
    """Either way of reading suits any layout. Fixing it makes do with two compiles."""
    rows, columns, along_terms = request.param
    monkeypatch.setattr(Gemm, "runs_along_terms", lambda self, operand: operand == along_terms)

    def force(splits, solver="implicit_gemm"):
        parameters = {"rows": rows, "columns": columns, "splits": splits}
        monkeypatch.setattr(ImplicitGemm, "_tiles", lambda self, problem: iter([parameters]))
        monkeypatch.setenv(ONLY_VARIABLE, solver)

    return force


def drawn(rng, op, rank, groups, mode):
    spatial, attrs = random_window(rng, rank, dilated=True)
    attrs["stride"] = [min(stride, 4 if rank == 1 else 2) for stride in attrs["stride"]]
    x = (rng.randint(1, 2), groups * rng.choice([2, 5]), *spatial)
    problem = convolution(op, x, groups * rng.choice([2, 7]), groups=groups, mode=mode, **attrs)
    return randomly_stored(rng, problem, "fp32")


@pytest.mark.parametrize("op", DIRECTIONS)
def test_random_convolutions_equal_pytorchs(each_kind, force, op, request):
    rng = random.Random(request.node.name)
    for rank, groups, mode, splits in [
        (1, 2, "CONVOLUTION", 1),
        (2, 1, "CONVOLUTION", 3),
        (2, 2, "CROSS_CORRELATION", 1),
    ]:
        force(splits)
        assert_right(each_kind, drawn(rng, op, rank, groups, mode))


@pytest.mark.parametrize(
    ("problem", "splits", "solver"),
    [
        # More than one tile each way, and a last one that is all but empty.
        (convolution(FORWARD, (1, 9, 131), 130, 2), 1, "implicit_gemm"),
        # One of the four phases has taps, and even that has fewer tiles than splits.
        (convolution(BACKWARD, (1, 2, 5, 6), 5, 2, stride=2, dilation=2), 3, "implicit_gemm"),
        (convolution(BACKWARD, (1, 2, 9), 3, 2, stride=4, dilation=2, pad=1), 1, "implicit_gemm"),
        (convolution(WEIGHTS, (2, 4, 6, 7), 6, 2, groups=2), 3, "implicit_gemm_atomic"),
    ],
)
def test_edges(each_kind, force, problem, splits, solver):
    force(splits, solver)
    assert_right(each_kind, randomly_stored(random.Random(splits), problem, "fp32"))


@pytest.mark.parametrize(
    "problem",
    [
        # A second tile of columns; more terms than are staged at once; phases without taps.
        convolution(FORWARD, (1, 4, 1030), 8, 3, pad=2, groups=2),
        convolution(BACKWARD, (1, 3, 9, 8), 17, 7, stride=2, pad=3, mode="CONVOLUTION"),
        convolution(BACKWARD, (1, 2, 5, 6), 5, 2, stride=2, dilation=2),
        convolution(WEIGHTS, (2, 6, 6, 7), 4, 2, groups=2),
    ],
)
def test_thin_tile(each_kind, monkeypatch, problem):
    parameters = {"rows": 4, "columns": 1024, "splits": 1}
    monkeypatch.setattr(ImplicitGemm, "_tiles", lambda self, problem: iter([parameters]))
    monkeypatch.setenv(ONLY_VARIABLE, "implicit_gemm")
    assert_right(each_kind, randomly_stored(random.Random(1), problem, "fp32"))


@pytest.mark.parametrize(("channels", "rows"), [(3, 4), (4, 4), (5, 64)])
def test_thin_tile_is_the_default_where_it_holds_every_row(channels, rows):
    problem = convolution(BACKWARD, (32, channels, 224, 224), 64, 7, stride=2, pad=3)
    graph = graph_of(problem.stored().graph)
    assert ImplicitGemm().default_parameters(graph, TARGET)["rows"] == rows


@pytest.mark.parametrize(
    ("x", "attrs", "limit", "reason"),
    [
        ((2**14, 4, 129, 128), {}, {}, "32 bits"),
        ((1, 2, 9), {"pad": 2**12 + 1}, {}, "32 bits"),
        ((1, 2, 2**28 + 2), {}, {}, "more tiles"),
        ((1, 2, 9), {}, {"max_block_threads": 128}, "threads"),
        ((1, 2, 9), {}, {"max_shared_bytes": 32 * 1024}, "shared memory"),
        ((1, 2, 999), {}, {"max_grid": (8, 8, 8)}, "blocks"),
    ],
)
def test_what_its_kernel_cannot_do_is_declined(x, attrs, limit, reason):
    graph = graph_of(convolution(FORWARD, x, 2, 3, **attrs).stored().graph)
    with pytest.raises(Declined, match=reason):
        ImplicitGemm().check(graph, replace(TARGET, **limit))
