"""`hipclaim harvest` on upstream's CI logs."""

import random
import zipfile
from pathlib import Path

import pytest

from hipclaim.claims.sidecar import Claim
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.reports.logs import Log
from hipclaim_scripts.commands.harvest.new_claims import weigh
from hipclaim_scripts.commands.harvest.rows_by_case import GatheredRows
from support.claims import claimed, claims_of, entries_of, hipclaim, row, snapshot, write_report
from support.graphs import abs_json, write_abs_sweep, write_single
from support.logs import SINGLE, SWEEP, output, support, write_log

IDS = ("a", "b", "c", "é-1")
NAMES = ("a", "b", "c", "___1")
PASS_A = output({"a": "OK"}, [support("a")])
GITLAB = "2026-03-02T09:15:04.123456Z 01O "
STAMPS = (
    "",
    "2026-03-02T09:15:04.1234567Z ",
    "Test (gfx942)\tRun tests\t2026-03-02T09:15:04.1234567Z ",
    GITLAB,
    "[2026-03-02T09:15:04.123Z] ",
    "2026-03-02 09:15:04,123+01:00 ",
    "[09:15:04] ",
    "09:15:04  ",
)
COLOURS = ("", "\x1b[0;32m", "\x1b[m", "\x1b[?25l", "^[[0;31m")


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "suite"
    write_abs_sweep(root, "quick/Abs/S", {name: ([2], "float") for name in IDS})
    write_single(root, "quick/Abs/One", abs_json())
    return root


def harvest(suite, *arguments):
    """Each list among the arguments is a log's lines."""
    given = [
        write_log(suite.parent / f"{at}.log", each) if isinstance(each, list) else each
        for at, each in enumerate(arguments)
    ]
    return hipclaim("harvest", "--suite", suite, "--write", *given)


def test_verified_is_claimed_only_if_its_test_passed(suite):
    results = {"a": "FAILED", "b": "SKIPPED", "___1": "OK", "quick_Abs.One": "OK"}
    result = harvest(suite, output(results, [support(*IDS), support(bundle=SINGLE)]))
    assert (result.exit_code, claimed(suite)) == (0, {"é-1", "One"})
    for text in ("Logs have no digest", "its test failed", "was skipped", "has no result"):
        assert text in result.output


@pytest.mark.parametrize(
    "depths",
    [
        {"reached": "executed"},
        {"reached": None},
        {"required": None},
        {"reached": "not-reached", "required": "not-reached"},
        {"reached": "buildable", "required": "buildable"},  # The suite asks for more.
    ],
)
def test_a_pass_that_is_not_deep_enough_is_not_claimed(suite, depths):
    harvest(suite, output({"a": "OK", "b": "OK"}, [support("a", **depths), support("b")]))
    assert claimed(suite) == {"b"}


@pytest.mark.parametrize(
    "veto",
    [
        output({"a": "FAILED"}),
        output({"a": "SKIPPED"}, [support("a")]),
        output({}, claim_failures=[{"bundle": SWEEP, "case": "a", "verdict": "CLAIM_BROKEN"}]),
        output({}, claim_failures=[{"bundle": SWEEP, "case": "a", "verdict": "QUERY_ERRORED"}]),
        output({}, failed_in_use=[{"bundle": SWEEP, "case": "a", "reason": "mismatch"}]),
    ],
)
def test_a_log_vetoes_what_logs_and_reports_pass(suite, veto):
    cases = entries_of(suite)
    report = write_report(suite.parent / "lane.jsonl", [row(cases["a"]), row(cases["b"])])
    harvest(suite, report, PASS_A, veto)
    assert claimed(suite) == {"b"}


def test_a_report_vetoes_a_log_and_cannot_pose_as_one(suite):
    cases = entries_of(suite)
    rows = [row(cases["a"], "wrong"), row(cases["b"], digest=None)]
    harvest(suite, PASS_A, write_report(suite.parent / "lane.jsonl", rows, kind="log"))
    assert not claimed(suite)


def test_each_block_and_entry_keeps_its_engine_and_target(suite):
    second = output({"a": "FAILED", "b": "OK"}, [support("a"), support("b", arch="gfx90a")], "F")
    harvest(suite, PASS_A + second)
    wanted = {Claim("E", "a", "gfx942", "linux"), Claim("F", "b", "gfx90a", "linux")}
    assert claims_of(suite) == wanted


def test_a_repeat_or_a_copy_is_the_same_run(suite):
    repeated = [f"7: {line}" for line in PASS_A] + ["[  FAILED  ] Other.Test (1 ms)", *PASS_A]
    assert "passed in 1 run," in harvest(suite, repeated, PASS_A, "--min-runs", 2).output
    harvest(suite, repeated, output({"a": "OK"}, [support("a")], ms=4), "--min-runs", 2)
    assert claimed(suite) == {"a"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (PASS_A[:-2], "cut short"),
        ([line for line in PASS_A if " ran. " not in line], "closing line"),
        (output({}, schema_version=2), "schema_version"),
        (output({}, mode="lenient"), "mode"),
        (output({}, engine=""), "run.engine"),
        (output({}, run={"engine": "E", "arch": "gfx942:xnack-", "platform": "linux"}), "run.arch"),
        (output({}, [support("a", platform="darwin")]), "platform"),
        (output({}, counters_consistent=False), "counters_consistent"),
        (output({}, harness_defects={"missed_query": 1}), "missed_query"),
        (output({}, harness_defects={}), "missed_query"),
    ],
)
def test_a_summary_that_cannot_be_trusted_changes_nothing(suite, bad, cause):
    result = harvest(suite, PASS_A + bad)
    assert (result.exit_code, claimed(suite)) == (2, set())
    assert "0.log: the summary at line " in result.output
    assert cause in result.output


def test_a_log_with_no_summary_gives_nothing_and_says_so(suite):
    old = ["[  FAILED  ] quick_Abs_S.b (1 ms)", "==== SUPPORT CLAIM SUMMARY ====", "3 claims"]
    assert harvest(suite, old).exit_code == 2
    result = harvest(suite, old, PASS_A)
    assert claimed(suite) == {"a"}
    assert "has no support claim summary" in result.output
    assert "1 failed test, so no veto: quick_Abs_S.b" in result.output


@pytest.mark.parametrize("lines_kept", [1, 2, 4], ids=["crashed", "failed", "closed"])
@pytest.mark.parametrize("prefix", ["", "9: "])
def test_a_failure_with_no_summary_vetoes_every_lane_of_its_log(suite, prefix, lines_kept):
    passes = [output({"a": "OK", "b": "OK"}, [support("a", "b")], engine) for engine in "EF"]
    cut = [prefix + line for line in output({"a": "FAILED"})[:lines_kept]]
    assert "a veto in every lane" in harvest(suite, [*passes[0], *passes[1], *cut]).output
    assert claims_of(suite) == {Claim(engine, "b", "gfx942", "linux") for engine in "EF"}


def test_a_crash_is_not_undone_by_a_retry(suite):
    retry = output({"a": "OK", "b": "OK"}, [support("a", "b")])
    harvest(suite, ["[ RUN      ] quick_Abs_S.a", "Segmentation fault", *retry])
    assert claimed(suite) == {"b"}


def test_a_failure_vetoes_though_its_path_finds_no_case(suite):
    elsewhere = support("a", bundle=SWEEP.replace("integration-test-bundles", "copy"))
    harvest(suite, PASS_A, output({"a": "FAILED"}, [elsewhere]))
    assert not claimed(suite)


def test_a_path_in_a_log_is_only_looked_up(suite, tmp_path):
    outside = write_single(tmp_path, "quick/Abs/One", abs_json())
    names = (str(outside), "quick/Abs/One.json", SINGLE.replace("quick", "../../bundles/quick"))
    before = snapshot(tmp_path / "bundles"), snapshot(suite)
    result = harvest(suite, output({"quick_Abs.One": "OK"}, [support(bundle=n) for n in names]))
    assert "3 cases: not in this suite" in result.output
    assert (snapshot(tmp_path / "bundles"), snapshot(suite)) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_logs_are_found_in_nested_zips_however_they_were_saved(suite, tmp_path, encoding):
    log = write_log(tmp_path / "job", output({"___1": "OK"}, [support("é-1")]), encoding, "\r\n")
    with zipfile.ZipFile(tmp_path / "inner.zip", "w") as inner:
        inner.writestr("test/4_Run tests", log.read_bytes() + b"\xff")
        inner.writestr("junit.xml", "\n".join(PASS_A[:-3]))
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as outer:
        outer.write(tmp_path / "inner.zip", "inner.zip")
    assert harvest(suite, tmp_path / "outer.zip").exit_code == 0
    assert claimed(suite) == {"é-1"}


def test_a_log_copied_from_a_browser(suite):
    harvest(suite, [line.replace(" ", "\xa0") for line in PASS_A])
    assert claimed(suite) == {"a"}


def test_a_long_listing_is_grouped_but_names_each_override(suite):
    write_abs_sweep(suite, "quick/Abs/S", {f"n{n:02}": ([2], "float") for n in range(40)})
    rows = [row(e, passed_by_override=e.id == "n39") for e in entries_of(suite).values()]
    lines = harvest(suite, write_report(suite.parent / "lane.jsonl", rows)).output.splitlines()
    assert [line for line in lines if line.startswith("  +")] == [
        "  + quick_Abs.One",
        "  + quick_Abs_S: 39 cases (n00, n01 and 37 more)",
        "  + quick_Abs_S.n39  (rests on an override)",
    ]


def ci_log(rng, streams, stamp):
    """The streams as CTest interleaves and repeats them, and as a CI service stores that."""
    turns = [number for number, lines in enumerate(streams) for _ in lines]
    rng.shuffle(turns)
    rests = [iter(lines) for lines in streams]
    lines = [f"{number + 7}: {next(rests[number])}" for number in turns]
    lines += [line for stream in streams if rng.random() < 0.5 for line in stream]
    wrapped = []
    for line in lines:
        at = rng.randint(0, len(line))
        colour, mark = rng.choice(COLOURS), rng.choice(["", "", "\ufeff"])
        if stamp == GITLAB and rng.random() < 0.2:
            colour += f"\n{GITLAB[:-1]}+"
        wrapped.append(f"{mark}{stamp}{line[:at]}{colour}{line[at:]}{rng.choice(['', ' '])}")
    return "\n".join(wrapped)


def additions_by(reports, suite):
    rows = GatheredRows(suite)
    for report in reports:
        rows.add(report)
    return weigh(rows, 1).additions


@pytest.mark.parametrize("seed", range(20))
def test_wrapping_changes_nothing_and_truncation_adds_nothing(suite, seed):
    def claims_in(text):
        log = Log.parse(text, Path("ci.log"))
        additions = additions_by(log.reports if log else [], Suite.find(suite))
        return {(claim.engine, claim.case) for claims in additions.values() for claim in claims}

    rng, streams, wanted = random.Random(seed), [], set()
    for engine in "EFG":
        statuses = rng.choices(["OK", "OK", "FAILED", "SKIPPED"], k=len(IDS))
        listed = rng.sample(IDS, 3)
        streams.append(output(dict(zip(NAMES, statuses, strict=True)), [support(*listed)], engine))
        wanted |= {(engine, case) for case in listed if statuses[IDS.index(case)] == "OK"}
    plain = "\n".join(line for lines in streams for line in lines)
    text = ci_log(rng, streams, STAMPS[seed % len(STAMPS)])
    assert claims_in(plain) == claims_in(text) == wanted
    assert Log.parse(text, Path("ci.log")) == Log.parse(plain, Path("ci.log"))
    for whole in (plain, text):
        for cut in rng.sample(range(len(whole)), 10):
            for part in (whole[:cut], whole[cut:]):
                try:
                    assert claims_in(part) <= wanted
                except FileError as error:
                    assert "cannot be trusted" in error.cause


def test_a_log_with_lines_lost_or_garbled_is_refused_or_claims_no_failed_test(suite):
    rng, found, refused = random.Random(0), Suite.find(suite), 0
    whole = output({"a": "OK", "b": "FAILED", "c": "SKIPPED"}, [support("a", "b", "c")])
    for _ in range(300):
        lines = [*whole]
        for _ in range(rng.randint(1, 3)):
            line = lines.pop(at := rng.randrange(len(lines)))
            cut = rng.randint(0, len(line))
            garbled = line[:cut] + rng.choice('\0"{}[]9:,\ufffd') + line[cut + 1 :]
            lines[at:at] = rng.choice([[], [line, line], [line[:cut]], [garbled]])
        try:
            log = Log.parse("\n".join(lines), Path("ci.log"))
        except FileError:
            refused += 1
            continue
        additions = additions_by(log.reports, found)
        assert {claim.case for claims in additions.values() for claim in claims} <= {"a"}
    assert 30 < refused < 270
