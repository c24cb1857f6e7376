"""Each fault is reported at its line, and nothing is in correct code."""

import os
import re

import pytest

from support.hip_programs import PROGRAMS, case_names, execute
from support.paths import PROJECT

pytestmark = pytest.mark.slow
BUILDS = [("gfx942", "-O3"), ("gfx1100", "-O0")]


def marks_of(name):
    """For each case, the lines at which it may be reported, and the words for each."""
    marks, case = {}, None
    for number, line in enumerate((PROGRAMS / name).read_text().splitlines(), 1):
        if begun := re.match(r"\w*CASE\((\w+)", line):
            case = begun[1]
        for named, words in re.findall(r"(?:@ (\w+) )?! ([^@]*[^@ ])", line.partition("// ")[2]):
            marks.setdefault(named or case, {})[number] = words
    return marks


@pytest.mark.parametrize("case", case_names("faults.hip"))
@pytest.mark.parametrize("build", BUILDS, ids="".join)
def test_a_fault_ends_the_program_with_its_line(hipcc, build, case):
    done = execute(hipcc.program("faults.hip", *build), case)
    report = re.search(r"faults\.hip:(\d+): error: (.*)", done.stderr, re.DOTALL)
    assert report and done.returncode == 1, done.stderr
    marks = marks_of("faults.hip")[case]
    assert int(report[1]) in marks, done.stderr
    assert re.search(marks[int(report[1])], report[2], re.DOTALL), done.stderr


@pytest.mark.parametrize("case", case_names("legal.hip"))
@pytest.mark.parametrize("build", BUILDS, ids="".join)
def test_legal_code_passes(hipcc, build, case):
    hipcc.passes("legal.hip", case, *build)


@pytest.mark.parametrize("case", case_names("streams.hip"))
def test_work_in_streams_passes_with_all_its_waits_and_with_no_fewer(hipcc, case):
    hipcc.passes("streams.hip", case)
    for line, words in marks_of("streams.hip").get(case, {}).items():
        done = execute(hipcc.program("streams.hip"), case, env=os.environ | {"WITHOUT": str(line)})
        assert done.returncode == 1, (line, done.stderr)
        assert re.search(f"error: race: {words}", done.stderr)


@pytest.mark.parametrize(
    ("ignored", "case", "status"),
    [
        ("races", "misses_the_second_barrier_with_equal_values", 0),
        ("races", "sums_unwritten_shared", 1),
        ("unwritten", "sums_unwritten_shared", 0),
        ("races,unwritten", "overruns_shared", 1),
        ("overruns", "overruns_shared", 2),
    ],
)
def test_a_check_can_be_switched_off_and_that_is_said(hipcc, ignored, case, status):
    program = hipcc.program("faults.hip", *BUILDS[0])
    done = execute(program, case, env=os.environ | {"HIPCLAIM_IGNORE": ignored})
    assert done.returncode == status and "HIPCLAIM_IGNORE" in done.stderr


def test_the_guides_example(hipcc, tmp_path):
    guide = (PROJECT / "docs" / "guide" / "programs.md").read_text()
    (tmp_path / "reverse.hip").write_text(re.search(r"```cpp\n(.*?)```", guide, re.DOTALL)[1])
    hipcc("--offload-arch=gfx942", "reverse.hip", "-o", "reverse", cwd=tmp_path)
    done = execute(tmp_path / "reverse")
    assert done.returncode == 1 and f"./reverse\n{done.stderr}```" in guide


def test_a_fault_within_rocprim_has_the_line_that_calls_it(hipcc, tmp_path):
    (tmp_path / "load.hip").write_text(
        "#include <hip/hip_runtime.h>\n"
        "#include <rocprim/block/block_load_func.hpp>\n"
        "__global__ void load(int* data) {\n"
        "  int items[2];\n"
        "  rocprim::block_load_direct_blocked(threadIdx.x, data, items);\n"
        "}\n"
        "int main() { int* data; if (!hipMalloc(&data, 4)) load<<<1, 1>>>(data); }\n"
    )
    hipcc("load.hip", "-o", "load", cwd=tmp_path)
    done = execute(tmp_path / "load")
    assert done.returncode == 1 and done.stderr.startswith("load.hip:5: error: illegal read")
