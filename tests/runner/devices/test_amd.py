"""The `amd` device through the real hip-python. A process keeps the first runtime that it finds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.worker import Spec, Worker
from hipclaim_runner.worker.messages import WorkerError
from support.emulated_amd import variables_for
from support.lanes import hipclaim, moody_suite

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent

pytest.importorskip("hip", reason="hip-python is absent")


@pytest.fixture
def on_emulator(toolchain, monkeypatch):
    """For the processes that a test starts."""
    for name, value in variables_for(toolchain).items():
        monkeypatch.setenv(name, value)


@pytest.mark.slow
@pytest.mark.usefixtures("on_emulator")
def test_on_the_emulators_runtime():
    files = [HERE / "test_contract.py", HERE / "amd_on_emulator.py"]
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-k", "amd", *files],
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout + child.stderr
    assert "no GPU" not in child.stdout
    assert "no virtual memory" not in child.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("on_emulator")
def test_a_lane_on_the_emulators_runtime_is_no_evidence(tmp_path):
    moody_suite(tmp_path, "fine1")
    lane = ("--engine", "moody/engine.py", "--device", "amd", "--report", "lane.jsonl")
    done = hipclaim(tmp_path, "run", *lane)
    assert "Weakened, so no evidence for a claim: a stand-in runtime" in done.stdout
    assert [row.outcome for row in Report.read(tmp_path / "lane.jsonl").rows] == ["verified"]
    assert "ran on a stand-in runtime" in hipclaim(tmp_path, "harvest", "lane.jsonl").stdout
    assert not [path for path in tmp_path.rglob("*.json") if "gfx942" in path.read_text()]


@pytest.mark.usefixtures("on_emulator")
def test_auto_never_takes_the_emulators_runtime_for_a_gpu(tmp_path):
    with Worker(Spec(None)) as worker:
        assert worker.open().kind != "amd"
        assert "only --device amd takes that" in worker.passed_over["amd"]
    with (
        Worker(Spec(None, arch="gfx942")) as worker,
        pytest.raises(DeviceUnavailable, match="stand-in"),
    ):
        worker.open()
    shown = hipclaim(tmp_path, "devices").stdout
    assert "amd: gfx942" in shown
    assert "--device auto takes amd" not in shown


@pytest.mark.usefixtures("on_emulator")
def test_the_offline_device_refuses_the_emulators_compiler():
    with (
        Worker(Spec(None, "offline", "gfx942")) as worker,
        pytest.raises(DeviceUnavailable, match="has found hipclaim's emulator"),
    ):
        worker.open()


@pytest.fixture
def bundled(toolchain, tmp_path):
    """A second runtime, such as comes with PyTorch or with ROCm from pip."""
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle" / "libhiprtc.so").symlink_to(toolchain.library.name)
    return shutil.copy(toolchain.library, tmp_path / "bundle")


BRINGS_A_RUNTIME = """
import ctypes

class Engine:
    name = "BRINGER"
    check = build = lambda self, graph, target: None

    def {when}(self, device=None):
        ctypes.CDLL({library!r})

    def versions(self):
        with open("/proc/self/maps") as maps:
            return {{"runtimes": {{line.split()[-1] for line in maps if "libamdhip64" in line}}}}
"""


@pytest.mark.usefixtures("on_emulator")
def test_the_device_shares_the_runtime_that_an_engine_brings(bundled, tmp_path):
    pytest.importorskip("rocm.bindings", reason="hip-python 7 needs LD_LIBRARY_PATH for that")

    def opened(when):
        (tmp_path / "engine.py").write_text(BRINGS_A_RUNTIME.format(library=bundled, when=when))
        with Worker(Spec(str(tmp_path / "engine.py"), "amd")) as worker:
            return worker.open()

    assert opened("__init__").versions["runtimes"] == str({bundled})
    with pytest.raises(WorkerError, match=f"has loaded a second HIP runtime: .*{bundled}"):
        opened("open")


@pytest.mark.usefixtures("torch")
def test_torch_engine_loads_pytorch_as_it_is_created():
    script = (
        "import sys; from hipclaim_runner.engines.loading import load_engine\n"
        "load_engine('TORCH_ENGINE'); print('torch._C' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"True\n"


@pytest.mark.usefixtures("on_emulator")
def test_rocm_path_wins_over_a_rocm_from_pip(toolchain, bundled, tmp_path, monkeypatch):
    def runtimes():
        script = (
            "from hipclaim_runner.devices import open_device; open_device('amd')\n"
            "from hipclaim_runner.devices.compile import rocm; print(*rocm.loaded_runtimes())"
        )
        return subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, text=True
        ).strip()

    pytest.importorskip("rocm.bindings", reason="this hip-python knows no ROCm from pip")
    (tmp_path / "rocm_sdk.py").write_text(f"def find_libraries(name): return [{bundled!r}]")
    assert runtimes() == str(toolchain.library.resolve())
    monkeypatch.delenv("ROCM_PATH")
    assert runtimes() == bundled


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
