"""Offline lanes, through the command and the real hiprtc, with no variable set."""

import os
from pathlib import Path
from runpy import run_path

import pytest

from hipclaim.claims.report import KernelUse, Report
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim_runner.devices.compile.rocm import LIBRARY, find_rocm, rocm_variables
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.offline import warnings_about
from hipclaim_runner.worker import Spec, Worker
from support.claims import add_claim, claims_of, entries_of
from support.graphs import write_abs_sweep
from support.lanes import SWEEP, hipclaim, printed_arguments, rows_of
from support.paths import TEST_ENGINES
from support.results import assert_finds

pytestmark = pytest.mark.slow

ENGINES = TEST_ENGINES / "picky" / "engines.py"

needs_rocm = pytest.mark.skipif(find_rocm() is None, reason="ROCm's hiprtc is absent: make rocm")


@pytest.fixture
def suite(tmp_path):
    write_abs_sweep(tmp_path, SWEEP, {"one": ((1,), "float", {"minimum_vram_mb": 100})})
    for target in (("gfx942", "linux"), ("gfx1030", "linux"), ("gfx1100", "windows")):
        add_claim(entries_of(tmp_path)["one"], "PICKY", *target)
    return tmp_path


def lane(suite, engine, arch, *flags, **variables):
    flags = ("--engine", f"{ENGINES}:{engine}", "--arch", arch, "--report", "lane.jsonl", *flags)
    return hipclaim(suite, "run", "--device", "offline", *flags, **variables)


@needs_rocm
@pytest.mark.parametrize(
    ("engine", "verdict", "cause"),
    [
        ("Declining", "CLAIM_BROKEN", "not on gfx1030"),
        ("Unportable", "CLAIM_FAILED_IN_USE", "written for 64 lanes"),
    ],
)
def test_a_break_on_one_target_fails_that_lane_alone(suite, engine, verdict, cause):
    done = lane(suite, engine, "gfx1030", "--require-claims")
    assert (done.returncode, rows_of(suite)["one"].verdict) == (1, verdict)
    assert cause in done.stdout

    done = lane(suite, engine, "gfx942", "--require-claims")
    row = rows_of(suite)["one"]
    assert (done.returncode, row.outcome, row.verdict) == (0, "built", "CLAIM_ACCEPTED")
    assert "1 applies, 1 accepted, 0 failed, 0 not enforced" in done.stdout
    assert "verified" not in done.stdout


@needs_rocm
def test_it_enforces_the_claims_of_the_platform(suite):
    done = lane(suite, "Declining", "gfx1100", "--platform", "windows")
    assert (done.returncode, rows_of(suite)["one"].verdict) == (1, "CLAIM_BROKEN")
    assert printed_arguments(done.stdout, "run")[-2:] == ["--platform", "windows"]
    done = lane(suite, "Declining", "gfx1030", "--platform", "windows")  # Nothing is claimed.
    assert done.returncode == 2
    assert "no case was built" in done.stdout


@needs_rocm
def test_a_target_outside_the_table_builds_and_creates_no_claim(suite):
    before = claims_of(suite)
    done = lane(suite, "Fine", "gfx906")
    assert (done.returncode, rows_of(suite)["one"].verdict) == (0, None)
    assert "harvest" not in done.stdout
    assert Report.read(suite / "lane.jsonl").run.kind == "offline"
    hipclaim(suite, "harvest", "lane.jsonl", "--write")
    assert claims_of(suite) == before


@needs_rocm
def test_rows_tell_what_each_kernel_takes(tmp_path):
    plans = run_path(str(ENGINES))["PLANS"]
    write_abs_sweep(tmp_path, SWEEP, {p: ((n,), "float") for n, p in enumerate(plans, 1)})
    done = lane(tmp_path, "Varied", "gfx942:xnack-")
    rows = rows_of(tmp_path)
    assert {plan: row.outcome for plan, row in rows.items()} == {
        "crash": "crashed",  # The worker that follows must have the same features.
        "shared": "built",
        "greedy": "error",
        "spills": "built",
        "library": "accepted",
        "late": "built",
    }
    assert done.returncode == 1
    assert "gfx942:xnack-" in printed_arguments(done.stdout, "run")
    assert "exceeds limit (65536)" in assert_finds(rows["greedy"], "compile_error").text

    (shared,), (spilling,) = rows["shared"].kernels, rows["spills"].kernels
    assert (shared.name, shared.shared_bytes) == ("through_shared<16384>", 65536)
    assert shared.vgprs and shared.sgprs
    assert not (shared.scratch_bytes or rows["shared"].warnings)
    assert spilling.scratch_bytes >= 4 * spilling.spilled_vgprs > 0
    assert f"in_registers<160> spills {spilling.spilled_vgprs} of its vector" in done.stdout
    # Instances that earlier cases asked for are no part of the module, which has no variables.
    assert [kernel.name for kernel in rows["late"].kernels] == ["plain"]


@needs_rocm
@pytest.mark.parametrize(
    ("arch", "cause"),
    [
        ("gfx1O30", "knows no target 'gfx1O30' (did you mean 'gfx1030'?)"),
        ("gfx9420", "knows no target 'gfx9420' (did you mean 'gfx942'?)"),
        ("mi300x", "(did you mean 'gfx942'?)"),
        ("gfx1030:xnack+", "cannot compile for gfx1030:xnack+"),
    ],
)
def test_a_target_that_the_compiler_lacks_is_refused(suite, arch, cause):
    done = lane(suite, "Fine", arch)
    assert done.returncode == 2
    assert cause in done.stdout
    assert not (suite / "lane.jsonl").exists()


@needs_rocm
@pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1103", "gfx1152"])
def test_the_table_agrees_with_the_compiler(arch):
    with Worker(Spec(None, "offline", arch)) as worker:
        try:
            assert worker.open().target == ARCHITECTURES[arch].target("linux")
        except DeviceUnavailable as error:
            assert arch == "gfx950"  # Which crashes the hiprtc of ROCm 6.3.
            assert "cannot compile for gfx950" in str(error)


@needs_rocm
def test_an_engine_that_needs_a_gpu_says_so(suite, torch):
    flags = ("--engine", "TORCH_ENGINE", "--device", "offline", "--arch", "gfx942")
    done = hipclaim(suite, "run", *flags)
    assert done.returncode == 2
    assert "TORCH_ENGINE does not open offline" in done.stdout
    assert "KeyError" not in done.stdout


def test_scalar_spills_share_one_warning_and_no_kernel_at_all_gets_one():
    counts = dict.fromkeys(("vgprs", "sgprs", "shared_bytes", "scratch_bytes", "spilled_vgprs"), 0)
    uses = [KernelUse(name=f"k{n}", spilled_sgprs=n, **counts) for n in range(3)]
    assert not list(warnings_about(uses[:1]))
    assert len({*warnings_about(uses), *warnings_about(uses[:2])}) == 1
    assert "no kernel was built" in next(warnings_about(()))


def test_what_is_missing_is_named(suite):
    absent = {"ROCM_PATH": str(suite), "LD_LIBRARY_PATH": ""}
    done = lane(suite, "Fine", "gfx942", **absent)
    assert done.returncode == 2
    assert f"ROCM_PATH is {suite}, which has no" in done.stdout
    assert "micromamba create" in done.stdout
    assert "such as --arch gfx942" in hipclaim(suite, "run", "--device", "offline").stdout
    done = hipclaim(suite, "run", "--arch", "gfx1030", **absent)
    assert "the amd device does not open" in done.stdout
    assert "--device offline --arch gfx1030" in done.stdout
    done = hipclaim(suite, "run", "--device", "host", "--platform", "windows")
    assert "it is linux, not windows" in done.stdout


def test_the_nearest_rocm_is_taken(tmp_path, monkeypatch):
    for root in ("named", "suite/.rocm", ".rocm"):
        (tmp_path / root / "lib").mkdir(parents=True)
        (tmp_path / root / LIBRARY).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROCM_PATH", raising=False)
    assert find_rocm() == tmp_path / ".rocm"
    assert find_rocm(Path("suite")) == tmp_path / "suite/.rocm"
    monkeypatch.setenv("ROCM_PATH", "named")
    monkeypatch.setenv("LD_LIBRARY_PATH", "theirs")
    found = rocm_variables(Path("suite"))["LD_LIBRARY_PATH"]
    assert found.split(os.pathsep) == [str(tmp_path / "named/lib"), "theirs"]


@needs_rocm
def test_devices_shows_it(tmp_path):
    shown = hipclaim(tmp_path, "devices").stdout.partition("offline: compiles for")[2]
    assert f"ROCm: {find_rocm()}\n  compiler: hiprtc " in shown


@needs_rocm
@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ("os.kill(os.getpid(), 9)", "died of signal 9 (Killed)"),
        ("os.abort()", "died of signal 6 (Aborted)"),
        ("os._exit(3)", "ended with status 3"),
    ],
)
def test_a_probe_that_crashes_for_any_target_blames_none(suite, tmp_path, ending, told):
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, sys\nif 'import answer' in sys.orig_argv[-1]: {ending}"
    )
    fresh = {"PYTHONPATH": str(tmp_path), "HIPCLAIM_CACHE": str(tmp_path / "cache")}
    done = lane(suite, "Fine", "gfx942", **fresh)
    assert f"{told}\n  The target is not the cause." in done.stdout
    assert done.returncode == 2
