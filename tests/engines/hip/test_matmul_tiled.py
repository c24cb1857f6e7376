"""The matmul on matrix cores: every shape of block, and what it takes on each target."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from hipclaim import Declined, Target
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.sweep import write_sweep
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim_engines.hip import Engine
from hipclaim_engines.hip.solvers.matmul_tiled import MatmulTiled
from support.graphs import graph_of
from support.lanes import hipclaim

EVERY_SHAPE = Path(__file__).with_name("every_matmul_shape.py")
# More steps than stages, and a partial last tile in every dim. Odd rows get split sums.
LARGE = matmul((136, 304), (304, 40))
ODD = matmul((2, 1, 19, 131), (1, 2, 131, 67))
DRAFTS = {
    "fp16": LARGE.stored("fp16", b="transposed"),
    "bf16": LARGE.stored("bf16", a="transposed", c="fp32"),
    "gathered": ODD.stored("bf16 unaligned", c="transposed"),
    "ocp": LARGE.stored("fp8_e4m3", b="fp8_e5m2", c="fp16"),
    "fnuz": LARGE.stored("fp8_e5m2_fnuz", b="fp8_e4m3_fnuz", c="bf16"),
    # NVIDIA's instructions truncate, which shows in a long sum of one sign.
    "long": matmul((16, 2**16 + 8), (2**16 + 8, 8)).stored("fp16", b="transposed", c="fp32"),
}


def assert_every_shape_is_right(folder, names, *device):
    write_sweep(folder / "bundles/quick/Matmul/Tiles", [DRAFTS[name] for name in names])
    options = ("--solver", "all", "-n", 1)
    done = hipclaim(folder, "run", "--engine", EVERY_SHAPE, *options, *device)
    assert f"PASSED: {len(names)} of {len(names)} case" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("arch", "names"),
    [("gfx942", ["fp16", "fnuz"]), ("gfx1100", ["bf16"]), ("gfx1201", ["gathered", "ocp"])],
)
def test_every_shape_on_the_emulator(toolchain, tmp_path, arch, names):
    options = ("--device", "host", "--arch", arch, "--fills", "own")
    assert_every_shape_is_right(tmp_path, names, *options)


def test_every_shape_on_a_gpu(each_kind, tmp_path):
    names = [name for name, draft in DRAFTS.items() if tiled_solvers(draft, each_kind.target)]
    if each_kind.kind == "host":
        assert not names
    else:
        assert_every_shape_is_right(tmp_path, names, "--device", each_kind.kind)


def tiled_solvers(draft, target):
    return [name for name in Engine().solvers(graph_of(draft.graph), target) if "tiled" in name]


@pytest.mark.parametrize(
    ("arch", "taken"),
    [
        ("gfx942", {"fp16", "fnuz"}),
        ("gfx950", {"fp16", "ocp"}),
        ("gfx1151", {"fp16"}),
        ("gfx1200", {"fp16", "ocp"}),
        ("sm_80", {"fp16"}),
        ("sm_90", {"fp16", "ocp"}),
        *((arch, set()) for arch in ("gfx90a", "gfx1030", "gfx1250", "sm_75", "host-wave32")),
    ],
)
def test_a_target_takes_only_its_own_types(arch, taken):
    target = ARCHITECTURES[arch].target("linux")
    assert {n for n in ("fp16", "ocp", "fnuz") if tiled_solvers(DRAFTS[n], target)} == taken


@pytest.mark.parametrize(
    ("draft", "limit", "reason"),
    [
        (LARGE.stored("fp16", b="bf16"), {}, "two types"),
        (LARGE.stored("fp16", b="fp32"), {}, "do not take float"),
        (matmul((1, 2**30 + 1), (2**30 + 1, 1)).stored("fp16"), {}, "2\\^30"),
        (DRAFTS["fp16"], {"wave_size": 64}, "this target"),
        (DRAFTS["fp16"], {"max_block_threads": 64}, "threads"),
        (DRAFTS["fp16"], {"max_grid": (8, 8, 8)}, "blocks"),
    ],
)
def test_what_its_kernel_cannot_do_is_declined(draft, limit, reason):
    target = replace(Target("gfx1100", "linux", 32), **limit)
    with pytest.raises(Declined, match=reason):
        MatmulTiled().check(graph_of(draft.graph), target)


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100", "sm_80"])
def test_the_default_is_a_candidate_and_every_candidate_fits(arch):
    rng, solver, target = random.Random(arch), MatmulTiled(), ARCHITECTURES[arch].target("linux")
    for _ in range(40):
        m, n, k = (rng.choice([1, 7, 16, 200, 2049, 8192]) for _ in range(3))
        graph = graph_of(matmul((m, k), (k, n)).stored("bf16").graph)
        candidates = list(solver.all_parameters(graph, target))
        assert solver.default_parameters(graph, target) in candidates
        for one in candidates:
            shared_bytes = one["stages"] * (one["rows"] + one["columns"]) * one["depth_bytes"]
            assert shared_bytes <= target.max_shared_bytes
            assert solver.workspace_bytes(graph, target, one) <= 2**27
