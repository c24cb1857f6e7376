"""Device operations give what their definitions say, and what the emulator lacks is an error."""

import re

import pytest

from support.hip_programs import HIPCC, PROGRAMS, case_names, execute

pytestmark = pytest.mark.slow

# With the families whose cases each has too.
LANE_BUILDS = {
    ("gfx950",): ("cdna", "cdna4"),
    ("gfx1100", "-mwavefrontsize64"): ("rdna",),
    ("gfx1201",): ("rdna", "rdna4"),
}
WITH_ROUNDING = "-DOCML_BASIC_ROUNDED_OPERATIONS"
LANE_CASES = [
    pytest.param(build, case, id=f"{build[0]}-{case}")
    for build, families in LANE_BUILDS.items()
    for case in case_names("lanes.hip")
    if not re.match("[cr]dna", case) or case.partition("_")[0] in families
]


@pytest.mark.parametrize(("build", "case"), LANE_CASES)
def test_an_instruction_does_what_the_isa_says(hipcc, build, case):
    hipcc.passes("lanes.hip", case, *build)


@pytest.mark.parametrize("case", case_names("operations.hip"))
@pytest.mark.parametrize("arch", ["gfx90a", "gfx1201"])
def test_the_language_and_its_libraries_work(hipcc, arch, case):
    hipcc.passes("operations.hip", case, arch, WITH_ROUNDING)


def test_printf_formats_as_c_does(hipcc):
    rest = " 1.50 z 1099511627776 0xff   7 100% 8 9\n"
    printed = hipcc.passes("operations.hip", "printing", "gfx90a", WITH_ROUNDING)
    assert printed == f"0: a {rest}-1: b {rest}"


@pytest.mark.parametrize("case", case_names("operation_faults.hip"))
def test_a_fault_is_named_with_its_line(hipcc, case):
    done = execute(hipcc.program("operation_faults.hip", "gfx1201"), case)
    report = re.search(r"operation_faults\.hip:(\d+): error: (.*)", done.stderr)
    assert report and done.returncode != 0, done.stderr
    before = (PROGRAMS / "operation_faults.hip").read_text().splitlines()[: int(report[1])]
    assert re.findall(r"CASE\((\w+)", "\n".join(before))[-1] == case
    assert before[-1].split("// ! ")[1] in report[2]


def test_a_constructor_that_would_never_run_is_refused(hipcc, tmp_path):
    source = tmp_path / "early.hip"
    source.write_text(
        "#define DEVICE __attribute__((device))\n"
        "DEVICE int count; struct Counted { DEVICE Counted() { ++count; } }; DEVICE Counted one;\n"
    )
    done = execute(HIPCC, "--genco", "-fgpu-allow-device-init", source, cwd=tmp_path)
    assert done.returncode == 1
    assert re.search("does not support .*early.hip, a constructor", done.stderr)


def test_every_file_of_a_program_has_dynamic_shared_memory(hipcc, tmp_path):
    kernel = "__global__ void {}() {{ extern __shared__ int room[]; room[0] = 1; }}\n"
    header = "#include <hip/hip_runtime.h>\n"
    (tmp_path / "first.hip").write_text(header + kernel.format("first"))
    main = "int main() { second<<<1, 1, 4>>>(); return hipDeviceSynchronize(); }"
    (tmp_path / "second.hip").write_text(header + kernel.format("second") + main)
    hipcc("first.hip", "second.hip", "-o", "both", cwd=tmp_path)
    done = execute(tmp_path / "both")
    assert (done.returncode, done.stderr) == (0, "")
