import pytest

from hipclaim.claims.sidecar import Claim
from hipclaim.claims.verdict import Verdict
from support.claims import add_claim, claims_of, entries_of, hipclaim, row, snapshot, write_report
from support.graphs import abs_json, write_abs_sweep, write_single
from support.logs import SWEEP, output, write_log

CASES = {"a": ([2], "float"), "b": ([3], "half")}
ALL = {
    Claim(engine, case, arch, platform)
    for engine in ("E", "MY_ENGINE")
    for case in ("a", "b", "One")
    for arch, platform in (("gfx942", "linux"), ("gfx1100", "linux"), ("gfx1100", "windows"))
}


@pytest.fixture
def suite(tmp_path):
    write_abs_sweep(tmp_path, "quick/Abs/S", CASES)
    write_single(tmp_path, "quick/Abs/One", abs_json())
    entries = entries_of(tmp_path)
    for engine, case, arch, platform in ALL:
        add_claim(entries[case], engine, arch, platform)
    return tmp_path


def retract(suite, *flags):
    return hipclaim("retract", "--suite", suite, "--write", *flags)


def gone(suite):
    return ALL - claims_of(suite)


def broken(entry, **fields):
    return row(entry, "declined", claimed=True, verdict=Verdict.CLAIM_BROKEN, **fields)


def test_it_needs_a_selector_and_only_write_applies(suite):
    before = snapshot(suite)
    assert retract(suite).exit_code == 2
    printed = hipclaim("retract", "--suite", suite, "--engine", "E").output
    assert "  - quick_Abs_S.a\n" in printed
    assert "Would remove 9 claims from 2 sidecars" in printed
    assert snapshot(suite) == before


@pytest.mark.parametrize(
    ("flags", "goes"),
    [
        ("--engine E", lambda c: c.engine == "E"),
        ("--arch gfx942 --engine E", lambda c: (c.arch, c.engine) == ("gfx942", "E")),
        ("--platform windows", lambda c: c.platform == "windows"),
        ("--filter *.a --filter quick_Abs.One", lambda c: c.case != "b"),
        ("--filter *", lambda c: True),
        ("--arch gfx950", lambda c: False),
        ("--stale", lambda c: False),
    ],
)
def test_selectors_narrow_each_other_and_sidecars_stay(suite, flags, goes):
    files = snapshot(suite).keys()
    assert retract(suite, *flags.split()).exit_code == 0
    assert gone(suite) == set(filter(goes, ALL))
    assert snapshot(suite).keys() == files
    assert hipclaim("verify", "--suite", suite).exit_code == 0
    again = retract(suite, *flags.split())
    assert (again.exit_code, again.output.splitlines()[-1]) == (0, "No claims to retract.")


@pytest.mark.parametrize(
    ("flag", "slip", "meant", "status"),
    [
        ("--engine", "my_engin", "'MY_ENGINE'", 2),
        ("--arch", "gfx924", "'gfx942'", 2),
        ("--arch", "gfx942:sramecc+:xnack-", "'gfx942'", 2),
        ("--arch", "942", "'gfx942'", 2),
        ("--arch", "MI300X", "'gfx942'", 2),
        ("--arch", "sm90", "'sm_90'", 0),
        ("--arch", "cpu", "there are gfx1100, gfx942", 0),
        ("--engine", "TORCH", "there are E, MY_ENGINE", 0),
        ("--filter", "Abs_S", "'*Abs_S*'", 0),
    ],
)
def test_a_slip_gets_its_likely_meaning(suite, flag, slip, meant, status):
    result = retract(suite, flag, slip)
    assert (result.exit_code, gone(suite)) == (status, set())
    assert meant in result.output


@pytest.mark.parametrize("kind", ["amd", "offline"])
def test_from_a_report_only_its_lanes_broken_claims_go(suite, kind):
    cases = entries_of(suite)
    failed = row(cases["b"], "wrong", claimed=True, verdict=Verdict.CLAIM_FAILED_IN_USE)
    rows = [broken(cases["a"]), broken(cases["One"], case=None), failed]
    report = write_report(suite / "lane.jsonl", rows, kind=kind)
    retract(suite, "--from", report, "--filter", "*.b")
    assert not gone(suite)
    assert "it failed, and was not declined" in retract(suite, "--from", report).output
    assert gone(suite) == {Claim("E", case, "gfx942", "linux") for case in ("a", "One")}


def test_a_weakened_lane_retracts_nothing(suite):
    rows = [broken(entries_of(suite)["a"])]
    weakened = write_report(suite / "weak.jsonl", rows, weakened=("a forced solver",))
    assert retract(suite, "--from", weakened).exit_code == 2
    assert (
        retract(suite, "--from", weakened, "--from", write_report(suite / "x", [])).exit_code == 0
    )
    assert not gone(suite)


def test_evidence_for_a_changed_case_is_refused(suite):
    cases = entries_of(suite)
    report = write_report(suite / "r.jsonl", [broken(cases["a"]), broken(cases["b"], digest=None)])
    write_abs_sweep(suite, "quick/Abs/S", CASES | {"a": ([9], "float")})
    assert "its digest differs" in retract(suite, "--from", report).output
    assert not gone(suite)


def test_from_a_log(suite):
    lines = output({}, claim_failures=[{"bundle": SWEEP, "case": "b", "verdict": "CLAIM_BROKEN"}])
    assert "no digest" in retract(suite, "--from", write_log(suite / "ci.log", lines)).output
    assert gone(suite) == {Claim("E", "b", "gfx942", "linux")}


def test_stale_does_what_verify_advises(suite):
    write_abs_sweep(suite, "quick/Abs/S", {"a": CASES["a"]})
    (suite / "bundles/quick/Abs/One.json").unlink()
    orphan = suite / "sidecars/quick/Abs/One.support.json"
    advice = hipclaim("verify", "--suite", suite).output
    assert advice.count("`hipclaim retract --stale --write`") == 3
    retract(suite, "--stale", "--engine", "E")
    assert gone(suite) == {c for c in ALL if c.case != "a" and c.engine == "E"}
    retract(suite, "--stale")
    assert gone(suite) == {c for c in ALL if c.case != "a"}
    assert not orphan.exists()
    assert hipclaim("verify", "--suite", suite).exit_code == 0


@pytest.mark.parametrize("file", ["bundles/quick/Abs/S/sweep.json", "sidecars/quick/support.json"])
def test_a_file_that_does_not_load_makes_nothing_stale(suite, file):
    (suite / "bundles/quick/Abs/One.json").unlink()
    (suite / file).write_text("{")
    before = snapshot(suite)
    assert retract(suite, "--stale").exit_code == 2
    assert snapshot(suite) == before


def test_in_upstreams_layout(upstream):
    before = claims_of(upstream)
    retract(upstream, "--arch", "gfx942")
    assert claims_of(upstream) == {claim for claim in before if claim.arch != "gfx942"} != before
    assert hipclaim("verify", "--suite", upstream).exit_code == 0
