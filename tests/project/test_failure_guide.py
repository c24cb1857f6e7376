"""Each failure that the README and the guide show is what a lane prints for that mistake."""

import re

import numpy as np
import pytest
import yaml

from hipclaim.claims.findings import FindingKind
from hipclaim.claims.report import Report
from support.graphs import abs_json, write_single
from support.lanes import hipclaim
from support.paths import PROJECT, TEST_ENGINES

pytestmark = pytest.mark.slow

GUIDE = (PROJECT / "docs/guide/failures.md").read_text()
PAGES = GUIDE + (PROJECT / "README.md").read_text()
ENGINE = TEST_ENGINES / "failure_examples" / "engine.py"
SHOWN = re.findall(r"^FAILED quick_Demo\.(\w+): (\w+).*\n((?:  .*\n)+)", PAGES, re.MULTILINE)
LISTED = dict(re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", GUIDE, re.MULTILINE))
DIMS = (4, 250)
METADATA = {
    "bad_shapes": {"expected_rejection": True},
    "no_reference": {"no_cpu_reference": True, "no_gpu_reference": True},
    "bad_file": {"sede": 7},
}


def write_case(suite, name):
    graph = abs_json(DIMS) | {"name": name}
    if name in ("fast_exp", "jitters"):
        graph["nodes"][0]["inputs"]["operation"] = "exp"
    if name == "bad_shapes":
        graph["tensors"][1]["dims"] = [3, 250]
    path = write_single(suite, f"quick/Demo/{name}", graph, METADATA.get(name))
    if name == "bad_golden":
        for uid in (0, 1):
            np.full(DIMS, -1, np.float32).tofile(path.with_suffix(f".tensor{uid}.bin"))


def run_lane(suite, names, *flags):
    for name in names:
        write_case(suite, name)
    hipclaim(suite, "run", "--engine", ENGINE, "--device", "host", "--report", "lane.jsonl", *flags)
    return {row.test.partition(".")[2]: row for row in Report.read(suite / "lane.jsonl").rows}


def shows(reason, wanted):
    """Whether the reason has these lines in this order, where `...` stands for any text."""
    lines = (line.strip() for line in reason.splitlines())
    patterns = (".*".join(map(re.escape, w.strip().split("..."))) for w in wanted.splitlines())
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def test_each_kind_of_finding_has_a_real_message(tmp_path):
    assert len(SHOWN) == PAGES.count("FAILED")
    rows = run_lane(tmp_path / "most", [name for name, _, _ in SHOWN if name != "hangs"])
    rows |= run_lane(tmp_path / "hangs", ["hangs"], "--timeout", 2)
    for name, outcome, shown in SHOWN:
        assert rows[name].outcome == outcome, rows[name].reason
        assert shows(rows[name].reason, shown), f"{shown}\n{rows[name].reason}"
    kinds = {finding.kind for row in rows.values() for finding in row.findings}
    # Only a GPU gives the one that is left.
    assert set(FindingKind) - kinds - LISTED.keys() == {FindingKind.DEVICE_FAULT}


def test_the_rarer_messages_were_recorded_from_runs():
    recorded = yaml.safe_load((PROJECT / "tests/core/claims/finding_examples.yaml").read_text())
    for kind, shown in LISTED.items():
        of_kind = (each for each in recorded if kind in (f["kind"] for f in each["findings"]))
        assert any(shows(each["reason"], shown) for each in of_kind), kind


def test_every_kind_of_finding_is_explained():
    assert [kind for kind in FindingKind if f"`{kind}`" not in GUIDE] == []
