"""JUnit XML and GitHub's output, with an engine whose text looks like markup and commands."""

import re
from xml.etree import ElementTree

import pytest

from hipclaim.util.printing import harmless
from hipclaim_runner.lane.totals import Totals
from support.claims import entries_of, row
from support.lanes import ON_MOODY, SWEEP, add_to_engine, hipclaim, moody_suite

REASON = (
    "100% <b>&|[x](y)\x00\x1b\ufffe ##[error]a\n::error::b\r::stop-commands::c\n\u2003::notice::d"
)


def commands_in(output):
    return [line for line in output.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def give_engine(folder, method, error):
    add_to_engine(folder, f"def refuse(*_): raise {error}({REASON!a})\nEngine.{method} = refuse")


@pytest.mark.slow
def test_a_broken_claim_on_github(tmp_path):
    suite = moody_suite(tmp_path / "a, b:c", "fine1", "fine2", claimed=["fine2"])
    give_engine(suite, "check", "Declined")
    sidecar = suite / "sidecars" / SWEEP / "support.json"
    assert hipclaim(suite, "verify", "--fix").returncode == 0
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    github = {"GITHUB_WORKSPACE": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
    done = hipclaim(suite, *ON_MOODY, "--junit", "out/j.xml", GITHUB_ACTIONS="true", **github)
    assert done.returncode == 1

    [annotation] = commands_in(done.stdout)
    parts = re.fullmatch(r"::error file=(.*),line=(\d+),title=[^,:]*::(.*)", annotation)
    assert parts[1] == f"a%2C b%3Ac/sidecars/{SWEEP}/support.json"
    assert sidecar.read_text().splitlines()[int(parts[2]) - 1].strip() == '"fine2"'
    assert parts[3].startswith("quick_Pointwise_Abs.fine2: declined: 100%25 <b>")

    page = summary.read_text()
    assert page.startswith("earlier\n### FAILED: MOODY")
    assert r"| CLAIM\_BROKEN | 100\% \<b\>\&\|\[x\]\(y\)\\x00" in page

    tests = ElementTree.parse(suite / "out/j.xml").find("testsuite")
    assert [tests.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("2101")
    failure = tests.find("testcase[@name='fine2']/failure")
    assert failure.text.startswith(r"100% <b>&|[x](y)\x00\x1b\ufffe")


@pytest.mark.slow
def test_an_engine_that_does_not_open_starts_no_command(tmp_path):
    give_engine(moody_suite(tmp_path, "fine"), "open", "RuntimeError")
    done = hipclaim(tmp_path, *ON_MOODY, GITHUB_ACTIONS="true")
    assert (done.returncode, commands_in(done.stdout)) == (2, [])
    assert "stop-commands" in done.stdout


@pytest.mark.slow
def test_junit_is_red_when_the_lane_is_and_replaces_only_junit(tmp_path):
    moody_suite(tmp_path, "declines")
    assert hipclaim(tmp_path, *ON_MOODY, "--junit", "j.xml").returncode == 2
    error = ElementTree.parse(tmp_path / "j.xml").find(".//error")
    assert "no case was verified" in error.get("message")
    assert "is no JUnit file" in hipclaim(tmp_path, *ON_MOODY, "--junit", "moody/engine.py").stdout


@pytest.mark.parametrize("text", ["std::vector<int> a::b", "x: :y\n\tz", "# [é]"])
def test_ordinary_text_is_left_as_it_is(text):
    assert harmless(text) == text


def test_elements_that_were_not_judged_are_added_up(tmp_path):
    [entry] = entries_of(moody_suite(tmp_path, "fine")).values()
    totals = Totals()
    totals.add(row(entry))
    assert totals.describe_not_judged() is None
    for count in (3, 4):
        totals.add(row(entry, not_judged=count))
    assert totals.describe_not_judged() == "7 output elements in 2 cases"
