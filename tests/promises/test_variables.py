"""Each promised environment variable has its effect when it is set, and only then."""

import os
import pty
import subprocess
import sys
from unittest.mock import patch

import pytest

from hipclaim_runner.devices.discovery import Seat, VisibleGpu, place
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain
from promises import surface
from support.graphs import write_abs_sweep
from support.lanes import ON_MOODY, SWEEP, hipclaim, moody_suite, rows_of
from support.paths import TEST_ENGINES


def reports_go_there(folder):
    hipclaim(moody_suite(folder, "declines"), *ON_MOODY[:3], "--device", "host")
    return any(folder.glob("cache/reports/*.jsonl"))


def general_solver_is_chosen(folder):
    write_abs_sweep(folder, SWEEP, {"n8": ((8,), "float")})
    hipclaim(folder, *ON_MOODY, "--engine", f"{TEST_ENGINES}/toy/engine.py:Engine")
    return rows_of(folder)["n8"].solver == "general"


def compiler_is_missed(folder):
    return "no-such-c++" in hipclaim(moody_suite(folder, "fine"), *ON_MOODY).stdout


def rocm_is_missed(folder):
    offline = ("--device", "offline", "--arch", "gfx942")
    return "no-such-rocm" in hipclaim(moody_suite(folder, "fine"), *ON_MOODY, *offline).stdout


def hipcc_says(words):
    return lambda folder: words in hipclaim(folder, "hipcc", "--version").stdout


def runtime_says(words):
    """As it starts, and describes its device."""

    def has_effect(folder):
        try:
            library = find_toolchain().library
        except DeviceUnavailable as error:
            pytest.skip(str(error))
        script = (
            f"import ctypes; runtime = ctypes.CDLL({str(library)!r})\n"
            "runtime.hipclaim_lane_checks_all()\n"
            "runtime.hipGetDevicePropertiesR0600(ctypes.create_string_buffer(4096), 0)"
        )
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        return words in done.stderr

    return has_effect


def gpu_7_is_taken(folder):
    with patch(
        "hipclaim_runner.devices.amd.visible_gpus", lambda: [VisibleGpu(0, "gfx942", False)]
    ):
        return place("amd", None, (), Seat()).gpu == "7"


def broken_claim(folder, **variables):
    moody_suite(folder, "declines", claimed=["declines"])
    return hipclaim(folder, *ON_MOODY, **variables).stdout


def claim_is_annotated(folder):
    return "::error " in broken_claim(folder, GITHUB_ACTIONS=os.environ.get("GITHUB_ACTIONS", ""))


def summary_is_written(folder):
    broken_claim(folder, GITHUB_ACTIONS="true")
    return (folder / "summary.md").exists()


def file_is_named_from_the_workspace(folder):
    return f"file={folder.name}/sidecars/" in broken_claim(folder, GITHUB_ACTIONS="true")


def terminal_is_plain(folder):
    ours, theirs = pty.openpty()
    script = "from hipclaim.util.printing import say; say('words', 'red')"
    subprocess.run(
        [sys.executable, "-c", script], stdout=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        return terminal.read(100).strip() == b"words"


EFFECTS = {
    "HIPCLAIM_CACHE": ("cache", reports_go_there),
    "HIPCLAIM_DISABLE_SOLVERS": ("blocked", general_solver_is_chosen),
    "HIPCLAIM_ONLY_SOLVER": ("general", general_solver_is_chosen),
    "HIPCLAIM_ARCH": ("gfx000", hipcc_says("does not know gfx000")),
    "HIPCLAIM_IGNORE": ("races", runtime_says("switches off the check on races")),
    "HIPCLAIM_COMPUTE_UNITS": ("many", runtime_says("is many")),
    "HIPCLAIM_GPU_BYTES": ("many", runtime_says("is many")),
    "HIPCLAIM_GPUS": ("gfx000", runtime_says("is gfx000")),
    "HIPCLAIM_TOOLCHAIN": ("no-such-toolchain", hipcc_says("no-such-toolchain")),
    "CXX": ("no-such-c++", compiler_is_missed),
    "ROCM_PATH": ("no-such-rocm", rocm_is_missed),
    "HIP_VISIBLE_DEVICES": ("7", gpu_7_is_taken),
    "CUDA_VISIBLE_DEVICES": ("7", gpu_7_is_taken),
    "GITHUB_ACTIONS": ("true", claim_is_annotated),
    "GITHUB_STEP_SUMMARY": ("summary.md", summary_is_written),
    "GITHUB_WORKSPACE": ("..", file_is_named_from_the_workspace),
    "NO_COLOR": ("1", terminal_is_plain),
}


def test_every_promised_variable_is_tried():
    assert sorted(surface.recorded()["variables"]) == sorted(f"${name}" for name in EFFECTS)


@pytest.mark.slow
@pytest.mark.parametrize("is_set", [True, False], ids=["set", "unset"])
@pytest.mark.parametrize("name", EFFECTS)
def test_a_variable_has_its_effect(tmp_path, monkeypatch, name, is_set):
    value, has_effect = EFFECTS[name]
    for other in (name, "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(other, raising=False)
    if is_set:
        monkeypatch.setenv(name, value)
    assert has_effect(tmp_path) == is_set
