"""How the `amd` device takes a runtime's refusals. test_amd.py runs this on the stand-in."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from hipclaim.engine.device import Buffer
from hipclaim_runner.case.memory.arena import Arena
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.discovery import Seat, place
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, DeviceUnavailable
from standin import code_object, runtime

VARIABLES = Path(__file__).with_name("kernels") / "variables.hip"


@pytest.fixture
def amd():
    with closing(open_device("amd")) as device:
        yield device


@pytest.fixture
def fail(monkeypatch):
    return lambda name, status: monkeypatch.setitem(runtime.failures, name, status)


def test_reads_the_properties(amd):
    assert (amd.target.arch, amd.target.wave_size, amd.busy_threads) == ("gfx942", 64, 64)
    assert amd.target.max_grid == runtime.host.target.max_grid


def test_says_what_weakens_its_results(monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")
    with closing(open_device("amd")) as device:
        stand_in, override = device.weakened
    assert "stand-in" in stand_in
    assert override == "HSA_OVERRIDE_GFX_VERSION=11.0.0"


def test_times_between_events(amd):
    # The stand-in's clock moves on by a millisecond with each handle that it gives out.
    assert amd.seconds_of(lambda: next(runtime.handles)) == 0.002


def test_no_device(fail):
    fail("hipGetDeviceCount", runtime.NO_DEVICE)
    with pytest.raises(DeviceUnavailable, match=r"finds no device.*rocminfo"):
        open_device("amd")


@pytest.mark.parametrize("call", ["hipMemGetAllocationGranularity", "hipMemCreate", "hipMemMap"])
def test_opens_without_virtual_memory(fail, call):
    fail(call, runtime.NOT_SUPPORTED)
    with closing(open_device("amd")) as device:
        assert device.pages is None
        device.synchronize()


def test_a_launch_that_the_runtime_refuses(amd, fail):
    kernel = amd.compile(VARIABLES).kernel("reset")
    fail("hipModuleLaunchKernel", runtime.INVALID_VALUE)
    message = r"hipModuleLaunchKernel failed with hipErrorInvalidValue \(1\): the stand-in refuses"
    for step in (lambda: kernel.launch((1,), (1,), []), amd.synchronize):
        with pytest.raises(DeviceError, match=message):
            step()
    amd.synchronize()


@pytest.mark.parametrize("before_rocm_7", [False, True])
def test_the_error_that_a_compiled_library_left_behind(amd, monkeypatch, before_rocm_7):
    monkeypatch.setattr(runtime.state, "forgets_errors", before_rocm_7)
    runtime.state.last_error = runtime.INVALID_VALUE
    amd.free(amd.allocate(4))
    with pytest.raises(DeviceError, match="an earlier call or launch failed"):
        amd.synchronize()
    amd.synchronize()


def test_opens_without_virtual_memory_that_holds_nothing(monkeypatch):
    monkeypatch.setattr(runtime, "hipMemsetD8", lambda: 0)
    with closing(open_device("amd")) as device:
        assert device.pages is None


@pytest.mark.parametrize("placement", ["start", "end", "aligned"])
@pytest.mark.parametrize(
    "starts", [(0, 2**23 - 8, 2**24), (0, 8192, 2**23 - 8), (0, 4096, 8192, 16384)]
)
def test_a_sparse_buffer_whose_parts_take_unequal_numbers_of_pages(amd, starts, placement):
    arena, granule = Arena(amd, 0), amd.pages.granule
    region = arena.place(tuple((start, 16) for start in starts), 16, placement)
    for start in starts:
        amd.set_bytes(region.address + start, 7, 16)
        assert amd.read(region.address + start, 16).tolist() == [7] * 16
    assert region.address - region.islands[0][0] < granule
    assert sum(region.islands[-1]) - (region.address + region.nbytes) < granule
    arena.release()


def test_a_kernel_straight_after_a_mapping_on_rdna_4(monkeypatch):
    monkeypatch.setattr(runtime, "visible", lambda: ["gfx1201"])
    with closing(open_device("amd")) as device:
        report, arena = device.compile(VARIABLES).kernel("report"), Arena(device, 0)
        out = Buffer(arena.place(((0, 4),), 4, "start").address, 4)
        report.launch((1,), (1,), [out])
        assert device.read(out.address, 4).any()
        arena.release()


def test_waits_before_it_unloads_a_module(amd):
    amd.compile(VARIABLES).kernel("reset").launch((1,), (1,), [])
    amd.unload(amd.images.pop())
    assert not runtime.state.queued


def test_a_gpu_that_is_listed_twice_counts_once(monkeypatch):
    monkeypatch.setattr(runtime, "visible", runtime.visible.__wrapped__)
    monkeypatch.setenv("HIPCLAIM_TEST_GPUS", "gfx942,gfx942,gfx942")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "2,2,0")
    assert [place("amd", None, (), Seat(number, 2)).gpu for number in (0, 1)] == ["2", "0"]


def test_a_setting_that_changes_the_code_is_part_of_the_compilers_version(amd, monkeypatch):
    monkeypatch.setenv("GPU_ENABLE_WGP_MODE", "0")
    with closing(open_device("amd")) as other:
        assert other.compiler.version == f"{amd.compiler.version} GPU_ENABLE_WGP_MODE=0"


def test_any_error_of_a_device_that_cannot_wait_is_a_fault(amd, fail):
    fail("hipDeviceSynchronize", runtime.ILLEGAL_ADDRESS)
    fail("hipMalloc", runtime.OUT_OF_MEMORY)
    with pytest.raises(DeviceFault):
        amd.allocate(1)
    with pytest.raises(DeviceFault) as fault:
        amd.synchronize()
    assert fault.value.kind == "illegal_access"


def test_variables_keep_their_values_when_a_template_is_instantiated(amd):
    def variable():
        return amd.variable(amd.images[-1], code_object.VARIABLE.decode())

    module = amd.compile(VARIABLES, {"STAND_IN_VARIABLE": True})
    before = variable()
    amd.write(before[0], np.uint8([1, 2, 3, 4]))
    module.kernel("advance<1>")
    assert variable() != before
    assert amd.read(*variable()).tolist() == [1, 2, 3, 4]
    assert amd.variable(amd.images[-1], "absent") is None
    amd.synchronize()
