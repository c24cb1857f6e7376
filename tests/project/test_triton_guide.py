"""The guide to Triton as it is written, and the lanes that it mentions."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.devices.compile.rocm import find_rocm
from support.lanes import hipclaim
from support.paths import PROJECT

pytestmark = pytest.mark.slow

PAGE = (PROJECT / "docs/guide/triton.md").read_text()
FILE = re.compile(r"as `(\w+\.py)`:\n\n```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
STEP = re.compile(r"^```sh\n(.*?)^```\n\n```text\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture
def folder(torch, tmp_path):
    pytest.importorskip("triton", reason="Triton is not installed")
    shutil.copy(PROJECT / "examples/triton_kernel/kernel.py", tmp_path)
    for name, text in FILE.findall(PAGE):
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_kernel_gets_a_claim_in_under_15_lines(folder, toolchain):
    lines = [line for _, text in FILE.findall(PAGE) for line in text.splitlines() if line]
    assert 0 < len(lines) < 15
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "GITHUB_ACTIONS": ""}
    for (commands, shown), status in zip(STEP.findall(PAGE), (0, 1), strict=True):
        done = subprocess.run(
            ["bash", "-ec", commands], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        for line in shown.splitlines():
            assert line.removesuffix("...") in done.stdout
    [row] = Report.read(folder / "lane.jsonl").rows
    assert len(row.solvers) == 2 and f"`{row.solvers[0]}`" in PAGE


@pytest.mark.skipif(find_rocm() is None, reason="ROCm's hiprtc is absent: make rocm")
def test_an_offline_lane_builds_a_configuration_by_its_name(folder):
    (folder / "bundles").mkdir()
    hipclaim(folder, "add", "--ops", "ops.py", "--op", "Rms", "x=3x1100", "w=1100")
    solver = "rms_kernel:BLOCK=1024,num_warps=4,num_stages=3"
    lane = "run --ops ops.py --engine engine.py --device offline --arch gfx942 --report lane.jsonl"
    done = hipclaim(folder, *lane.split(), "--solver", solver)
    [row] = Report.read(folder / "lane.jsonl").rows
    assert row.outcome == "built", done.stdout
    [kernel] = row.kernels
    assert kernel.name == solver and kernel.vgprs > 0 and kernel.spilled_vgprs == 0
