"""`harvest` pays little for rows that repeat, and for cases that no report names."""

import random
import tracemalloc

import pytest

from hipclaim.claims.report import Report
from hipclaim.suite.bundle import Entry
from hipclaim.suite.suite import Suite
from hipclaim_scripts.claims.reports.listing import Refusal, Refusals
from hipclaim_scripts.commands.harvest.rows_by_case import GatheredRows
from support.claims import entries_of, hipclaim, row, write_report


@pytest.fixture
def entries(tmp_path, monkeypatch):
    (tmp_path / "bundles").mkdir()
    monkeypatch.chdir(tmp_path)
    hipclaim("add", "--op", "abs", "x=" + ",".join(map(str, range(1, 201))))
    hipclaim("add", "--op", "matmul", "a=2x3", "b=3x4")
    return list(entries_of(tmp_path).values())


def test_only_the_cases_of_the_reports_are_loaded(entries, tmp_path, monkeypatch):
    write_report(tmp_path / "lane.jsonl", [row(entries[7])])
    loaded, load = [], Entry.load
    monkeypatch.setattr(Entry, "load", lambda entry: loaded.append(entry) or load(entry))
    assert "Would add 1 claim" in hipclaim("harvest", "lane.jsonl").output
    assert loaded == [entries[7]]


def test_another_lane_takes_few_bytes_for_each_row(entries, tmp_path):
    rows, path = GatheredRows(Suite.find(tmp_path)), tmp_path / "lane.jsonl"
    write_report(path, [row(entry, seconds=at / 7) for at, entry in enumerate(entries)])
    rows.add(Report.read(path))
    tracemalloc.start()
    for _ in range(20):
        rows.add(Report.read(path))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 64 * 20 * len(entries)


def test_many_refusals_are_all_counted_and_the_first_by_name_are_shown():
    refusals = Refusals()
    for number in random.Random(0).sample(range(1000), 1000):
        refusals.add(f"t{number:03}", Refusal("declined"))
    first = [f"      t00{number}" for number in range(10)]
    assert list(refusals.lines("No")) == [
        "  No for 1,000 cases: declined",
        *first,
        "      and 990 more",
    ]
