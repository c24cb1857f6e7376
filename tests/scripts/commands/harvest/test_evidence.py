"""`hipclaim harvest`: which rows of lane reports prove a claim."""

import subprocess
import sys
import zipfile

import pytest

from hipclaim.claims.sidecar import Claim
from hipclaim.claims.verdict import Outcome
from support.claims import (
    add_claim,
    claimed,
    claims_of,
    entries_of,
    hipclaim,
    row,
    snapshot,
    write_report,
    zipped,
)
from support.graphs import abs_json, write_abs_sweep, write_single

CASES = {
    "a": ([2], "float"),
    "b": ([3], "half"),
    "applies": ([4], "float", {"enforcement_level": "applicability"}),
    "builds": ([5], "float", {"enforcement_level": "buildable"}),
    "rejected": ([6], "float", {"expected_rejection": True}),
}
VETOES = sorted(set(Outcome) - {"verified", "built", "accepted", "skipped", "not_run"})


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "my süite"
    write_abs_sweep(root, "quick/Abs/S", CASES)
    write_single(root, "quick/Abs/One", abs_json())
    return root


@pytest.fixture
def cases(suite):
    return entries_of(suite)


@pytest.fixture
def lane(tmp_path):
    """Writes one more report into the folder `reports`."""

    def write(*rows, **run):
        count = len(list(tmp_path.glob("reports/*")))
        return write_report(tmp_path / "reports" / f"{count}.jsonl", rows, **run)

    return write


def harvest(suite, *arguments):
    given = arguments or [suite.parent / "reports"]
    return hipclaim("harvest", "--suite", suite, "--write", *given)


def test_it_prints_and_only_write_applies(suite, cases, lane):
    report = lane(row(cases["a"]), row(cases["One"], case=None), commit="abc123")
    before = snapshot(suite)
    output = hipclaim("harvest", "--suite", suite, report).output
    assert snapshot(suite) == before
    for text in ("commit abc123", "+ quick_Abs_S.a\n", "+ quick_Abs.One\n", "Would add 2 claims"):
        assert text in output

    assert harvest(suite).exit_code == 0
    assert claims_of(suite) == {Claim("E", case, "gfx942", "linux") for case in ("a", "One")}
    assert hipclaim("verify", "--suite", suite).exit_code == 0
    after = snapshot(suite)
    assert {path.parts[0] for path in after.keys() - before.keys()} == {"sidecars"}
    assert "No new claims." in harvest(suite).output
    assert snapshot(suite) == after


@pytest.mark.parametrize("outcome", Outcome)
def test_only_a_pass_at_the_required_depth_is_claimed(suite, cases, lane, outcome):
    lane(*(row(entry, outcome, enforcement_level="applicability") for entry in cases.values()))
    wanted = {
        "verified": {"a", "b", "One", "builds", "applies"},
        "built": {"builds", "applies"},
        "accepted": {"applies"},
    }
    assert harvest(suite).exit_code == 0
    assert claimed(suite) == wanted.get(outcome, set())


@pytest.mark.parametrize("outcome", VETOES)
def test_one_failure_outweighs_any_passes(suite, cases, lane, outcome):
    lane(row(cases["a"]), row(cases["b"]))
    lane(row(cases["a"], outcome, reason="off by one"))
    lane(row(cases["a"]))
    assert f"quick_Abs_S.a: {outcome} in " in harvest(suite).output
    assert claimed(suite) == {"b"}


@pytest.mark.parametrize("outcome", ["skipped", "not_run"])
def test_a_case_that_one_lane_did_not_run_is_not_vetoed(suite, cases, lane, outcome):
    lane(row(cases["a"], outcome, digest=None))
    lane(row(cases["a"]))
    harvest(suite)
    assert claimed(suite) == {"a"}


def test_a_single_graph_is_vetoed_however_its_row_names_it(suite, cases, lane):
    lane(row(cases["One"], case=None))
    lane(row(cases["One"], "wrong"))
    harvest(suite)
    assert not claimed(suite)


@pytest.mark.parametrize("other", [{"engine": "F"}, {"arch": "gfx950"}, {"platform": "windows"}])
def test_evidence_never_crosses_engines_or_targets(suite, cases, lane, other):
    lane(row(cases["a"]), row(cases["b"], "wrong"))
    lane(row(cases["a"], "declined"), row(cases["b"]), **other)
    harvest(suite)
    own = Claim("E", "a", "gfx942", "linux")
    assert claims_of(suite) == {own, own._replace(case="b", **other)}


def test_a_failure_removes_no_claim_but_is_shown(suite, cases, lane):
    add_claim(cases["a"])
    lane(row(cases["a"], "declined"))
    assert "it did not hold" in harvest(suite).output
    assert claimed(suite) == {"a"}


def test_a_known_failure_is_never_claimed(suite, cases, lane):
    lane(row(cases["a"], known_failure="flaky"))
    lane(row(cases["a"]))
    assert "known failure" in harvest(suite).output
    assert not claimed(suite)


@pytest.mark.parametrize("header", [{"weakened": ("a forced solver",)}, {"kind": "offline"}])
def test_a_weakened_or_offline_lane_proves_nothing(suite, cases, lane, header):
    lane(row(cases["a"]), row(cases["builds"], "built"), **header)
    assert harvest(suite).exit_code == 2
    lane(row(cases["b"]))
    result = harvest(suite)
    assert (result.exit_code, claimed(suite)) == (0, {"b"})
    assert "Refused as evidence" in result.output


def test_a_lane_that_proves_nothing_still_vetoes_by_its_failures(suite, cases, lane):
    lane(row(cases["a"]), row(cases["b"]), row(cases["One"]))
    lane(row(cases["One"], "wrong"), weakened=("narrowed fills",))
    lane(row(cases["a"], "error"), kind="offline")
    lane(row(cases["b"], "declined"), weakened=("a disabled solver",))
    harvest(suite)
    assert claimed(suite) == {"b"}


def test_a_known_failure_of_the_suite_is_not_claimed_whatever_the_lane_read(suite, cases, lane):
    limits = {"a": "", "b": 'archs = ["gfx11"]', "One": 'solvers = ["Fast"]'}
    entries = (
        f'[[known_failures]]\nfilters = ["*.{case}"]\nreason = "flaky"\n{limit}\n'
        for case, limit in limits.items()
    )
    (suite / "config").mkdir()
    (suite / "config/E.toml").write_text("[meta]\nversion = 1\n" + "".join(entries))
    lane(*(row(cases[case], solver="Fast") for case in limits))
    assert "quick_Abs_S.a: known failure" in harvest(suite).output
    assert claimed(suite) == {"b"}


def test_a_pass_counts_only_for_the_case_as_it_is_now(suite, cases, lane):
    lane(row(cases["a"]), row(cases["b"], digest=None), row(cases["builds"]))
    write_abs_sweep(suite, "quick/Abs/S", CASES | {"a": ([7], "float")})
    output = harvest(suite).output
    assert "its digest differs" in output
    assert "gives no digest" in output
    assert claimed(suite) == {"builds"}


@pytest.mark.parametrize(("digest", "wanted"), [("1:old", {"a"}), (None, set()), ("9:x", set())])
def test_a_failure_vetoes_unless_it_is_of_another_form(suite, cases, lane, digest, wanted):
    lane(row(cases["a"]))
    lane(row(cases["a"], "crashed", digest=digest))
    harvest(suite)
    assert claimed(suite) == wanted


@pytest.mark.parametrize("run_id", ["first", ""])
def test_min_runs_counts_distinct_runs(suite, cases, lane, run_id):
    report = lane(row(cases["a"]), row(cases["a"]), row(cases["b"]), id=run_id)
    report.with_name("copy.jsonl").write_bytes(report.read_bytes().replace(b"\n", b"\r\n"))
    lane(row(cases["a"]), kind="offline")
    lane(row(cases["b"]))
    assert "passed in 1 run," in harvest(suite, report, report.parent, "--min-runs", 2).output
    assert claimed(suite) == {"b"}


def test_a_killed_lane_gives_what_it_has(suite, cases, lane):
    report = lane(row(cases["a"]), row(cases["b"]))
    report.write_text(report.read_text().rpartition('"digest"')[0])
    assert "1 result before the lane was cut short" in harvest(suite).output
    assert claimed(suite) == {"a"}


def test_claims_that_rest_on_an_override_are_marked(suite, cases, lane):
    lane(row(cases["a"], overrides=("tolerance_overrides[0]",), passed_by_override=True))
    assert "a  (rests on an override: tolerance_overrides[0])" in harvest(suite).output


def test_a_path_in_a_report_is_never_followed(suite, cases, lane, tmp_path):
    outside = write_single(tmp_path, "One", abs_json())
    names = ("../../bundles/One.json", str(outside), "quick/../quick/Abs/One.json")
    lane(*(row(cases["One"], bundle=name) for name in names))
    before = snapshot(tmp_path)
    result = harvest(suite)
    assert result.exit_code == 2
    assert "3 cases: not in this suite" in result.output
    assert snapshot(tmp_path) == before


def test_reports_are_found_in_folders_and_zips_under_any_name(suite, cases, lane, tmp_path):
    passes = lane(*(row(cases[name]) for name in ("a", "b", "One", "builds")))
    vetoes = [lane(row(cases[name], "wrong")).read_text() for name in ("a", "b", "builds")]
    folder = tmp_path / "artifacts"
    (folder / ".deep").mkdir(parents=True)
    (folder / "loop").symlink_to(folder)
    (folder / ".deep/report.txt").write_text(vetoes[0], encoding="utf-16")
    inner = zipped({"../../lane.jsonl": vetoes[1]})
    members = {"in.zip": inner, "x/lane.json": vetoes[2], "j.xml": "<a/>", "._l.jsonl": "\0"}
    (folder / "ci.zip").write_bytes(zipped(members))
    result = harvest(suite, passes, folder)
    assert "j.xml: passed over" in result.output
    assert claimed(suite) == {"One"}
    assert not list(tmp_path.rglob("lane.json*"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.jsonl", b"", "is empty"),
        ("x.log", b"some notes\n", "holds no lane report or test log"),
        ("x.jsonl", b'{"schema_version": 2, "run": {}}\n', "version 1 report"),
        ("x.zip", b"PK\x03\x04 cut", "cannot be read as a zip file"),
        ("x.zip", zipped({"notes.txt": "hello"}), "holds no lane report"),
        ("x.zip", zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": b""})})}), "the limit"),
        ("x.zip", zipped({"a.jsonl": "{}"}, zipfile.ZIP_BZIP2), "unzip it first"),
        ("absent.jsonl", None, "cannot be read"),
    ],
    ids=range(8),
)
def test_an_unusable_input_changes_nothing(suite, cases, lane, name, content, cause):
    bad = suite.parent / name
    if content is not None:
        bad.write_bytes(content)
    result = harvest(suite, lane(row(cases["a"])), bad)
    assert (result.exit_code, claimed(suite)) == (2, set())
    assert name in result.output
    assert cause in result.output


@pytest.mark.parametrize("run", [{"arch": "gfx942:xnack-"}, {"platform": "darwin"}, {"engine": ""}])
def test_a_target_that_no_sidecar_can_hold_is_refused(suite, cases, lane, run):
    lane(row(cases["a"]), **run)
    assert (harvest(suite).exit_code, claimed(suite)) == (2, set())


@pytest.mark.parametrize("text", ["<<<<<<< ours", '{"version": 3, "cases": []}'])
@pytest.mark.parametrize("name", ["support.json", "sweep.json", "graph.template.json"])
def test_a_bundle_that_cannot_be_read_costs_only_itself(suite, cases, lane, name, text):
    sidecar = add_claim(cases["a"])
    lane(row(cases["b"]), row(cases["One"]))
    next(suite.rglob(name)).write_text(text)
    before = sidecar.read_bytes()
    result = harvest(suite)
    assert (result.exit_code, "Abs/S/" in result.stderr, sidecar.read_bytes()) == (1, True, before)
    assert "gfx942" in cases["One"].bundle.sidecar.read_text()


def test_two_names_for_one_sidecar_lose_nothing(suite, lane):
    bundles = (suite / "bundles").rename(suite / "integration-test-bundles")
    (bundles / "standard").symlink_to("quick")
    for entry in entries_of(suite).values():
        if entry.id == "a":
            lane(row(entry, bundle="quick/Abs/S/sweep.json"))
        if entry.id == "b":
            lane(row(entry, bundle="standard/Abs/S/sweep.json"))
    harvest(suite)
    assert claimed(suite) == {"a", "b"}


@pytest.mark.slow
def test_harvests_at_once_lose_nothing(tmp_path, lane):
    suite = tmp_path / "suite"
    for number in range(40):
        write_single(suite, f"quick/Abs/N{number}", abs_json())
    rows = [row(entry) for entry in entries_of(suite).values()]
    command = [sys.executable, "-m", "hipclaim_scripts", "harvest", "--suite", suite, "--write"]
    reports = [lane(*rows, engine=f"E{number}") for number in range(5)]
    running = [subprocess.Popen([*command, path], stdout=subprocess.DEVNULL) for path in reports]
    assert [process.wait() for process in running] == [0] * 5
    assert len(claims_of(suite)) == 5 * 40


def test_in_upstreams_layout_claims_go_beside_their_bundles(upstream, lane):
    before, entries = claims_of(upstream), entries_of(upstream).values()
    lane(*map(row, entries))
    harvest(upstream)
    proved = [e for e in entries if "golden" not in (e.document or {})]  # The data is not there.
    assert len(proved) == len(entries) - 5
    assert claims_of(upstream) == before | {Claim("E", e.id, "gfx942", "linux") for e in proved}
    assert not (upstream / "sidecars").exists()
    assert hipclaim("verify", "--suite", upstream).exit_code == 0
