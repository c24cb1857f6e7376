"""The example whose solvers are the configurations of a Triton kernel."""

import pytest

from hipclaim.claims.report import Report
from hipclaim.engine.tuning import Store, Tuned, update
from hipclaim.graph.identity import problem_text
from hipclaim.suite.suite import Suite
from support.lanes import hipclaim
from support.paths import PROJECT

pytestmark = pytest.mark.slow

SOURCE = (PROJECT / "examples/triton_convolution/engine.py").read_text()
# The 100 filters of a group are several tiles, but for the third configuration.
PROBLEM = "--op conv x=2x36x5x7 filters=200 groups=2 window=3x2 pad=1 --dtype fp16"
EMULATOR = ("--arch", "host-gfx942")


@pytest.fixture
def folder(torch, tmp_path):
    pytest.importorskip("triton", reason="Triton is not installed")
    (tmp_path / "bundles").mkdir()
    (tmp_path / "engine.py").write_text(SOURCE)
    hipclaim(tmp_path, "add", *PROBLEM.split())
    return tmp_path


@pytest.fixture
def gpu(each_kind):
    if each_kind.kind == "host":
        pytest.skip("no GPU: only a GPU's times can be tuned on")
    return "--device", each_kind.kind


def lane(folder, *options):
    done = hipclaim(folder, "run", "--engine", "engine.py", "--report", "lane.jsonl", *options)
    [row] = Report.read(folder / "lane.jsonl").rows
    assert done.returncode == (row.outcome != "verified"), done.stdout
    return row


def break_the_second_configuration(folder):
    """A constant stands for the tile's width, which is right only in the first."""
    right = "tl.program_id(1).to(tl.int64) * FILTERS"
    assert SOURCE.count(right) == 1
    (folder / "engine.py").write_text(SOURCE.replace(right, right.replace("FILTERS", "32")))


def test_a_fault_in_one_configuration_shows_when_that_one_runs(folder, toolchain):
    break_the_second_configuration(folder)
    row = lane(folder, *EMULATOR, "--solver", "all")
    first, second, third = row.solvers
    assert row.outcome == "wrong" and {finding.solver for finding in row.findings} == {second}

    [entry] = Suite.find(folder).entries()
    place = "TRITON_CONVOLUTION", "gfx942", "linux", problem_text(entry.load().graph)
    times = {first: 2e-5, third: 1e-5}
    entries = [Tuned(*place, name, None, "", seconds) for name, seconds in times.items()]
    update(folder / "tuning.jsonl", lambda old: False, entries)
    row = lane(folder, *EMULATOR, "--store", "tuning.jsonl")
    assert (row.outcome, row.solver) == ("verified", third)


def test_tuning_stores_each_sound_configuration_and_a_lane_takes_the_fastest(gpu, folder):
    def tuned(status):
        done = hipclaim(folder, "tune", "--engine", "engine.py", "--store", "tuning.jsonl", *gpu)
        assert done.returncode == status, done.stdout
        return [entry.solver for entry in Store.read(folder / "tuning.jsonl").entries()]

    names = tuned(0)
    row = lane(folder, *gpu, "--store", "tuning.jsonl")
    assert (len(names), row.outcome, row.solver) == (3, "verified", names[0])
    break_the_second_configuration(folder)
    assert set(tuned(1)) == {name for name in names if "FILTERS=64" not in name}


def test_the_command_that_runs_nothing_does_not_deny_that_there_are_solvers(folder):
    done = hipclaim(folder, "solvers", "--engine", "engine.py")
    assert done.returncode == 2 and "run --solver all" in done.stdout
