"""Each failure that the README and the guide show is what a lane prints for that mistake."""

import re
from pathlib import Path

import numpy as np

from graphs import abs_json, write_single
from hipclaim.finding_kinds import FindingKind
from hipclaim.report import Report
from lanes import hipclaim

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "docs/guide/failures.md").read_text()
PAGES = GUIDE + (ROOT / "README.md").read_text()
ENGINE = Path(__file__).parent / "failure_examples" / "engine.py"
SHOWN = re.findall(r"^FAILED quick_Demo\.(\w+): (\w+).*\n((?:  .*\n)+)", PAGES, re.MULTILINE)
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


def test_each_message_is_real(tmp_path):
    assert len(SHOWN) == PAGES.count("FAILED")
    names = [name for name, _, _ in SHOWN if name != "hangs"]
    rows = run_lane(tmp_path / "most", names)
    rows |= run_lane(tmp_path / "hangs", ["hangs"], "--timeout", 2)
    for name, outcome, shown in SHOWN:
        row = rows[name]
        assert row.outcome == outcome, f"{name}: {row.reason}"
        lines = (line.strip() for line in row.reason.splitlines())
        for wanted in shown.splitlines():
            pattern = ".*".join(map(re.escape, wanted.strip().split("...")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{wanted}\n\n{row.reason}"


def test_every_kind_of_finding_is_explained():
    assert [kind for kind in FindingKind if f"`{kind}`" not in GUIDE] == []
