"""The `amd` device through the real hip-python. A process keeps the first runtime that it finds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import standin

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent

pytest.importorskip("hip", reason="hip-python is absent")


def test_on_the_stand_in_runtime(tmp_path):
    if not shutil.which("c++"):
        pytest.skip("there is no c++ to build the stand-in runtime")
    files = [HERE / "test_contract.py", HERE / "amd_on_standin.py"]
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "standin.runtime", "-k", "amd", *files],
        capture_output=True,
        text=True,
        env=standin.environment(tmp_path),
    )
    assert child.returncode == 0, child.stdout + child.stderr
    assert "no GPU" not in child.stdout
    assert "no virtual memory" not in child.stdout


def test_a_missing_library_is_told_from_one_that_does_not_load(tmp_path):
    def refusal():
        script = "from hipclaim_runner.devices import open_device; open_device('amd')"
        paths = {"ROCM_PATH": str(tmp_path), "LD_LIBRARY_PATH": str(tmp_path / "lib")}
        child = subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | paths
        )
        return child.stderr.strip().rpartition("\n")[2]

    if "library" not in (missing := refusal()):
        pytest.skip("ROCm is on the system's library path")
    assert "DeviceUnavailable: the HIP runtime library was not found: install ROCm" in missing
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libamdhip64.so").write_text("not a library")
    assert "does not load" in refusal()
