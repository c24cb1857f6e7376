"""A lane survives its engine, accounts for every case, and leaves nothing running."""

import os
import signal
import subprocess
from itertools import product
from pathlib import Path

import pytest

from hipclaim.claims.report import Report
from support.lanes import (
    HIPCLAIM,
    ON_MOODY,
    hipclaim,
    is_running,
    moody_suite,
    noted,
    rows_of,
    wait_until,
)

pytestmark = pytest.mark.slow

TO_THE_GROUP = {"ctrl-c": signal.SIGINT, "hang-up": signal.SIGHUP}


@pytest.fixture(scope="module", autouse=True)
def _kernels_compiled(tmp_path_factory):
    """So that the short time limits below need not cover a compile."""
    folder = moody_suite(tmp_path_factory.mktemp("warm"), "fine")
    assert hipclaim(folder, *ON_MOODY).returncode == 0


def test_a_lane_warns_of_a_graphs_unknown_key(tmp_path):
    [template] = moody_suite(tmp_path, "fine").rglob("graph.template.json")
    template.write_text(template.read_text().replace('"nodes"', '"leak": 0.1, "nodes"'))
    done = hipclaim(tmp_path, *ON_MOODY)
    assert done.returncode == 0
    assert "hipclaim ignores the unknown key leak" in done.stdout


def meddle_with_pytest(folder):
    """Returns the variables that complete the meddling."""
    (folder / "pytest.ini").write_text("[pytest]\naddopts = -k fine --no-such-flag")
    for name in ("conftest.py", "bundles/conftest.py", "test_mine.py", "meddler.py"):
        (folder / name).write_text("raise SystemExit('imported')")
    info = folder / "meddler-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: meddler\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pytest11]\nmeddler = meddler\n")
    return {"PYTEST_ADDOPTS": "-k fine", "PYTEST_PLUGINS": "meddler", "PYTHONPATH": str(folder)}


@pytest.mark.parametrize(("workers", "hang"), [(1, "spin"), (2, "loops")])
def test_a_fault_costs_one_case_whatever_the_users_pytest_settings(tmp_path, workers, hang):
    faults = {"segfaults": "crashed", hang: "timed_out", "stray": "crashed"}
    expected = {}
    for number, (mood, outcome) in enumerate(faults.items()):
        expected |= {mood: outcome, f"fine{number}": "verified"}
    moody_suite(tmp_path, *expected, claimed=["segfaults", "fine0"])
    variables = meddle_with_pytest(tmp_path)  # None of which may reach the lane.
    done = hipclaim(tmp_path, *ON_MOODY, "-n", workers, "--timeout", 5, **variables)
    rows = rows_of(tmp_path)
    assert {case: row.outcome for case, row in rows.items()} == expected
    assert done.returncode == 1
    assert rows["segfaults"].verdict == "CLAIM_FAILED_IN_USE"
    assert "2 apply, 1 confirmed, 1 failed, 0 not enforced" in done.stdout
    _, *threads = (count for _, count in noted(tmp_path, "opened"))
    assert set(threads) == {os.environ.get("OMP_NUM_THREADS", "1" if workers > 1 else "None")}
    assert not list(tmp_path.rglob(".pytest_cache"))


def descendants(pid):
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parents[folder.name] = (folder / "stat").read_text().rpartition(")")[2].split()[1]
        except (OSError, IndexError):
            continue
    found = [str(pid)]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found


@pytest.fixture
def stuck_lane(tmp_path):
    """Starts a lane, and returns once its engine hangs with children of its own."""
    started = []

    def start(workers):
        moody_suite(tmp_path, "spawns", "fine1", "fine2", "fine3", claimed=["spawns"])
        command = [*HIPCLAIM, *ON_MOODY, "-n", str(workers)]
        lane = subprocess.Popen(
            command,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: [signal.signal(s, signal.SIG_DFL) for s in TO_THE_GROUP.values()],
        )
        started.append(lane)
        wait_until(lambda: len(noted(tmp_path, "spawned")) == 2)
        return lane, descendants(lane.pid)

    yield start
    for lane in started:
        lane.kill()
        lane.wait()


@pytest.mark.parametrize(
    ("workers", "ending"), [*product([1, 2], ["ctrl-c", "terminate", "kill"]), (2, "hang-up")]
)
def test_an_ended_lane_leaves_a_report_and_no_process(tmp_path, stuck_lane, workers, ending):
    lane, family = stuck_lane(workers)
    if ending in TO_THE_GROUP:
        os.killpg(lane.pid, TO_THE_GROUP[ending])
    else:
        getattr(lane, ending)()
    output, _ = lane.communicate(timeout=60)
    wait_until(lambda: not any(map(is_running, family)), 30)
    report = Report.read(tmp_path / "lane.jsonl")
    if ending == "kill":
        assert report.end is None
        return
    assert lane.returncode == 1, output
    assert report.end.selected == len(report.rows) == 4
    assert rows_of(tmp_path)["spawns"].outcome == "not_run"
    assert "not enforced: quick_Pointwise_Abs.spawns (not_run)" in output
    assert "Traceback" not in output


def test_cases_are_not_run_once_no_worker_starts(tmp_path, stuck_lane):
    lane, _ = stuck_lane(1)
    (tmp_path / "moody" / "refuse_to_open").touch()
    os.kill(int(noted(tmp_path, "opened")[0][0]), signal.SIGKILL)
    output, _ = lane.communicate(timeout=60)
    outcomes = [row.outcome for row in rows_of(tmp_path).values()]
    assert (lane.returncode, outcomes) == (1, ["crashed", "not_run", "not_run", "not_run"])
    assert "the licence has run out" in output
