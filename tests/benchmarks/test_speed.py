"""The speed benchmark times valid suites, and counts a time only if the work was done."""

import sys
from pathlib import Path

import pytest

from benchmarks.speed.checkout import environment_for
from benchmarks.speed.claimed_suite import COMMANDS, ClaimedSuite
from benchmarks.speed.figure import CannotMeasureError, Figure
from benchmarks.speed.lane import Lane
from benchmarks.speed.process import Finished, timed
from benchmarks.speed.suites import write_huge, write_resnet
from hipclaim.claims.report import End, Report, ReportHeader, Row
from hipclaim.claims.verdict import Outcome
from hipclaim.graph.identity import problem_key
from hipclaim.ops.registry import known_ops
from hipclaim.suite.suite import Suite


def graphs_in(root):
    return [entry.load().graph for entry in Suite.find(root).entries()]


def test_the_lanes_have_the_sizes_that_the_targets_name(tmp_path):
    assert write_resnet(tmp_path / "resnet") == 207
    assert len({problem_key(graph) for graph in graphs_in(tmp_path / "resnet")}) == 207
    write_huge(tmp_path / "huge")
    [graph] = graphs_in(tmp_path / "huge")
    rows, columns = graph.inputs[0].dims
    assert rows * columns > 2**32


@pytest.mark.slow
def test_the_claimed_suite_has_every_op_and_gives_each_command_work(tmp_path):
    suite = ClaimedSuite.write(tmp_path, 0.004, copies=2)
    graphs = graphs_in(tmp_path)
    assert (len(graphs), len(set(map(problem_key, graphs)))) == (120, 60)
    assert {graph.nodes[0].op for graph in graphs} == set(known_ops().values())
    outputs = {name: suite.run(name).output for name in COMMANDS}
    assert "0 errors, 0 warnings" in outputs["verify"]
    assert "5 engines on 8 targets" in outputs["render"]


@pytest.mark.parametrize(
    ("outcomes", "code", "met"),
    [
        (["verified", "verified"], 0, True),
        (["verified", "verified"], 1, False),
        (["verified", "declined"], 0, False),
        (["verified"], 0, False),
    ],
)
def test_a_quick_lane_meets_its_target_only_if_it_verified_all(outcomes, code, met):
    names = {"test": "t", "bundle": "b", "case": "c", "digest": None}
    rows = [Row(outcome=Outcome(each), claimed=False, verdict=None, **names) for each in outcomes]
    report = Report(
        Path("lane.jsonl"), ReportHeader("E", "sm_90", "linux"), tuple(rows), End(len(rows))
    )
    lane = Lane(Finished("hipclaim run", code, "", 1.0, 1.0, 0), report, cases=2)
    assert Figure("a lane", lane.seconds, "s", at_most=2, flaw=lane.flaw).met is met


def test_a_baseline_is_imported_from_its_own_checkout(tmp_path):
    with pytest.raises(CannotMeasureError, match="has no core/"):
        environment_for(str(tmp_path), tmp_path)
    with pytest.raises(CannotMeasureError, match="absent is no folder"):
        environment_for("absent", tmp_path)
    for name in ("core/hipclaim", "reference", "engines", "runner", "scripts"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "core/hipclaim/__init__.py").write_text("print('the other')")
    command = (sys.executable, "-c", "import hipclaim")
    assert (
        timed(command, tmp_path, environment_for(str(tmp_path), tmp_path)).output == "the other\n"
    )
