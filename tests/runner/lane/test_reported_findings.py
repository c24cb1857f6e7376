"""Whatever an engine gives or says, its findings reach the report as plain JSON of bounded size."""

import json
import math

import pytest

from hipclaim.claims.report import Report
from hipclaim.util.limits import MAX_FINDING_CHARACTERS, MAX_REASON_CHARACTERS, MAX_ROW_FINDINGS
from support.graphs import abs_json, write_single
from support.lanes import hipclaim

pytestmark = pytest.mark.slow

ENGINE = """
import numpy as np
from hipclaim import Declined, Plan

class Engine:
    name = "UNRULY"

    def check(self, graph, target):
        if graph.name == "declines":
            raise Declined(f"not this one\\nof {graph.inputs[0].size} elements")

    def solvers(self, graph, target):
        return [f"s{number}" for number in range(30 if graph.name == "rants" else 1)]

    def build(self, graph, device, solver="s0"):
        if graph.name == "rants":
            raise ValueError("\\udcff\\0" * 10**6)
        values = np.full(graph.outputs[0].size, float(graph.name), np.float32)
        return Plan(lambda buffers, _: device.write(buffers[1].address, values), solver=solver)
"""
NAMES = ("nan", "inf", "-inf", "rants", "declines", "declines")


@pytest.fixture(scope="module")
def lane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    (folder / "engine.py").write_text(ENGINE)
    for position, name in enumerate(NAMES):
        write_single(
            folder, f"quick/Abs/Case{position}", abs_json((position + 1,)) | {"name": name}
        )
    flags = ("--engine", "engine.py", "--device", "host", "--solver", "all", "--report", "lane")
    done = hipclaim(folder, "run", *flags)
    assert done.returncode == 1, done.stdout
    return folder / "lane", done.stdout


def rows_of(lane):
    return sorted(Report.read(lane[0]).rows, key=lambda row: row.test)


def test_nan_and_the_infinities_are_valid_json(lane):
    for line in lane[0].read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)
    got = [row.findings[0].got for row in rows_of(lane)[:3]]
    assert got == ["NaN", "Infinity", "-Infinity"]
    assert math.isnan(float(got[0])) and (float(got[1]), float(got[2])) == (math.inf, -math.inf)


def test_a_row_is_cut_to_its_limits(lane):
    row, dots = rows_of(lane)[3], len(" ...")
    assert (len(row.solvers), len(row.findings)) == (30, MAX_ROW_FINDINGS)
    assert {len(finding.text) for finding in row.findings} == {MAX_FINDING_CHARACTERS + dots}
    assert len(row.reason) == MAX_REASON_CHARACTERS + dots


def test_the_summary_counts_cases_by_their_cause_and_not_its_detail(lane):
    details = [row.findings[0].detail for row in rows_of(lane)[4:]]
    assert details == ["of 5 elements", "of 6 elements"]
    assert "2  not this one (" in lane[1]
