import os
import resource
from pathlib import Path

import pytest

from hipclaim.claims.report import End, Report, ReportHeader, ReportWriter, Row
from hipclaim.claims.verdict import Outcome, Verdict
from hipclaim.util.errors import FileError
from hipclaim.util.limits import MAX_REPORT_LINE_CHARACTERS

RUN = ReportHeader("E", "sm_90", "linux", weakened=("a forced solver",))
ROW = Row(
    test="quick_X.a",
    bundle="quick/X/sweep.json",
    case="a",
    digest="1:0",
    outcome=Outcome.WRONG,
    claimed=True,
    verdict=Verdict.CLAIM_FAILED_IN_USE,
    reason="two\nlines\u2028é",
    bound_used=41.5,
)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new/lane.jsonl"
    writer = ReportWriter(path, RUN)
    writer.add(ROW)
    assert Report.read(path) == Report(path, RUN, (ROW,), None)
    writer.add(ROW)
    writer.end(2)
    return path


def test_a_report_reads_back(path):
    assert Report.read(path) == Report(path, RUN, (ROW, ROW), End(2))


def test_a_lane_killed_at_any_point_leaves_its_whole_rows(path):
    text = path.read_text(encoding="utf-8")
    _, *row_ends, _ = (at for at, character in enumerate(text) if character == "\n")
    for cut in range(text.index("\n"), len(text) - 1):
        report = Report.parse(text[:cut], path)
        assert (len(report.rows), report.end) == (sum(end <= cut for end in row_ends), None)


def test_keys_that_a_later_version_adds_are_ignored(path):
    text = path.read_text(encoding="utf-8").replace('"claimed"', '"new":[1],"claimed"')
    assert Report.parse(text, path).rows == (ROW, ROW)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"schema_version":1', '"schema_version":2', "line 1 is not the header"),
        ('"wrong"', '"fine"', "line 2 is not a row"),
        ('"digest"', '"dige', "not JSON: .*line 2, column"),
        ("41.5", "NaN", "not JSON: .*line 2"),
        ('"weakened"', '"weakend"', "line 1 .*did you mean 'weakened'"),
        ('"bound_used"', '"bound_usd"', "line 2 .*did you mean 'bound_used'"),
        ('{"end"', '=======\n{"end"', "not JSON: .*line 4"),
    ],
)
def test_damage_is_named_by_line(path, old, new, message):
    with pytest.raises(FileError, match=message):
        Report.parse(path.read_text(encoding="utf-8").replace(old, new), path)


def test_two_reports_in_one_file_are_refused(path):
    with pytest.raises(FileError, match="line 5 follows the end"):
        Report.parse(path.read_text(encoding="utf-8") * 2, path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_as_windows_saves_it(path, encoding):
    clean = Report.read(path)
    path.write_text(path.read_text(encoding="utf-8"), encoding, newline="\r\n")
    assert Report.read(path) == clean


def test_a_line_has_a_limit(path):
    text = path.read_text(encoding="utf-8").replace("two", "o" * MAX_REPORT_LINE_CHARACTERS, 1)
    with pytest.raises(FileError, match="line 2 is longer than the limit"):
        Report.parse(text, path)


def test_a_full_disk_is_named(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(FileError, match="cannot be written"):
            ReportWriter(path, RUN)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_report_is_written_where_only_the_file_is_open_to_the_user(path, monkeypatch):
    monkeypatch.chdir(path.parent)  # So that the folders above need not be open.
    path.chmod(0o666)
    path.parent.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # Nothing is closed to root.
    try:
        ReportWriter(Path(path.name), RUN).end(0)
    finally:
        os.seteuid(user)
        path.parent.chmod(0o755)
    assert Report.read(path) == Report(path, RUN, (), End(0))
