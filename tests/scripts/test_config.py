"""An engine's configuration, through `hipclaim run` on real kernels.

Lanes cost more than cases, so one lane holds a case for each rule, and the tests share it.
"""

import json
import shutil
from types import SimpleNamespace

import pytest

from hipclaim.claims.report import Report
from support.graphs import abs_json, write_single
from support.lanes import ON_MOODY, hipclaim, moody_suite, printed_arguments, rows_of
from support.paths import TEST_ENGINES
from support.results import assert_finds

pytestmark = pytest.mark.slow

FAULTY_ENGINE = TEST_ENGINES / "faulty" / "engine.py"


def entry(table, case, **keys):
    keys = {"filters": [f"*.{case}"], **keys}
    return f"[[{table}]]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in keys.items())


def tolerance(case, rtol, atol=0, **keys):
    return entry("tolerance_overrides", case, atol=atol, rtol=rtol, **keys)


def rms(case, threshold, tensor="y"):
    keys = {"tensors": [tensor], "validator": "rms", "rms_threshold": threshold}
    return entry("validator_overrides", case, **keys)


def known(case, **keys):
    return entry("known_failures", case, reason=f"ticket for {case}", **keys)


def write_config(path, *entries):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["[meta]\nversion = 1", *entries]))


def section(output, title):
    return output.partition(f"\n{title}:\n")[2].partition("\n\n")[0]


ANYTHING = 1e300
# For each case: its kernel's fault, and its outcome. `scaled` is 3% too small.
CASES = {
    "loose_last": ("scaled", "verified"),
    "tight_last": ("scaled", "wrong"),
    "needless": ("right", "verified"),
    "two_tiers": ("right", "verified"),
    "other_arch": ("scaled", "wrong"),
    "by_device_name": ("scaled", "verified"),
    "other_solver": ("scaled", "wrong"),
    "rms_loose": ("scaled", "verified"),
    "rms_tight": ("scaled", "wrong"),
    "rms_undone": ("scaled", "wrong"),
    "rms_other_tensor": ("scaled", "wrong"),
    "rms_wild": ("wild", "wrong"),
    "lax_nan": ("last_unwritten", "wrong"),
    "lax_stray_write": ("writes_past_end", "wrong"),
    "lax_race": ("races", "wrong"),
    "lax_input": ("overwrites_input", "wrong"),
    "lax_stray_read": ("reads_past_end", "crashed"),
    "skipped_twice": ("scaled", "skipped"),
    "skipped_by_solver": ("scaled", "skipped"),
    "skipped_on_windows": ("right", "verified"),
    "declared": ("right", "verified"),
}
ENTRIES = (
    tolerance("*_last", 0.001),
    tolerance("loose_last", 0.05),
    tolerance("tight_last", 0.05),
    tolerance("tight_last", 0.001),
    tolerance("needless", 0.05),
    tolerance("two_tiers", 0.05),
    tolerance("other_arch", 0.05, archs=["gfx9"]),
    tolerance("by_device_name", 0.05, archs=["gfx9", " CPU"], solvers=["scal*"]),
    tolerance("other_solver", 0.05, solvers=["winograd"]),
    tolerance("lax_*", ANYTHING, ANYTHING),
    tolerance("absent", 0.05),
    tolerance("later_tier", 0.05),
    rms("rms_loose", 0.05, tensor="uid=1"),
    rms("rms_tight", 0.001),
    rms("rms_undone", 0.05),
    entry("validator_overrides", "rms_undone", tensors=["*"], validator="allclose"),
    rms("rms_other_tensor", 0.05, tensor="x"),
    rms("rms_wild", 2),  # Over the largest magnitude of both tensors, no error can exceed 2.
    entry("test_skips", "skipped_twice", reason="the first", archs=["wave64"]),
    entry("test_skips", "skipped_twice", reason="the second"),
    entry("test_skips", "skipped_by_solver", reason="slow", solvers=["scaled"]),
    entry("test_skips", "skipped_on_windows", reason="not there", platforms=["windows"]),
    entry("numerics", "declared", narrow_partial_sums=True),
)


def write_faulty(folder, name, fault):
    write_single(folder, name, abs_json((3, 5), alignment=4) | {"name": fault})


def run_faulty(folder, *flags):
    flags = ("--engine", FAULTY_ENGINE, "--device", "host", "--report", "lane.jsonl", *flags)
    done = hipclaim(folder, "run", *flags)
    report = Report.read(folder / "lane.jsonl")
    rows = {row.test.partition(".")[2]: row for row in report.rows}
    return SimpleNamespace(status=done.returncode, output=done.stdout, run=report.run, rows=rows)


@pytest.fixture(scope="module")
def lane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configured")
    for case, (fault, _) in CASES.items():
        write_faulty(folder, f"quick/Abs/{case}", fault)
    for case in ("later_tier", "two_tiers"):
        write_faulty(folder, f"full/Abs/{case}", "scaled")
    write_config(folder / "config" / "FAULTY.toml", *ENTRIES)
    return run_faulty(folder, "-n", 1)


def test_each_case_is_judged_by_the_entry_that_wins(lane):
    outcomes = {case: row.outcome for case, row in lane.rows.items()}
    assert outcomes == {case: outcome for case, (_, outcome) in CASES.items()}
    assert lane.rows["loose_last"].overrides == ("tolerance_overrides #2",)
    assert lane.rows["skipped_twice"].reason == "the first"
    assert lane.rows["declared"].numerics == {"narrow_partial_sums": True}
    assert_finds(lane.rows["lax_stray_write"], "stray_write")
    assert_finds(lane.rows["lax_input"], "input_overwritten", tensor="x")
    assert_finds(lane.rows["lax_race"], "not_repeatable")
    assert_finds(lane.rows["rms_wild"], "wrong_values", fill="own")


def test_the_file_in_use_is_named(lane):
    assert lane.run.config == "config/FAULTY.toml"
    assert "Configuration: config/FAULTY.toml" in lane.output


def test_the_summary_names_what_passed_only_by_an_override(lane):
    needed = {case for case, row in lane.rows.items() if row.passed_by_override}
    assert needed == {"loose_last", "by_device_name", "rms_loose"}
    listed = section(lane.output, "Passed only by an override")
    assert {case for case in CASES if f".{case})" in listed} == needed


def test_the_summary_names_idle_entries_and_no_others(lane):
    assert section(lane.output, "Configuration to review").splitlines() == [
        "  matched test names, but applied to no case: "
        "tolerance_overrides #1, #3, #9; validator_overrides #3, #5; test_skips #2",
        "  needless, as the derived bound passes: tolerance_overrides #5",
        "  needless for the cases run, as the derived bound passes: tolerance_overrides #6",
        "  matched nothing in the suite: tolerance_overrides #11",
    ]


@pytest.mark.parametrize("workers", [1, 2])
def test_known_failures_run_and_do_not_fail_the_lane(tmp_path, workers):
    moody_suite(tmp_path, "fine", "doubled", "segfaults")
    entries = (known("doubled"), known("doub*"), known("segfaults", solvers=["only"]))
    write_config(tmp_path / "config" / "MOODY.toml", *entries)
    done = hipclaim(tmp_path, *ON_MOODY, "-n", workers)
    assert done.returncode == 0, done.stdout
    assert {case: (row.outcome, row.known_failure) for case, row in rows_of(tmp_path).items()} == {
        "fine": ("verified", None),
        "doubled": ("wrong", "ticket for doubled"),
        "segfaults": ("crashed", "ticket for segfaults"),
    }
    assert "wrong: ticket for doubled" in section(done.stdout, "Known failures")
    assert "1 of 3 cases verified, with 2 known failures" in done.stdout
    harvested = hipclaim(tmp_path, *printed_arguments(done.stdout, "harvest"))
    sidecar = next((tmp_path / "sidecars").rglob("support.json"))
    assert json.loads(sidecar.read_text())["claims"]["MOODY"][0]["cases"] == ["fine"], harvested


def test_what_a_known_failure_does_not_excuse(tmp_path):
    moody_suite(tmp_path, "fine", "doubled", "vanishes", claimed=["doubled"])
    entries = (known("fine"), known("doubled"), known("vanishes", solvers=["another"]))
    write_config(tmp_path / "mine.toml", *entries)
    done = hipclaim(tmp_path, *ON_MOODY, "--config", "mine.toml")
    assert (done.returncode, "FAILED: 3 of 3 cases" in done.stdout) == (1, True), done.stdout
    assert "remove it from known_failures #1 (ticket for fine) in mine.toml" in done.stdout
    assert "known_failures #2 (ticket for doubled) excuses no claimed case" in done.stdout
    assert "hipclaim harvest" not in done.stdout


def test_known_failures_alone_prove_nothing(tmp_path):
    moody_suite(tmp_path, "doubled")
    write_config(tmp_path / "config" / "MOODY.toml", known("*"))
    done = hipclaim(tmp_path, *ON_MOODY)
    assert (done.returncode, "no case was verified" in done.stdout) == (2, True), done.stdout


def test_a_pass_on_fewer_fills_retires_no_entry_and_earns_no_claim(tmp_path):
    write_faulty(tmp_path, "quick/Abs/large", "wrong_for_large_values")
    write_config(tmp_path / "config" / "FAULTY.toml", known("large"))
    lane = run_faulty(tmp_path, "--fills", "constant, own", "--fills", "own")
    assert (lane.status, lane.rows["large"].outcome) == (0, "verified"), lane.output
    assert lane.run.weakened == ("narrowed fills (own, constant)",)
    assert "no evidence for a claim: narrowed fills" in lane.output
    assert "hipclaim harvest" not in lane.output


def test_required_claims_may_not_be_skipped(tmp_path):
    moody_suite(tmp_path, "fine", "doubled", claimed=["fine", "doubled"])
    write_config(tmp_path / "config" / "MOODY.toml", entry("test_skips", "doubled", reason="x"))
    assert hipclaim(tmp_path, *ON_MOODY).returncode == 0
    done = hipclaim(tmp_path, *ON_MOODY, "--require-claims")
    assert (done.returncode, "1 claim not enforced" in done.stdout) == (1, True), done.stdout


def test_a_misnamed_file_is_warned_of_and_not_used(tmp_path):
    moody_suite(tmp_path, "fine")
    write_config(tmp_path / "config" / "moody.toml", entry("test_skips", "*", reason="x"))
    done = hipclaim(tmp_path, *ON_MOODY)
    assert done.returncode == 0
    assert "config/moody.toml is not used; is it meant to be MOODY.toml?" in done.stdout


def test_upstreams_files(tmp_path, corpus):
    shutil.copytree(corpus / "config", tmp_path / "config")
    write_faulty(tmp_path, "quick/ConvolutionFwd/Default/L10_a_fp32_b", "right")
    write_faulty(tmp_path, "quick/RMSNormBackward/Default/5_256_14_14_bfp16_a", "scaled")
    write_faulty(tmp_path, "quick/MatmulPointwise/Variant3/bfp16_swish", "right")
    write_faulty(tmp_path, "quick/ConvFwdBiasActiv/Default/not_gfx", "right")

    lane = run_faulty(tmp_path, "--config", "config/MIOPEN_ENGINE.toml", "--filter", "*Conv*Act*")
    assert (lane.status, lane.rows["not_gfx"].outcome) == (0, "verified"), lane.output
    assert section(lane.output, "Configuration to review") == (
        "  matched nothing in the suite: tolerance_overrides #1, #2, #3, #4, #5, #6, #7, #10"
    )
    lane = run_faulty(tmp_path, "--config", "config/HIP_MLOPS_ENGINE.toml", "--filter", "*bfp16*")
    assert lane.status == 0, lane.output
    assert "is flaky at large reduction shapes" in lane.rows["5_256_14_14_bfp16_a"].reason
