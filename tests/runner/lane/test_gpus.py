"""Many GPUs, and many workers on one, on the emulator's runtime."""

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.devices.discovery import VisibleGpu, choose
from hipclaim_runner.devices.errors import DeviceUnavailable
from support.emulated_amd import variables_for
from support.lanes import add_to_engine, hipclaim, moody_suite, noted, rows_of
from support.paths import PROJECT
from support.results import assert_finds

ON_AMD = ("run", "--engine", "moody/hungry.py", "--device", "amd", "--report", "lane.jsonl")
MACHINE = [
    VisibleGpu(0, "gfx1103", integrated=True),
    VisibleGpu(1, "gfx942", integrated=True),
    VisibleGpu(2, "gfx942", integrated=False),
    VisibleGpu(3, "gfx1100", integrated=False),
    VisibleGpu(4, "gfx942", integrated=False),
]


@pytest.mark.parametrize(
    ("arch", "picked", "numbers"),
    [(None, (), [2, 4]), ("gfx1100", (), [3]), ("gfx1103", (), [0]), (None, (4, 1, 4), [4, 1])],
)
def test_which_gpus_a_lane_takes(arch, picked, numbers):
    assert [gpu.number for gpu in choose(MACHINE, arch, picked)] == numbers


@pytest.mark.parametrize(
    ("arch", "picked", "cause"),
    [
        (None, (5,), "there is no GPU 5"),
        (None, (2, 3), "of one architecture"),
        ("gfx942", (3,), "it is gfx1100, not gfx942"),
        ("gfx90a", (), "not gfx90a"),
    ],
)
def test_a_choice_that_cannot_be_met(arch, picked, cause):
    with pytest.raises(DeviceUnavailable, match=cause):
        choose(MACHINE, arch, picked)


@pytest.fixture(scope="module")
def variables(toolchain, tmp_path_factory):
    """With a folder of their own for the GPUs' locks. The engine imports the tests' helpers."""
    own = {"TMPDIR": str(tmp_path_factory.mktemp("locks")), "PYTHONPATH": str(PROJECT / "tests")}
    return variables_for(toolchain) | own


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "arch", "used"),
    [(("-n", 2), "gfx942", {"3", "1"}), (("-n", 1, "--gpu", 0), "gfx1103", {"0"})],
)
def test_workers_spread_over_the_visible_gpus(tmp_path, variables, flags, arch, used):
    moody_suite(tmp_path, "fine1", "fine2", "fine3", "fine4")
    gpus = {"HIPCLAIM_GPUS": "gfx1103,gfx942,gfx942,gfx942", "HIP_VISIBLE_DEVICES": "0,3,1"}
    done = hipclaim(tmp_path, *ON_AMD, *flags, **variables | gpus)
    assert done.returncode == 0, done.stdout
    assert Report.read(tmp_path / "lane.jsonl").run.arch == arch
    assert {gpu for _, gpu in noted(tmp_path, "seated")} == used


@pytest.mark.slow
def test_a_large_case_gets_the_gpu_to_itself(tmp_path, variables):
    moody_suite(tmp_path, "chatters", "fine1", "exits", "fine2", "raises", "fine3")
    small = {"HIPCLAIM_GPU_BYTES": str(16 * 2**20)}
    done = hipclaim(tmp_path, *ON_AMD, "-n", 2, **variables | small)
    outcomes = {case: row.outcome for case, row in rows_of(tmp_path).items()}
    assert outcomes.pop("exits") == "error"  # Even alone, it runs out.
    assert list(outcomes.values()) == ["verified"] * 5, done.stdout


@pytest.mark.slow
def test_an_error_of_hipclaims_own_on_a_shared_gpu_is_told_as_on_any_other(tmp_path, variables):
    moody_suite(tmp_path, "fine1", "fine2")
    failing = "from hipclaim_runner.worker import child; child.answer = lambda *_: open('absent')"
    add_to_engine(tmp_path, failing)
    hipclaim(tmp_path, *ON_AMD, "-n", 2, **variables)
    for row in rows_of(tmp_path).values():
        assert row.outcome == "unverifiable", row.reason
        assert "'absent'" in assert_finds(row, "worker_output").text
