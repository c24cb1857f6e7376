import os

import pytest

from hipclaim.ops.registry import known_ops
from hipclaim_reference.ops.base import reference_for
from hipclaim_runner.devices import KINDS, open_device
from hipclaim_runner.devices.errors import DeviceUnavailable
from support.emulated_amd import variables_for
from support.lanes import hipclaim

pytestmark = pytest.mark.slow


def test_it_says_what_opens_and_why_the_rest_does_not(tmp_path):
    done = hipclaim(tmp_path, "devices")
    opened = []
    for kind in KINDS:
        try:
            device = open_device(kind)
        except DeviceUnavailable as error:
            assert f"{kind}: unavailable\n  {str(error).splitlines()[0]}" in done.stdout
        else:
            opened.append(kind)
            assert f"{kind}: {device.target.arch}\n  {device.name}" in done.stdout
            device.close()
    assert done.stdout.endswith(f"--device auto takes {opened[0]}.\n")
    assert done.returncode == 0


def self_test(folder, *flags, prelude="", every_op=False, **variables):
    """The status, and each test's line by its title. `prelude` runs first in every worker."""
    (folder / "sitecustomize.py").write_text(
        WITH_PRELUDE.format(prelude) + ("" if every_op else ONE_OP)
    )
    paths = os.pathsep.join(filter(None, [str(folder), variables.get("PYTHONPATH")]))
    done = hipclaim(folder, "devices", "--self-test", *flags, **variables | {"PYTHONPATH": paths})
    lines = [line for line in done.stdout.splitlines() if line[6:8] == "  " and line[0] != " "]
    assert lines, done.stdout
    return done.returncode, {line[8:].partition(":")[0]: line for line in lines}


WITH_PRELUDE = """
import sys

if "hipclaim_runner.worker.fork_server" in sys.orig_argv:
    exec({!r}, {{}})
"""

# Compiling every op's references again would add a minute, and show nothing more of a device.
ONE_OP = """
from hipclaim_runner.self_test import on_cases

def cases_by_op(suite, real=on_cases.cases_by_op):
    return {"ConvolutionFwd": real(suite)["ConvolutionFwd"]}

on_cases.cases_by_op = cases_by_op
"""


def not_ok(lines):
    return {title: line for title, line in lines.items() if not line.startswith("ok")}


def test_the_self_test_passes_and_covers_every_op_with_references(tmp_path, each_kind):
    status, lines = self_test(tmp_path, "--device", each_kind.kind, every_op=True)
    assert (status, not_ok(lines)) == (0, {})
    ops = [op for op in known_ops().values() if (both := reference_for(op)) and both.has_kernels]
    assert {f"references for {op.name}" for op in ops} <= set(lines)


NO_PAGES = """
from hip import hip
hip.hipMemAddressReserve = lambda *_: (hip.hipError_t.hipErrorNotSupported, None)
"""


@pytest.mark.slow
@pytest.mark.parametrize("has_pages", [True, False])
def test_the_self_test_on_the_emulators_runtime(tmp_path, toolchain, has_pages):
    prelude, variables = "" if has_pages else NO_PAGES, variables_for(toolchain)
    status, lines = self_test(tmp_path, "--device", "amd", prelude=prelude, **variables)
    assert status == 0, lines
    assert set(not_ok(lines)) == (set() if has_pages else {"guard pages", "far offsets"})
    assert all("not offered here" in line for line in not_ok(lines).values())


BROKEN_DEVICE = """
import os
from hipclaim_reference import evaluate
from hipclaim_runner.case import execution
from hipclaim_runner.case.memory import arena
from hipclaim_runner.self_test import probes

place, on_cpu = arena.Arena.place, evaluate.on_cpu
arena.Arena.place = lambda self, parts, alignment, *_: place(self, parts, alignment, "aligned")
execution.Execution.memory_faults = lambda self: []
evaluate.on_cpu = lambda *args: {
    uid: (2 * value, bound) for uid, (value, bound) in on_cpu(*args).items()
}
probes.wavefront = lambda prepared, progress: os.abort()
"""


def test_the_self_test_reports_what_is_broken_and_outlives_its_worker(tmp_path):
    status, lines = self_test(tmp_path, "--arch", "host-wave32", prelude=BROKEN_DEVICE)
    references = {title for title in lines if title.startswith("references")}
    assert status == 1
    assert set(not_ok(lines)) == {"wavefront width", "guard pages", "poison", *references}
    assert "SIGABRT" in lines["wavefront width"]
    assert "no fault from a read just past the start" in lines["guard pages"]
    assert "exited" not in lines["poison"]
    assert all("disagree" in lines[title] for title in references)
