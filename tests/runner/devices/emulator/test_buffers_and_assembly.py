import re

import pytest

from support.hip_programs import PROGRAMS, case_names, execute

pytestmark = pytest.mark.slow

ARCHS = {"buffers.hip": ("gfx950", "gfx1100"), "assembly.hip": ("gfx942", "gfx1201")}
REPORTS = {
    "buffers.hip": {
        "bad_range_past_the_allocation": "illegal read of 16 bytes",
        "bad_race": "race",
        "bad_alignment": "misaligned",
        "bad_swizzle": "does not support a buffer resource that swizzles",
        "bad_overrun_of_shared": "staged",
    },
    "assembly.hip": {
        "bad_mnemonic": "does not support the assembly `s_sethalt 1`",
        "bad_target": "`s_wait_loadcnt 0`, which is no instruction of gfx942",
        "bad_modifier": "`v_mul_f32 %0, %0, %0 mul:2`, because of `mul`",
        "bad_operands": "does not support the assembly `v_mul_f32 %0, %0`",
        "bad_label": "does not support the assembly `again: s_branch again`",
        "bad_register": "`v_mov_b32 %0, v7`, which reads a register that this block has not",
        "bad_exec_left": "after which `exec` is not restored",
        "bad_exec_set": "sets `exec` to other lanes than it began with",
        "bad_shared_address": "counts on where shared memory starts",
        "bad_wait": "used before any wait for it",
        "bad_overrun": "illegal write of 4 bytes",
    },
}


def cases(are_bad):
    return [
        (name, case, arch)
        for name, archs in ARCHS.items()
        for case in case_names(name)
        if case.startswith("bad_") == are_bad
        for arch in (archs[:1] if are_bad or case.startswith("to_") else archs)
    ]


@pytest.mark.parametrize(("name", "case", "arch"), cases(are_bad=False))
def test_results(hipcc, name, case, arch):
    hipcc.passes(name, case, arch)


@pytest.mark.parametrize(("name", "case", "arch"), cases(are_bad=True))
def test_a_report_names_the_cause_and_its_line(hipcc, name, case, arch):
    done = execute(hipcc.program(name, arch), case)
    assert done.returncode and REPORTS[name][case] in done.stderr, done.stderr
    line = int(re.search(rf"{name}:(\d+)", done.stderr)[1])
    source = "\n".join((PROGRAMS / name).read_text().splitlines()[:line])
    assert re.findall(r"CASE\((\w+)", source)[-1] == case
