"""Each fault is reported at its line, and nothing is in correct code."""

import re

import pytest

from hip_programs import PROGRAMS, case_names, execute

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
