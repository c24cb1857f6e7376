"""The commands, on an op that updates an input, and on cases with rules for their memory."""

import json

import numpy as np
import pytest

from hipclaim.claims.report import Report
from support.graphs import abs_json, write_json
from support.lanes import hipclaim
from support.paths import TEST_ENGINES

pytestmark = pytest.mark.slow

FILES = TEST_ENGINES / "in_place"
OPS = ("--ops", FILES / "ops.py")
LANE = (*OPS, "--engine", FILES / "engine.py", "--device", "host")


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "bundles").mkdir()
    return tmp_path


def succeeds(suite, *arguments):
    done = hipclaim(suite, *arguments)
    assert done.returncode == 0, done.stdout
    return done.stdout


def rows_of(suite):
    hipclaim(suite, "run", *LANE, "--report", "lane.jsonl")
    return Report.read(suite / "lane.jsonl").rows


def test_a_fault_in_place_shrinks_with_its_start_offset(suite):
    succeeds(suite, "add", *OPS, "--op", "Accumulate", "x=50", "total=50")
    [path] = suite.glob("bundles/*/*/*/sweep.json")
    sweep, offsets = json.loads(path.read_text()), [{"uid": 1, "start_offset": 48}]
    sweep["cases"][0]["metadata"] = {"format_version": 2, "start_offsets": offsets}
    write_json(path, sweep)
    test = f"quick_Accumulate_Default.{sweep['cases'][0]['id']}"
    output = succeeds(suite, "shrink", test, *LANE, "--output", "small")
    assert "the update was applied twice" in output and "total: float [33]" in output
    [saved] = suite.glob("small/bundles/*/*/*/*.meta.json")
    assert json.loads(saved.read_text())["start_offsets"] == offsets


def test_stored_data_holds_an_input_before_and_after(suite):
    x, total = np.float32([1, 2, 3]), np.float32([10, 20, 30])
    np.savez(suite / "given.npz", x=x, total=total)
    succeeds(suite, "add", *OPS, "--op", "Accumulate", "x=3", "total=3", "--inputs", "given.npz")
    [before] = suite.glob("bundles/**/tensor1.before.bin")
    assert before.read_bytes() == total.tobytes()
    after = before.with_name("tensor1.bin")
    (x + total).tofile(after)
    [row] = rows_of(suite)
    assert (row.outcome, row.references[0], row.used_stored_data) == ("verified", "golden", True)
    total.tofile(after)
    [row] = rows_of(suite)
    assert row.outcome == "unverifiable" and "the golden data" in row.reason


def test_a_case_with_other_rules_is_another_case(suite):
    graph = abs_json()
    for tensor in graph["tensors"]:
        tensor["uid"] += 5
    graph["nodes"][0]["inputs"]["in_0_tensor_uid"] = 5
    graph["nodes"][0]["outputs"]["out_0_tensor_uid"] = 6
    write_json(suite / "plain.json", abs_json())
    write_json(suite / "moved.json", graph)
    metadata = {"format_version": 2, "start_offsets": [{"uid": 6, "start_offset": 48}]}
    write_json(suite / "moved.meta.json", metadata)
    for name in ("plain.json", "moved.json", "moved.json"):
        succeeds(suite, "add", "--from-graph", name)
    [path] = suite.glob("bundles/*/*/*/sweep.json")
    cases = json.loads(path.read_text())["cases"]
    found = sorted(case["metadata"].get("start_offsets", []) for case in cases)
    assert found == [[], [{"uid": 1, "start_offset": 48}]]
