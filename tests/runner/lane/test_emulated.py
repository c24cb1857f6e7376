"""Lanes on the host as a real gfx target: what they find, and what that means for claims."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices.discovery import Seat
from hipclaim_runner.engines import INCLUDE_FOLDER
from hipclaim_runner.worker import Spec, Worker
from support.claims import add_claim, claims_of, entries_of
from support.emulated_amd import variables_for
from support.graphs import abs_json, write_json, write_single
from support.hip_programs import HIPCC
from support.lanes import hipclaim, printed_arguments, rows_of
from support.paths import TEST_ENGINES
from support.results import assert_finds

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toolchain")]

SOURCES = TEST_ENGINES / "emulated"
ENGINE = run_path(str(SOURCES / "engine.py"))
MOODS = ENGINE["MOODS"]
IN_KERNELS, IN_PYTHON, IN_LIBRARY = MOODS[:9], MOODS[9:15], MOODS[15:]
LANE = ("run", "--report", "lane.jsonl", "-n", "1")
EMULATED = (*LANE, "--device", "host", "--arch", "gfx942")
REPORTS = {
    "overruns": ("crashed", "illegal_access"),
    "races": ("error", "race"),
    "unwritten": ("error", "unwritten_shared"),
    "barrier": ("error", "divergent_barrier"),
    "traps": ("crashed", "trap"),
    "unsupported": ("skipped", "unsupported"),
}


def suite_of(folder, *moods, engine=SOURCES / "engine.py", **claims):
    """Each keyword is an architecture, with the moods that are claimed for it."""
    for mood in moods:
        number = MOODS.index(mood)
        document = abs_json((ENGINE["FIRST_LENGTH"] + number,)) | {"name": f"mood:{number}"}
        write_single(folder, f"quick/Abs/{mood}", document)
    (folder / "hipclaim.toml").write_text(f"version = 1\nengine = {json.dumps(str(engine))}\n")
    for arch, claimed in claims.items():
        for mood in claimed:
            add_claim(entries_of(folder)[mood], "EMULATED", arch.replace("_", "-"))
    return folder


def by_mood(folder):
    return {Path(row.bundle).stem: row for row in Report.read(folder / "lane.jsonl").rows}


def line_of(mood, name="kernels.hip"):
    lines = (SOURCES / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mood}"))


@pytest.fixture(scope="module")
def python_lane(tmp_path_factory):
    moods = IN_KERNELS + IN_PYTHON
    folder = suite_of(tmp_path_factory.mktemp("python"), *moods, gfx942=moods)
    return folder, hipclaim(folder, *EMULATED, "--junit", "lane.xml")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "libemulated.so"
    flags = ["--offload-arch=gfx942", "-shared", "-fPIC", "-w", f"-I{INCLUDE_FOLDER}"]
    subprocess.run([HIPCC, *flags, SOURCES / "library.hip", "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def library_lane(tmp_path_factory, library):
    folder = suite_of(tmp_path_factory.mktemp("lane"), *IN_KERNELS, *IN_LIBRARY, engine=library)
    return folder, hipclaim(folder, *EMULATED)


@pytest.fixture(params=["python_lane", "library_lane"])
def rows(request):
    return by_mood(request.getfixturevalue(request.param)[0])


def test_the_targets_own_branch_runs(rows):
    outcomes = [rows[mood].outcome for mood in ("fine", "other_target", "wrong")]
    assert outcomes == ["verified", "verified", "wrong"]


@pytest.mark.parametrize("mood", REPORTS)
def test_each_report_is_a_typed_finding_with_its_line(rows, mood):
    outcome, kind = REPORTS[mood]
    finding = assert_finds(rows[mood], kind, line=line_of(mood), phase="run")
    assert (rows[mood].outcome, Path(finding.file).name) == (outcome, "kernels.hip")
    assert finding.kernel == "absolute<float>"
    assert rows[mood].reason.startswith(f"{finding.file}:{finding.line}: ")


def test_a_buffer_is_known_to_the_byte(rows):
    nbytes = 4 * (ENGINE["FIRST_LENGTH"] + MOODS.index("overruns"))
    finding = assert_finds(rows["overruns"], "illegal_access", tensor="x", offset=nbytes)
    assert finding.setup.placement == "start"  # So the page goes on.


def test_a_report_outlives_a_library_that_aborts(library_lane):
    rows = by_mood(library_lane[0])
    assert_finds(rows["aborts_on_race"], "race", line=line_of("races"))
    assert rows["aborts_on_race"].outcome == "crashed"
    assert_finds(rows["aborts_on_unsupported"], "unsupported", line=line_of("unsupported"))
    assert rows["aborts_on_unsupported"].gap == "emulator"


def test_a_librarys_own_calls_are_checked(library_lane):
    rows = by_mood(library_lane[0])
    assert rows["own_memory"].outcome == "verified"
    assert (rows["precompiled"].outcome, rows["precompiled"].gap) == ("skipped", "emulator")
    accesses = dict.fromkeys(("copy_overruns", "host_reads"), "illegal_access")
    for mood, kind in ({"refused": "device_error"} | accesses).items():
        assert_finds(rows[mood], kind, line=line_of(mood, "library.hip"))


@pytest.mark.parametrize("arch", ["host-gfx1100", "host-wave64"])
@pytest.mark.parametrize("by_ctypes", [False, True])
def test_a_library_for_another_target_is_refused(tmp_path, library, arch, by_ctypes):
    engine = tmp_path / "engine.py" if by_ctypes else library
    loading = f"import ctypes\nctypes.CDLL({str(library)!r})\n"
    (tmp_path / "engine.py").write_text(loading + COPIES_ROWS)
    done = hipclaim(suite_of(tmp_path, "fine", engine=engine), *LANE, "--arch", arch)
    assert done.returncode == 2
    assert "built it for gfx942" in done.stdout
    assert "--device host --arch gfx942" in done.stdout


@pytest.fixture(scope="module")
def compiling(tmp_path_factory):
    """An engine that compiles its kernel as it runs, and one that needs a library which does."""
    folder = tmp_path_factory.mktemp("compiling")
    moods = [f"-D{mood.upper()}={MOODS.index(mood)}" for mood in ("overruns", "host_reads")]
    build = [HIPCC, "-shared", "-fPIC", "-w", f"-I{INCLUDE_FOLDER}", *moods, SOURCES / "calling.c"]
    whole, split = folder / "libwhole.so", folder / "libsplit.so"
    subprocess.run([*build, SOURCES / "compiling.cpp", "-lhiprtc", "-o", whole], check=True)
    subprocess.run([*build, whole, "-o", split], check=True)
    return whole, split


def test_kernels_that_a_library_compiles_are_checked_on_any_target(tmp_path, compiling):
    suite_of(tmp_path, "fine", "overruns", "host_reads", engine=compiling[0])
    hipclaim(tmp_path, *LANE, "--device", "host", "--arch", "gfx1100")
    rows = by_mood(tmp_path)
    assert rows["fine"].outcome == "verified"
    assert_finds(rows["overruns"], "illegal_access", tensor="x", file="absolute.hip", line=3)
    assert "the host reads device memory" in rows["host_reads"].reason


@pytest.mark.parametrize("which", [0, 1], ids=["itself", "what_it_needs"])
def test_a_library_that_compiles_kernels_needs_the_emulator(tmp_path, compiling, which):
    done = hipclaim(suite_of(tmp_path, "fine", engine=compiling[which]), *LANE, "--device", "host")
    assert done.returncode == 2
    assert "loads kernels into hipclaim's emulator as it runs" in done.stdout


@pytest.mark.parametrize("is_library", [False, True], ids=["python", "library"])
def test_another_rocms_headers_stay_out_of_hiprtcs_own(
    tmp_path, monkeypatch, compiling, is_library
):
    (tmp_path / "rocm" / "hip").mkdir(parents=True)
    (tmp_path / "rocm" / "hip" / "hip_version.h").write_text("#error another version\n")
    monkeypatch.setenv("OPTIONS", f"-I{tmp_path / 'rocm'}")
    suite_of(tmp_path, "fine", engine=compiling[0] if is_library else SOURCES / "engine.py")
    hipclaim(tmp_path, *EMULATED)
    assert by_mood(tmp_path)["fine"].outcome == "verified"


def test_nvidia_refuses_a_library_for_the_emulator(library):
    """In a process of its own, which then holds the emulator's runtime."""
    program = (
        "from unittest.mock import Mock; from hipclaim_runner.engines.loading import load_engine\n"
        "device = Mock(kind='nvidia', on_cpu=False, is_emulated=False, target=Mock(arch='sm_90'))\n"
        f"load_engine({str(library)!r}).open(device)"
    )
    done = subprocess.run([sys.executable, "-Pc", program], capture_output=True, text=True)
    assert "built it for gfx942, and this lane is sm_90" in done.stderr


def test_the_engine_sees_the_gpu_and_the_report_does_not_name_it(python_lane):
    folder, done = python_lane
    assert by_mood(folder)["declines"].reason == "not on gfx942, with waves of 64"
    run = Report.read(folder / "lane.jsonl").run
    assert (run.arch, run.emulates, run.kind) == ("host-gfx942", "gfx942", "host")
    assert "Claims of EMULATED on host-gfx942 linux: none applies" in done.stdout
    assert "of 15 cases claimed for it, 2 passed, 9 failed, 4 not checked" in done.stdout


def test_a_hardware_claim_gets_no_verdict(python_lane):
    rows = by_mood(python_lane[0]).values()
    assert {(row.claimed, row.claimed_for) for row in rows} == {(False, "gfx942")}
    assert {row.verdict for row in rows} == {None, "UNCLAIMED_SUPPORT"}


def test_what_the_emulator_cannot_do_blames_no_engine(python_lane):
    folder, done = python_lane
    listed = done.stdout.partition("Not checked, since the emulator cannot run them:\n")[2]
    assert "s_ttracedata" in listed.splitlines()[0]
    for mood in ("unsupported", "hides_unsupported", "hides_untranslated"):
        assert (by_mood(folder)[mood].outcome, by_mood(folder)[mood].gap) == ("skipped", "emulator")
        assert f".{mood}:" not in done.stdout


def test_a_report_that_the_engine_catches_still_fails_the_case(python_lane):
    assert_finds(by_mood(python_lane[0])["hides_race"], "race", line=line_of("races"))


def test_a_python_engines_copy_is_checked(python_lane):
    finding = assert_finds(by_mood(python_lane[0])["copies_too_much"], "illegal_access")
    assert (finding.setup.placement, finding.file) == ("start", None)


def test_a_lane_that_launches_no_kernel_is_inconclusive(tmp_path):
    done = hipclaim(suite_of(tmp_path, "no_kernel", "unsupported"), *EMULATED)
    assert (done.returncode, "verified by a kernel on the emulator" in done.stdout) == (2, True)


def test_an_engine_may_name_the_lanes_target_and_no_other(tmp_path):
    own = hipclaim(suite_of(tmp_path, "fine"), *EMULATED, OPTIONS="--gpu-architecture=gfx942")
    assert own.returncode == 0, own.stdout
    other = hipclaim(tmp_path, *EMULATED, OPTIONS="--offload-arch=gfx90a")
    assert (other.returncode, "gfx90a is for another target" in other.stdout) == (1, True)


def test_host_code_in_a_python_engines_source_is_named(tmp_path):
    shutil.copy(SOURCES / "engine.py", tmp_path)
    launcher = "hipError_t wait() { return hipDeviceSynchronize(); }\n"
    (tmp_path / "kernels.hip").write_text((SOURCES / "kernels.hip").read_text() + launcher)
    done = hipclaim(suite_of(tmp_path, "fine", engine="engine.py"), *EMULATED)
    assert (done.returncode, "a compiled library with hipclaim hipcc" in done.stdout) == (1, True)


def test_only_the_emulator_has_an_emulated_targets_name(tmp_path):
    lane = (*LANE, "--arch", "host-wave64")
    done = hipclaim(suite_of(tmp_path, "no_kernel"), *lane, ARCH_NAME="host-gfx942")
    assert (done.returncode, "only the emulator's claims" in done.stdout) == (2, True)


def test_junit_says_what_was_emulated(python_lane):
    suite = ElementTree.parse(python_lane[0] / "lane.xml").find("testsuite")
    assert suite.get("name") == "EMULATED on host-gfx942, linux"
    declined = suite.find("*[@name='declines']/failure")
    assert declined.get("message").startswith("declined (emulated; claimed for gfx942)")
    assert not [each for each in suite.iter("failure") if "CLAIM" in each.get("type")]
    assert suite.find("*[@name='unsupported']/skipped").get("message").startswith("not checked")


def test_only_emulated_claims_come_of_it_and_only_where_a_kernel_ran(python_lane, tmp_path):
    folder = shutil.copytree(python_lane[0], tmp_path / "suite")
    before = claims_of(folder)
    assert hipclaim(folder, "retract", "--from", "lane.jsonl", "--write").returncode == 0
    done = hipclaim(folder, "harvest", "lane.jsonl", "--write")
    assert "it launched no kernel on the emulator" in done.stdout
    added = {(claim.case, claim.arch) for claim in claims_of(folder) ^ before}
    assert added == {("fine", "host-gfx942"), ("other_target", "host-gfx942")}


def test_a_decline_fails_the_lane_only_if_the_case_is_claimed_for_the_gpu(tmp_path):
    suite_of(tmp_path, "fine", "declines", gfx1100=["declines"])
    assert hipclaim(tmp_path, *EMULATED).returncode == 0
    done = hipclaim(suite_of(tmp_path, gfx942=["declines"]), *EMULATED)
    assert done.returncode == 1
    assert "declines: declined (emulated; claimed for gfx942)\n" in done.stdout


def test_a_known_failure_excuses_no_hardware_claim_and_no_pass_here_ends_one(tmp_path):
    suite_of(tmp_path, "fine", "wrong")
    entry = 'filters = ["*"]\narchs = ["gfx942"]\nreason = "seen on the GPU"'
    (tmp_path / "config").mkdir()
    (tmp_path / "config/EMULATED.toml").write_text(f"meta.version = 1\n[[known_failures]]\n{entry}")
    assert hipclaim(tmp_path, *EMULATED).returncode == 0
    assert hipclaim(suite_of(tmp_path, gfx942=["wrong"]), *EMULATED).returncode == 1


def test_require_claims_counts_only_the_lanes_own(tmp_path):
    suite_of(tmp_path, "fine", "no_kernel", gfx942=["fine"])
    lane = (*LANE, "--arch", "host-gfx942", "--require-claims")
    assert hipclaim(tmp_path, *lane).returncode == 2
    assert hipclaim(suite_of(tmp_path, host_gfx942=["fine"]), *lane).returncode == 0
    assert by_mood(tmp_path)["fine"].verdict == "CLAIM_CONFIRMED"
    done = hipclaim(suite_of(tmp_path, host_gfx942=["no_kernel"]), *lane)
    assert (done.returncode, "1 claim not enforced" in done.stdout) == (1, True)


def test_an_engines_name_for_the_target_is_emulated_too(tmp_path):
    suite_of(tmp_path, "declines", cdna3=["declines"])
    assert hipclaim(tmp_path, *EMULATED, ARCH_NAME="cdna3").returncode == 1
    assert Report.read(tmp_path / "lane.jsonl").run.arch == "host-cdna3"


def test_switching_a_check_off_weakens_the_lane(tmp_path):
    hipclaim(suite_of(tmp_path, "fine"), *EMULATED, HIPCLAIM_IGNORE="races")
    assert "HIPCLAIM_IGNORE" in Report.read(tmp_path / "lane.jsonl").run.weakened[0]


def test_the_gpus_name_alone_means_hardware(tmp_path):
    hidden = {"HIP_VISIBLE_DEVICES": "-1"}
    done = hipclaim(suite_of(tmp_path, "fine"), *LANE, "--arch", "gfx942", **hidden)
    assert (done.returncode, "the amd device does not open" in done.stdout) == (2, True)
    assert "--device host --arch gfx942 emulates it" in done.stdout


@pytest.mark.parametrize("device", ["auto", "host"])
def test_a_gpu_that_is_not_emulated_gets_no_such_advice(tmp_path, device):
    lane = (*LANE, "--device", device, "--arch", "gfx1250")
    done = hipclaim(suite_of(tmp_path, "fine"), *lane, HIP_VISIBLE_DEVICES="-1")
    assert done.returncode == 2
    assert "emulates it" not in done.stdout
    assert "did you mean" not in done.stdout


def test_a_tier_leaves_out_what_it_does_on_the_gpu(tmp_path):
    suite_of(tmp_path, "fine", "wrong")
    excluded = {"exclude_gpu_gfx94X": {"test_patterns": ["*.wrong"], "labels": ["quick"]}}
    tiers = {"test_categories": {"quick": {"test_patterns": ["*"]}}, "exclude_gpu": excluded}
    write_json(tmp_path / "test_categories.yaml", tiers)
    assert hipclaim(tmp_path, *EMULATED).returncode == 0
    assert by_mood(tmp_path)["wrong"].gap == "tier"


def test_plain_pytest(tmp_path):
    suite_of(tmp_path, "fine", "declines", "unsupported", gfx942=["declines"])
    command = [sys.executable, "-Pm", "pytest", "bundles", "--hipclaim-arch=host-gfx942"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed, 1 skipped" in done.stdout
    assert "declined (emulated; claimed for gfx942)" in done.stdout


def test_shrink_keeps_to_the_emulator(tmp_path):
    (tmp_path / "engine.py").write_text(
        (SOURCES / "engine.py")
        .read_text()
        .replace("MOODS[x.size - FIRST_LENGTH]", '"overruns"')
        .replace("MOODS[graph.inputs[0].size - FIRST_LENGTH]", '"overruns"')
    )
    shutil.copy(SOURCES / "kernels.hip", tmp_path)
    done = hipclaim(suite_of(tmp_path, "overruns", engine="engine.py"), *EMULATED)
    shrunk = hipclaim(tmp_path, *printed_arguments(done.stdout, "shrink"))
    assert shrunk.returncode == 0, shrunk.stdout
    again = hipclaim(tmp_path, *printed_arguments(shrunk.stdout, "run"), "--report", "lane.jsonl")
    [row] = rows_of(tmp_path).values()
    assert_finds(row, "illegal_access", line=line_of("overruns"), nbytes=4)
    assert "on host-gfx942" in again.stdout


@pytest.mark.parametrize("device", ["host", "amd"])
def test_tuning_is_refused(tmp_path, toolchain, device):
    tune = ("tune", "--device", device, "--arch", "gfx942", "--store", "store.json")
    variables = variables_for(toolchain) if device == "amd" else {}
    done = hipclaim(suite_of(tmp_path, "fine"), *tune, **variables)
    assert (done.returncode, "say nothing of a gfx942" in done.stdout) == (2, True)
    assert not (tmp_path / "store.json").exists()


def test_devices_says_how_to_emulate(tmp_path):
    assert "emulates gfx942" in hipclaim(tmp_path, "devices").stdout
    empty = {"XDG_DATA_HOME": str(tmp_path), "HIPCLAIM_TOOLCHAIN": str(tmp_path)}
    assert "run: hipclaim setup" in hipclaim(tmp_path, "devices", **empty).stdout
    done = hipclaim(suite_of(tmp_path, "fine"), *EMULATED, **empty)
    assert (done.returncode, "run: hipclaim setup" in done.stdout) == (2, True)


def test_the_self_test(tmp_path):
    done = hipclaim(tmp_path, "devices", "--self-test", "--arch", "host-gfx1100")
    assert done.returncode == 0, done.stdout
    assert "Device: host, host-gfx1100" in done.stdout
    assert "32 lanes" in done.stdout


COPIES_ROWS = """
from ctypes import CDLL, c_size_t as word
from hipclaim import Plan

class Engine:
    name = "ROWS"

    def check(self, graph, target): ...

    def build(self, graph, device):
        hip, [x], [y] = CDLL("libamdhip64.so.6"), graph.inputs, graph.outputs
        rows, width = x.dims[0], 4 * x.dims[1]

        def run(buffers, workspace):
            to, source = ((word(buffers[t.uid].address), word(4 * t.strides[0])) for t in (y, x))
            hip.hipMemset2D(*to, 0, word(width), word(rows))
            hip.hipMemcpy2D(*to, *source, word(width), word(rows), 3)

        return Plan(run)
"""


def test_rows_that_lie_far_apart_can_be_copied_and_set(toolchain, tmp_path):
    library = str(toolchain.library)
    (tmp_path / "engine.py").write_text(COPIES_ROWS.replace("libamdhip64.so.6", library))
    (tmp_path / "bundles").mkdir()
    hipclaim(tmp_path, "add", "--op", "identity", "x=3x5", "--strides", "far24")
    hipclaim(tmp_path, *EMULATED, "--engine", "engine.py")
    assert [row.outcome for row in Report.read(tmp_path / "lane.jsonl").rows] == ["verified"] * 2


def test_workers_divide_the_memory_for_the_check_on_races(tmp_path):
    case = entries_of(suite_of(tmp_path, "fine"))["fine"].load()
    with Worker(Spec(str(SOURCES / "engine.py"), "host", "gfx942", seat=Seat(0, 2**30))) as worker:
        result = worker.run(case, Settings())
    assert result.outcome == "skipped" and "races in only 0 MiB" in str(result.findings)
