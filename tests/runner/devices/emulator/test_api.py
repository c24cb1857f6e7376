"""The emulator's libamdhip64 and libhiprtc, from programs that call them."""

import os
import re

import pytest

from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.reports.logs import Log
from support.hip_programs import case_names, execute
from support.logs import output, support

pytestmark = pytest.mark.slow

# Each program, with the target for which it is built.
TARGETS = {"api.hip": "gfx942", "images.hip": "gfx1100", "hiprtc.hip": "gfx1100"}
CASES = [(name, case) for name in TARGETS for case in case_names(name)]
# The exit status, and what is reported.
FAULTS = {
    "fault_destroyed_stream": (1, r"api.hip:\d+: error: use after free: a stream"),
    "fault_race_far_into_a_launch": (1, r"race: .* of block \(8319, 0, 0\)"),
    "fault_too_large_to_check": (2, "to look for races in only 8 MiB"),
    "fault_narrow_scope": (1, r"\A256\n.*race: .* whose scope is only its own block"),
    "fault_lacking_function": (2, r"api.hip:\d+: error: .* does not support hipIpcGetMemHandle"),
    "fault_unmapped_page": (1, "illegal read of 4 bytes at offset 8192 of the 8192 bytes"),
    "fault_freed_by_graph": (1, "use after free"),
    "fault_rows_past_the_end": (1, "overrun: a copy writes 18 bytes at offset 0 of .* 16 bytes"),
    "fault_rows_without_end": (1, "overrun: a memset writes"),
    "fault_wait_for_value": (2, "does not support a stream that waits for a value"),
    "fault_too_many_cooperate": (
        1,
        "its 17 blocks must all run at once, and 8 compute units hold 16",
    ),
    "fault_freed_texels": (1, r"images.hip:\d+: error: use after free"),
    "fault_in_the_second_launch": (1, r"\A1135\ngiven.cu:4: error: illegal write"),
    "fault_untranslatable": (2, "does not support struct.P"),
    "fault_relocatable": (2, "does not support -fgpu-rdc in hiprtc"),
}


@pytest.fixture
def run(hipcc):
    def run(name, case, **variables):
        module = {"MODULE": str(hipcc.program("module.hip", "gfx942", "--genco"))}
        return execute(
            hipcc.program(name, TARGETS[name]), case, env=os.environ | module | variables
        )

    return run


@pytest.mark.parametrize(("name", "case"), [each for each in CASES if each[1] not in FAULTS])
def test_what_works(run, name, case):
    done = run(name, case)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("name", "case"), [each for each in CASES if each[1] in FAULTS])
def test_what_ends_the_program(run, name, case):
    (status, report), done = FAULTS[case], run(name, case)
    assert re.search(report, done.stdout + done.stderr)
    assert done.returncode == status


def test_a_graph_is_drawn(run):
    drawn = run("api.hip", "a_capture_runs_only_when_launched").stdout
    assert (drawn.count("[label=kernel]"), drawn.count(" -> ")) == (4, 4)


def test_more_compute_units_hold_more_blocks(run):
    assert run("api.hip", "fault_too_many_cooperate", HIPCLAIM_COMPUTE_UNITS="9").returncode == 0


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"HIPCLAIM_COMPUTE_UNITS": "many"}, "is many, and must be a number from 1 to 1024"),
        ({"HIPCLAIM_GPU_BYTES": "-1"}, "HIPCLAIM_GPU_BYTES is -1, and must be a number"),
        ({"HIPCLAIM_GPUS": "gfx942, gfx1"}, "is gfx1, which the emulator does not know"),
    ],
)
def test_a_bad_setting_is_named(run, variables, message):
    done = run("api.hip", "device", **variables)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_second_gpu_is_listed_and_takes_no_work(run):
    done = run("api.hip", "errors", HIPCLAIM_GPUS="gfx942,gfx942")
    assert (done.returncode, "does not support work on a second GPU" in done.stderr) == (2, True)


def test_a_log_of_hipdnns_tests_on_the_emulator_is_no_evidence(hipcc, tmp_path):
    (tmp_path / "empty.c").write_text("int backend;")
    (tmp_path / "tests.hip").write_text(
        "#include <hip/hip_runtime.h>\n"
        "int main() { hipDeviceProp_t device; return hipGetDeviceProperties(&device, 0); }"
    )
    hipcc("-shared", "-fPIC", "empty.c", "-o", "libhipdnn_backend.so", cwd=tmp_path)
    hipcc("tests.hip", "-o", "tests", cwd=tmp_path)
    summary = "\n".join(output({"a": "OK"}, [support("a")]))
    assert Log.parse(execute(tmp_path / "tests").stdout + summary, tmp_path).reports
    with_hipdnn = os.environ | {"LD_PRELOAD": str(tmp_path / "libhipdnn_backend.so")}
    with pytest.raises(FileError, match="emulator"):
        Log.parse(execute(tmp_path / "tests", env=with_hipdnn).stdout + summary, tmp_path)
