import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from hipclaim.claims.report import Report, ReportHeader
from hipclaim_runner.lane.output.paths import default_report_path
from support.graphs import abs_json, write_abs_sweep, write_single
from support.lanes import (
    EXAMPLE,
    HIPCLAIM,
    ON_MOODY,
    SWEEP,
    dims_for,
    hipclaim,
    moody_suite,
    printed_arguments,
    rows_of,
)

pytestmark = pytest.mark.slow


def test_the_example_engine(tmp_path):
    flags = ("--suite", EXAMPLE, "--engine", EXAMPLE / "engine.py", "--report", "lane.jsonl")
    done = hipclaim(tmp_path, "run", *flags)
    assert done.returncode == 0, done.stdout
    outcomes = {case: row.outcome for case, row in rows_of(tmp_path).items()}
    assert outcomes == {"one_element": "verified", "with_tail": "verified", "half": "declined"}
    assert "1  only packed fp32 tensors of one layout" in done.stdout
    kind = Report.read(tmp_path / "lane.jsonl").run.kind
    assert f"Device: {kind}" in done.stdout
    assert kind == "amd" or "  not amd: " in done.stdout


def test_the_starter_suite_runs_from_anywhere(tmp_path):
    assert "--starter" in hipclaim(tmp_path, "run").stdout
    done = hipclaim(tmp_path, "run", "--starter", "--filter", "no such name")
    name = re.search(r"names look like (\S+)", done.stdout)[1]
    done = hipclaim(tmp_path, "run", "--starter", "--filter", name, "--allow-empty")
    assert done.returncode == 0, done.stdout
    assert "Running 1 case on HIP_ENGINE" in done.stdout
    assert "hipclaim harvest" not in done.stdout
    assert not list(tmp_path.iterdir())


def test_a_failure_comes_with_a_command_that_repeats_it(tmp_path):
    suite = moody_suite(tmp_path / "it's a suite", "fine", "doubled")
    flags = ("--suite", suite, "--engine", suite / "moody/engine.py", "--arch", "host-wave32")
    (tmp_path / "my config.toml").write_text("[meta]\nversion = 1")
    flags += ("--seed", 0, "--fills", "extreme,integers", "--reference", "cpu")
    flags += ("--config", "my config.toml", "--save-failures", "saved/here")
    first = hipclaim(tmp_path, "run", *flags, "--report", "lane.jsonl")
    lines = rows_of(tmp_path)["doubled"].reason.splitlines()
    assert all(line in first.stdout for line in lines)
    [path] = (tmp_path / "saved" / "here").iterdir()
    lines.remove(f"saved to {path}")
    with np.load(path) as saved:
        assert np.array_equal(saved["wanted_1"], abs(saved["input_0"]))
        assert np.array_equal(saved["got_1"], 2 * saved["wanted_1"])
    assert "hipclaim shrink quick_Pointwise_Abs.doubled " in first.stdout
    again = hipclaim(tmp_path, *printed_arguments(first.stdout, "run"), "--report", "lane.jsonl")
    assert (first.returncode, again.returncode) == (1, 1)
    report = Report.read(tmp_path / "lane.jsonl")
    assert (report.run.arch, report.run.config) == ("host-wave32", "my config.toml")
    assert [row.reason.splitlines() for row in report.rows] == [lines]


def test_the_header_says_what_ran(tmp_path):
    moody_suite(tmp_path, "fine")
    engine = tmp_path / "moody" / "engine.py"
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    hipclaim(tmp_path, *ON_MOODY)
    clean = Report.read(tmp_path / "lane.jsonl").run
    engine.write_text(engine.read_text() + "\nEngine.arch = lambda self, target: 'cpu'\n")
    hipclaim(tmp_path, *ON_MOODY, "--seed", 5, "--reference", "cpu")
    report = Report.read(tmp_path / "lane.jsonl")
    run = report.run
    assert (clean.commit, run.commit) == (commit, f"{commit}-dirty")
    assert (clean.arch, run.arch, run.engine, run.seed) == ("host-wave64", "cpu", "MOODY", 5)
    assert (run.versions["moody"], run.weakened) == ("7", ())
    assert run.id != clean.id
    assert json.loads(report.path.read_text().splitlines()[0])["run"]["reference"] == "cpu"
    assert report.rows[0].references == ("cpu",)


def test_a_lane_that_proves_nothing_exits_2(tmp_path):
    moody_suite(tmp_path, "declines")
    for flags, cause in ((), "no case was verified"), (("--filter", "x"), "no case is selected"):
        done = hipclaim(tmp_path, *ON_MOODY, *flags)
        assert (done.returncode, cause in done.stdout) == (2, True), done.stdout
        assert hipclaim(tmp_path, *ON_MOODY, *flags, "--allow-empty").returncode == 0


def test_claims_are_required_and_accounted_for(tmp_path):
    moody_suite(tmp_path, "fine", claimed=["fine", "vast"])
    fine = (dims_for("fine"), "float")
    write_abs_sweep(tmp_path, SWEEP, {"fine": fine, "vast": (*fine, {"minimum_vram_mb": 1e12})})
    done = hipclaim(tmp_path, *ON_MOODY, "--require-claims")
    assert done.returncode == 1
    assert "2 apply, 1 confirmed, 0 failed, 1 not enforced" in done.stdout
    assert "not enforced: quick_Pointwise_Abs.vast (skipped)" in done.stdout
    done = hipclaim(tmp_path, *ON_MOODY, "--require-claims", "--arch", "host-wave32")
    assert done.returncode == 2
    assert "there are claims of MOODY on host-wave64 linux" in done.stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_what_does_not_load_is_invalid_and_the_rest_runs(tmp_path, workers):
    moody_suite(tmp_path, "fine")
    fine = abs_json(dims_for("fine"))
    for name in ("Twin-a", "Twin_a", "Claimed"):
        write_single(tmp_path, f"quick/Op/{name}", fine)
    write_single(tmp_path, "quick/Op/Empty", {})
    write_abs_sweep(tmp_path, "quick/Op/Torn", {}).write_text("{")
    (tmp_path / "sidecars/quick/Op").mkdir(parents=True)
    (tmp_path / "sidecars/quick/Op/Claimed.support.json").write_text("<<<<<<< HEAD")
    done = hipclaim(tmp_path, *ON_MOODY, "-n", workers, "--require-claims")
    rows = Report.read(tmp_path / "lane.jsonl").rows
    assert sorted(row.outcome for row in rows) == ["invalid"] * 5 + ["verified"]
    assert done.returncode == 1
    assert "Claimed.support.json: is not JSON" in done.stdout


def test_hundreds_of_failures_make_a_short_summary(tmp_path):
    moody_suite(tmp_path, "segfaults")
    write_abs_sweep(tmp_path, "quick/A/Many", {f"c{n}": ((0,), "float") for n in range(300)})
    done = hipclaim(tmp_path, *ON_MOODY, "-n", 1)
    assert len(done.stdout.splitlines()) < 120
    assert "FAILED quick_Pointwise_Abs.segfaults" in done.stdout
    assert "FAILED: 301 of 301 cases" in done.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--engine", "HIP_ENGIN"), "did you mean 'HIP_ENGINE'"),
        (("--arch", "sm_90"), "the host device does not open"),
        (("--timeout", "nan"), "not a positive number"),
        (("--fills", "own,integer"), "did you mean 'integers'"),
        (("--config", "absent.toml"), "absent.toml: cannot be read"),
        (("--config", "moody/engine.py"), "engine.py: is not TOML"),
        (("--save-failures", "moody/engine.py"), "is not a folder"),
        (("-n", "-1"), "neither a count nor auto"),
        (("--starter", "--suite", "."), "give one of them"),
        (("--report", "moody"), "is a folder"),
        (("--report", "moody/engine.py"), "is no lane report"),
        (("--report", "bundles/quick/lane.json"), "does not belong in bundles/"),
    ],
)
def test_a_lane_that_cannot_start_says_why_and_writes_nothing(tmp_path, flags, cause):
    moody_suite(tmp_path, "fine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    done = hipclaim(tmp_path, *ON_MOODY, *flags)
    assert (done.returncode, cause in done.stdout) == (2, True), done.stdout
    assert "Traceback" not in done.stdout
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_old_reports_make_way(tmp_path, monkeypatch):
    monkeypatch.setenv("HIPCLAIM_CACHE", str(tmp_path))
    folder = tmp_path / "reports"
    folder.mkdir()
    mine = {"mine.jsonl", "lane-1-good.jsonl", "lane-20000101-000000-abcdef.kept.jsonl"}
    for name in (*mine, *(f"lane-20000101-{number:06}-abcdef.jsonl" for number in range(60))):
        (folder / name).touch()
    default_report_path(ReportHeader("E", "a", "linux", id="abcdef01")).touch()
    kept = {path.name for path in folder.iterdir()}
    assert len(kept) == 53
    assert {*mine, "lane-20000101-000059-abcdef.jsonl"} <= kept


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_and_an_engines_text_stays_text(tmp_path, no_color):
    moody_suite(tmp_path, "fine", "declines")
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    lane = subprocess.Popen([*HIPCLAIM, *ON_MOODY], cwd=tmp_path, stdout=theirs, env=variables)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while data := os.read(ours, 4096):
            screen += data
    os.close(ours)
    assert lane.wait() == 0
    assert b"2/2" in screen
    assert rb"not [red]today[/red] \x1b[2J\udcff" in screen
    assert bool(re.search(rb"\x1b\[[\d;]*3\dm", screen)) != bool(no_color)


def test_a_lane_judged_by_golden_data_alone_is_weakened(tmp_path):
    path = write_single(tmp_path, "quick/Abs/One", abs_json((3,)))
    for uid, values in enumerate(([-1, 2, -3], [1, 2, 3])):
        np.float32(values).tofile(path.with_name(f"One.tensor{uid}.bin"))
    engine = EXAMPLE / "engine.py"
    hipclaim(tmp_path, "run", "--engine", engine, "--reference", "golden", "--report", "r.jsonl")
    report = Report.read(tmp_path / "r.jsonl")
    assert (report.rows[0].outcome, len(report.run.weakened)) == ("verified", 1)


def test_a_lane_in_an_accented_suite_through_a_link_with_no_locale(tmp_path):
    moody_suite(tmp_path / "süite é", "fine1", "fine2", claimed=["fine1"])
    (link := tmp_path / "lïnk to it").symlink_to("süite é")
    flags = ("--suite", link, "--engine", link / "moody/engine.py", "--device", "host", "-n", 2)
    flags += ("--require-claims", "--report", "lane.jsonl")
    done = hipclaim(tmp_path, "run", *flags, LC_ALL="C", PYTHONUTF8="0")
    assert done.returncode == 0, done.stdout
    verdicts = {case: row.verdict for case, row in rows_of(tmp_path).items()}
    assert verdicts == {"fine1": "CLAIM_CONFIRMED", "fine2": "UNCLAIMED_SUPPORT"}
