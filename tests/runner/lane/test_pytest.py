"""Plain `pytest bundles/`, and every other pytest run."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from hipclaim.claims.report import Report
from hipclaim.suite import suite
from hipclaim_runner.devices import KINDS, OFFLINE
from hipclaim_runner.lane.pytest import entry_point
from support.lanes import SWEEP, moody_suite, rows_of

pytestmark = pytest.mark.slow

ON_MOODY = ("--hipclaim-engine=moody/engine.py", "--hipclaim-device=host")
UNRELATED_TEST = """
import sys

def test_little_is_imported():
    loaded = {name for name in sys.modules if name.startswith(("hipclaim", "numpy", "msgspec"))}
    parts = ("", ".devices", ".lane", ".lane.pytest", ".lane.pytest.entry_point")
    assert loaded == {f"hipclaim_runner{part}" for part in parts}
"""


def run_pytest(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-Pm", "pytest", *arguments],
        cwd=folder,
        env=os.environ | {"GITHUB_ACTIONS": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


def lane(folder, *arguments):
    done = run_pytest(folder, *arguments, *ON_MOODY, "--hipclaim-report=lane.jsonl")
    assert "Traceback" not in done.stdout, done.stdout
    return done, {case: row.outcome for case, row in rows_of(folder).items()}


def test_workers_junit_and_last_failed(tmp_path):
    moody_suite(tmp_path, "fine", "segfaults", "declines", claimed=["segfaults"])
    done, outcomes = lane(tmp_path, "bundles/", "-n2", "--junitxml=j.xml")
    assert outcomes == {"fine": "verified", "segfaults": "crashed", "declines": "declined"}
    assert (done.returncode, "1 failed, 1 passed, 1 skipped" in done.stdout) == (1, True)
    assert "CLAIM_FAILED_IN_USE" in ElementTree.parse(tmp_path / "j.xml").find(".//failure").text
    assert lane(tmp_path, "bundles/", "--lf")[1] == {"segfaults": "crashed"}


def test_keywords_and_stopping_early(tmp_path):
    moody_suite(tmp_path, "fine1", "doubled", "fine2", "fine3")
    _, outcomes = lane(tmp_path, f"bundles/{SWEEP}/sweep.json", "-x", "-k", "not Abs.fine3")
    assert outcomes == {"fine1": "verified", "doubled": "wrong", "fine2": "not_run"}
    assert Report.read(tmp_path / "lane.jsonl").end.selected == 3


@pytest.mark.parametrize(("case", "status"), [("fine", 0), ("declines", 2)])
def test_a_node_id_passes_only_if_it_proves_something(tmp_path, case, status):
    moody_suite(tmp_path, "fine", "declines")
    done, outcomes = lane(tmp_path, f"bundles/{SWEEP}/sweep.json::quick_Pointwise_Abs.{case}")
    assert (done.returncode, list(outcomes)) == (status, [case]), done.stdout


@pytest.mark.parametrize(("paths", "status"), [((".",), 4), (("bundles", "test_own.py"), 2)])
def test_other_tests_do_not_stand_for_a_lane(tmp_path, paths, status):
    moody_suite(tmp_path, "fine", claimed=["fine"])
    (tmp_path / "test_own.py").write_text("def test_own(): pass")
    done = run_pytest(tmp_path, *paths, "-k", "test_own", *ON_MOODY, "--hipclaim-require-claims")
    assert done.returncode == status, done.stdout


def test_no_name_hides_a_folder_of_cases(tmp_path):
    moody_suite(tmp_path, "fine")
    (tmp_path / "bundles/quick/Pointwise").rename(tmp_path / "bundles/quick/dist")
    assert "::quick_dist_Abs.fine" in run_pytest(tmp_path, "bundles", "--collect-only", "-q").stdout


def test_only_running_needs_the_engine(tmp_path):
    moody_suite(tmp_path, "fine")
    listed = run_pytest(tmp_path, "bundles", "--collect-only", "-q", "--hipclaim-engine=absent")
    assert (listed.returncode, "::quick_Pointwise_Abs.fine" in listed.stdout) == (0, True)
    done = run_pytest(tmp_path, "bundles", "--hipclaim-engine=absent")
    assert (done.returncode, "no such engine" in done.stdout) == (4, True), done.stdout


@pytest.mark.parametrize("arguments", [(), (".", "other/bundles")])
def test_an_unrelated_run_is_left_alone(tmp_path, arguments):
    moody_suite(tmp_path, "doubled")
    (tmp_path / "other/bundles").mkdir(parents=True)
    (tmp_path / "other/bundles/package.json").write_text("{}")
    (tmp_path / "other/bundles/test_mine.py").write_text(UNRELATED_TEST)
    done = run_pytest(tmp_path, *arguments)
    assert (done.returncode, "collected 1 item" in done.stdout) == (0, True), done.stdout


def test_the_entry_point_knows_the_same_names(tmp_path, pytestconfig):
    for name in (suite.UPSTREAM_BUNDLES, *(f"bundles/{tier}" for tier in suite.TIERS)):
        root = tmp_path / name.replace("/", "-")
        (root / name).mkdir(parents=True)
        assert entry_point._suite_around(root / name) == suite.Suite.find(root / name).root
    for kind in (*KINDS, OFFLINE):
        assert pytestconfig._parser.parse([f"--hipclaim-device={kind}"]).hipclaim_device == kind
