"""How the `amd` device takes a runtime's ways. test_amd.py runs this on the emulator's runtime.

What only AMD's runtime does is played by wrapping hip-python's functions.
"""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hip import hip

from hipclaim_runner.case.memory.arena import Arena
from hipclaim_runner.devices import amd as amd_module
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, DeviceUnavailable
from support.emulated_amd import refusal

VARIABLES = Path(__file__).with_name("kernels") / "variables.hip"


@pytest.fixture
def amd():
    with closing(open_device("amd")) as device:
        yield device


@pytest.fixture
def fail(monkeypatch):
    return lambda name, error: monkeypatch.setattr(hip, name, refusal(error))


@pytest.fixture
def record(monkeypatch):
    """Given functions' names, returns the list to which each call adds its name and arguments."""
    calls = []

    def wrap(name, real):
        monkeypatch.setattr(hip, name, lambda *args: (calls.append((name, *args)), real(*args))[1])

    def record(*names):
        for name in names:
            wrap(name, getattr(hip, name))
        return calls

    return record


def test_reads_the_properties(amd):
    assert (amd.target.arch, amd.target.wave_size, amd.busy_threads) == ("gfx942", 64, 8 * 2048)
    assert amd.target.max_grid == (2**31 - 1, 65536, 65536)


def test_says_what_weakens_its_results(monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")
    with closing(open_device("amd")) as device:
        stand_in, override = device.weakened
    assert stand_in.startswith("a stand-in runtime (hipclaim's stand-in for gfx942")
    assert override == "HSA_OVERRIDE_GFX_VERSION=11.0.0"


def test_times_between_events(amd, monkeypatch, record):
    monkeypatch.setattr(hip, "hipEventElapsedTime", lambda *_: (hip.hipError_t.hipSuccess, 2.0))
    calls = record("hipEventRecord", "hipEventElapsedTime")
    assert amd.seconds_of(lambda: calls.append("work")) == 0.002
    (_, start, _), work, (_, stop, _), asked = calls
    assert (work, asked) == ("work", ("hipEventElapsedTime", start, stop))


def test_too_old_a_runtime(monkeypatch):
    monkeypatch.setattr(hip, "hipRuntimeGetVersion", lambda: (hip.hipError_t.hipSuccess, 50731921))
    with pytest.raises(DeviceUnavailable, match="the runtime is HIP 5: install ROCm 6 or later"):
        open_device("amd")


def test_no_device(fail):
    fail("hipGetDeviceCount", "hipErrorNoDevice")
    with pytest.raises(DeviceUnavailable, match=r"finds no device.*rocminfo"):
        open_device("amd")


@pytest.mark.parametrize("call", ["hipMemGetAllocationGranularity", "hipMemCreate", "hipMemMap"])
def test_opens_without_virtual_memory(fail, call):
    fail(call, "hipErrorNotSupported")
    with closing(open_device("amd")) as device:
        assert device.pages is None
        device.synchronize()


def test_a_launch_that_the_runtime_refuses(amd, fail):
    kernel = amd.compile(VARIABLES).kernel("reset")
    fail("hipModuleLaunchKernel", "hipErrorInvalidValue")
    message = r"hipModuleLaunchKernel failed with hipErrorInvalidValue \(1\): invalid argument"
    for step in (lambda: kernel.launch((1,), (1,), []), amd.synchronize):
        with pytest.raises(DeviceError, match=message):
            step()
    amd.synchronize()


@pytest.mark.parametrize("before_rocm_7", [False, True])
def test_the_error_that_a_compiled_library_left_behind(amd, monkeypatch, before_rocm_7):
    allocate = hip.hipMalloc
    if before_rocm_7:
        monkeypatch.setattr(
            hip, "hipMalloc", lambda size: (hip.hipGetLastError(), allocate(size))[1]
        )
    hip.hipSetDevice(7)
    amd.free(amd.allocate(4))
    with pytest.raises(DeviceError, match="an earlier call or launch failed"):
        amd.synchronize()
    amd.synchronize()


def test_opens_without_virtual_memory_that_holds_nothing(fail):
    fail("hipMemsetD8", "hipSuccess")
    with closing(open_device("amd")) as device:
        assert device.pages is None


@pytest.mark.parametrize("placement", ["start", "end", "aligned"])
@pytest.mark.parametrize(
    "starts", [(0, 2**23 - 8, 2**24), (0, 8192, 2**23 - 8), (0, 4096, 8192, 16384)]
)
def test_a_sparse_buffer_whose_parts_take_unequal_numbers_of_pages(amd, record, starts, placement):
    arena, granule, calls = Arena(amd, 0), amd.pages.granule, record("hipMemMap")
    region = arena.place(tuple((start, 16) for start in starts), 16, placement)
    assert len({size for _, _, size, *_ in calls}) == 1  # As ROCm 7.0 to 7.2 need.
    for start in starts:
        amd.set_bytes(region.address + start, 7, 16)
        assert amd.read(region.address + start, 16).tolist() == [7] * 16
    assert region.address - region.islands[0][0] < granule
    assert sum(region.islands[-1]) - (region.address + region.nbytes) < granule
    arena.release()


@pytest.mark.parametrize(("arch", "seconds"), [("gfx1201", 0.002), ("gfx1100", 0)])
def test_waits_after_a_mapping_on_rdna_4(monkeypatch, record, arch, seconds):
    class Renamed:
        gcnArchName = arch

        def __init__(self, *args, real=amd_module._properties):
            self.found = real(*args)

        def __getattr__(self, name):
            return getattr(self.found, name)

    monkeypatch.setattr(amd_module, "_properties", Renamed)
    calls = record("hipMemSetAccess")
    monkeypatch.setattr(time, "sleep", calls.append)
    open_device("amd").close()
    assert (calls[0][0], calls[1:]) == ("hipMemSetAccess", [seconds])


def test_waits_before_it_unloads_a_module_or_unmaps(amd, record):
    amd.compile(VARIABLES)
    address = amd.pages.reserve(amd.pages.granule)
    amd.pages.map(address, amd.pages.granule)
    calls = record("hipDeviceSynchronize", "hipModuleUnload", "hipMemUnmap", "hipMemRelease")
    amd.unload(amd.images.pop())
    amd.pages.unmap(address, amd.pages.granule)
    assert " ".join(name.removeprefix("hip") for name, *_ in calls) == (
        "DeviceSynchronize ModuleUnload DeviceSynchronize MemUnmap MemRelease"
    )


def test_a_gpu_that_is_listed_twice_counts_once(monkeypatch):
    monkeypatch.setenv("HIPCLAIM_GPUS", "gfx942,gfx942,gfx942")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "2,2,0")
    script = (
        "from hipclaim_runner.devices.discovery import Seat, place\n"
        "print(*(place('amd', None, (), Seat(number, 2)).gpu for number in (0, 1)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"2 0\n"


def test_a_setting_that_changes_the_code_is_part_of_the_compilers_version(amd, monkeypatch):
    monkeypatch.setenv("GPU_ENABLE_WGP_MODE", "0")
    with closing(open_device("amd")) as other:
        assert other.compiler.version == f"{amd.compiler.version} GPU_ENABLE_WGP_MODE=0"


def test_any_error_of_a_device_that_cannot_wait_is_a_fault(amd, fail):
    fail("hipDeviceSynchronize", "hipErrorIllegalAddress")
    fail("hipMalloc", "hipErrorOutOfMemory")
    with pytest.raises(DeviceFault):
        amd.allocate(1)
    with pytest.raises(DeviceFault) as fault:
        amd.synchronize()
    assert fault.value.kind == "illegal_access"


def test_variables_keep_their_values_when_a_template_is_instantiated(amd):
    def variable():
        return amd.variable(amd.images[-1], "counter")

    module = amd.compile(VARIABLES)
    before = variable()
    amd.write(before[0], np.uint8([1, 2, 3, 4]))
    module.kernel("advance<1>")
    assert variable() != before
    assert amd.read(*variable()).tolist() == [1, 2, 3, 4]
    assert amd.variable(amd.images[-1], "absent") is None
    amd.synchronize()
