"""The `amd` device: the HIP runtime, through hip-python 7 or 10."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from ctypes import c_size_t, c_uint, c_void_p
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import FindingKind
from hipclaim.claims.report import STAND_IN
from hipclaim.engine.device import Target
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile.hiprtc import (
    Hiprtc,
    bindings,
    kernel_notes,
    needs_of,
    parameter_sizes,
    unloadable,
)
from hipclaim_runner.devices.compile.rocm import loaded_runtimes
from hipclaim_runner.devices.compile.rtc import text_of
from hipclaim_runner.devices.discovery import VisibleGpu
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, DeviceUnavailable, OutOfMemory
from hipclaim_runner.devices.gpu import Function, Gpu, Image
from hipclaim_runner.devices.launch import Dim3, Shape

_OLDEST_HIP = 6  # It changed the layout of the device's properties.
_FAULTS = {"hipErrorIllegalAddress": FindingKind.ILLEGAL_ACCESS, "hipErrorAssert": FindingKind.TRAP}
# On RDNA 4 a kernel is reported to read zeros, and lose its writes, this soon after a mapping.
_SECONDS_TO_SETTLE = {"gfx1200": 0.002, "gfx1201": 0.002}
# The parameters of the functions that hip-python lacks.
_UNBOUND = {
    "hipExtModuleLaunchKernel": (c_void_p, *[c_uint] * 6, c_size_t, *[c_void_p] * 5, c_uint),
}


def open_device(arch: str | None) -> Backend:
    try:
        return Amd(Driver())
    except DeviceError as error:
        raise DeviceUnavailable(f"{error}; check the driver with: rocminfo") from error


def visible_gpus() -> list[VisibleGpu]:
    try:
        call = Driver()
        found = [_properties(call, number) for number in range(call("hipGetDeviceCount"))]
    except DeviceError as error:
        raise DeviceUnavailable(f"{error}; check the driver with: rocminfo") from error
    return [
        VisibleGpu(number, text_of(gpu.gcnArchName).partition(":")[0], bool(gpu.integrated))
        for number, gpu in enumerate(found)
    ]


def _properties(call: "Driver", number: int) -> Any:
    try:
        return call("hipGetDeviceProperties", number)
    except TypeError:  # hip-python 7 fills a structure of ours.
        found = call.api.hipDeviceProp_t()
        call("hipGetDeviceProperties", found, number)
        return found


@cache
def _unbound(name: str) -> Any:
    function = getattr(ctypes.CDLL(str(loaded_runtimes()[0])), name)
    function.argtypes = _UNBOUND[name]
    return function


class Driver:
    """The runtime's calls, checked."""

    def __init__(self) -> None:
        hip, _ = bindings()
        self.api = hip
        self.has_context = False
        self._stray_error: Any = None
        try:
            status, devices = hip.hipGetDeviceCount()
        except RuntimeError as error:
            raise unloadable("HIP runtime", error) from error
        if status == hip.hipError_t.hipErrorNoDevice or not (status or devices):
            raise DeviceUnavailable(
                "the HIP runtime finds no device: check HIP_VISIBLE_DEVICES, and run rocminfo "
                "(in a container: docker run --device /dev/kfd --device /dev/dri)"
            )
        self.check("hipGetDeviceCount", status)
        if (major := self("hipRuntimeGetVersion") // 10**7) < _OLDEST_HIP:
            raise DeviceUnavailable(
                f"the runtime is HIP {major}: install ROCm {_OLDEST_HIP} or later"
            )
        self._stray_error = None  # Whatever was left before the device was opened.

    def __call__(self, name: str, *args: object) -> Any:
        status, *results = self.unchecked(name, *args)
        self.check(name, status)
        return results[0] if len(results) == 1 else results

    def unchecked(self, name: str, *args: object) -> Any:
        self._keep_stray_error()  # Before ROCm 7, any call that succeeds clears it.
        try:
            if name in _UNBOUND:
                return (self.api.hipError_t(_unbound(name)(*args)),)
            return getattr(self.api, name)(*args)
        except (RuntimeError, AttributeError) as error:  # The library lacks the function.
            raise DeviceError(f"{name} failed: {error}") from error

    def check(self, name: str, status: Any) -> None:
        if not status:
            return
        text = text_of(self.api.hipGetErrorString(status)[1])
        message = f"{name} failed with {status.name} ({int(status)}): {text}"
        self.forget_error()
        # A failed wait is a kernel's fault. So is any error after which the device cannot wait.
        waited = name == "hipDeviceSynchronize"
        if waited or (self.has_context and self.api.hipDeviceSynchronize()[0]):
            raise DeviceFault(message, _FAULTS.get(status.name))
        if status == self.api.hipError_t.hipErrorOutOfMemory:
            raise OutOfMemory(message)
        raise DeviceError(message)

    def forget_error(self) -> None:
        """Clear an error that we have dealt with, lest it be blamed on the next launch."""
        self.api.hipGetLastError()

    def check_stray_error(self) -> None:
        """Raise the first error of another's call, such as a compiled library's launch."""
        status, self._stray_error = self._stray_error, None
        self.check("an earlier call or launch", status)

    def _keep_stray_error(self) -> None:
        (status,) = self.api.hipGetLastError()
        if not self._stray_error and status != self.api.hipError_t.hipErrorNotReady:
            self._stray_error = status


class Amd(Gpu):
    kind = "amd"

    def __init__(self, call: Driver) -> None:
        self._call = call
        call("hipSetDevice", 0)
        call.has_context = True
        found = _properties(call, 0)
        with_features = text_of(found.gcnArchName)
        self.name = f"{text_of(found.name)}, {with_features}"
        self.target = Target(
            arch=with_features.partition(":")[0],
            platform="windows" if sys.platform == "win32" else "linux",
            wave_size=found.warpSize,
            max_block_threads=found.maxThreadsPerBlock,
            max_block=tuple(found.maxThreadsDim),
            max_grid=tuple(found.maxGridSize),
            max_shared_bytes=found.sharedMemPerBlock,
        )
        self.memory_bytes = found.totalGlobalMem
        self.busy_threads = found.multiProcessorCount * found.maxThreadsPerMultiProcessor
        compiler = Hiprtc(with_features)
        if compiler.is_emulators:
            self.weakened += (f"{STAND_IN} ({self.name})",)
        if override := os.environ.get("HSA_OVERRIDE_GFX_VERSION"):
            self.weakened += (f"HSA_OVERRIDE_GFX_VERSION={override}",)
        self._release = compiler.release
        super().__init__(compiler)
        # Virtual memory is in beta, and absent from some systems: only a trial tells.
        with suppress(DeviceError):
            self.pages = AmdPages(call, _SECONDS_TO_SETTLE.get(self.target.arch, 0)).tried()

    def allocate(self, nbytes: int) -> int:
        return int(self._call("hipMalloc", max(nbytes, 1)))

    def free(self, address: int) -> None:
        self._call("hipFree", int(address))

    def write(self, address: int, data: NDArray[Any]) -> None:
        if data.nbytes:
            data = np.ascontiguousarray(data)
            self._call("hipMemcpyHtoD", int(address), data.ctypes.data, data.nbytes)

    def read(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        data = np.empty(nbytes, np.uint8)
        if nbytes:
            self._call("hipMemcpyDtoH", data.ctypes.data, int(address), nbytes)
        return data

    def set_bytes(self, address: int, byte: int, nbytes: int) -> None:
        if nbytes:
            self._call("hipMemsetD8", int(address), byte, nbytes)

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        self._call("hipMemcpyDtoDAsync", int(target), int(source), nbytes, None)

    def load(self, code: bytes) -> object:
        return self._call("hipModuleLoadData", code)

    def unload(self, image: Image) -> None:
        self._call("hipDeviceSynchronize")  # Its kernels may still be queued.
        self._call("hipModuleUnload", image.handle)

    def function(self, image: Image, symbol: str) -> Function:
        note = kernel_notes(image.program.code)[symbol]
        handle = self._call("hipModuleGetFunction", image.handle, symbol.encode())
        return Function(handle, parameter_sizes(note), needs_of(note))

    def variable(self, image: Image, symbol: str) -> tuple[int, int] | None:
        status, address, size = self._call.unchecked(
            "hipModuleGetGlobal", image.handle, symbol.encode()
        )
        if status == self._call.api.hipError_t.hipErrorNotFound:
            self._call.forget_error()
            return None
        self._call.check("hipModuleGetGlobal", status)
        return int(address), size

    def enqueue(
        self, function: Function, grid: Dim3, block: Dim3, shared_bytes: int, arguments: int
    ) -> None:
        shape = (*grid, *block, shared_bytes)
        pointers = c_void_p(arguments)
        self._call("hipModuleLaunchKernel", function.handle, *shape, None, pointers, None)

    def enqueue_partial(
        self, function: Function, shape: Shape, shared_bytes: int, arguments: int
    ) -> None:
        handle: Any = function.handle
        sizes = (*shape.threads(), *shape.block, shared_bytes)
        unused = (None, None, None, 0)  # Packed arguments, two events and flags.
        self._call("hipExtModuleLaunchKernel", int(handle), *sizes, None, arguments, *unused)

    def wait(self) -> None:
        self._call("hipDeviceSynchronize")
        self._call.check_stray_error()

    @cached_property
    def _events(self) -> tuple[object, object]:
        return self._call("hipEventCreate"), self._call("hipEventCreate")

    def seconds_of(self, work: Callable[[], object]) -> float:
        start, stop = self._events
        self._call("hipEventRecord", start, None)
        work()
        self._call("hipEventRecord", stop, None)
        self.synchronize()
        return float(self._call("hipEventElapsedTime", start, stop)) / 1000

    def versions(self) -> dict[str, str]:
        return {
            "compiler": self.compiler.version,
            "runtime": f"HIP {self._release}",
            "hip-python": version("hip-python"),
        }


class AmdPages:
    # In ROCm 7.0 to 7.2, hipMemSetAccess checks a part's size against those of its neighbours.
    one_size_a_range = True

    def __init__(self, call: Driver, seconds_to_settle: float) -> None:
        self._call, api = call, call.api
        self._seconds_to_settle = seconds_to_settle
        self._kind = api.hipMemAllocationProp()
        self._kind.type = api.hipMemAllocationType.hipMemAllocationTypePinned
        self._access = api.hipMemAccessDesc()
        self._access.flags = api.hipMemAccessFlags.hipMemAccessFlagsProtReadWrite
        for location in (self._kind.location, self._access.location):
            location.type = api.hipMemLocationType.hipMemLocationTypeDevice
            location.id = 0
        smallest = api.hipMemAllocationGranularity_flags.hipMemAllocationGranularityMinimum
        self.granule: int = call("hipMemGetAllocationGranularity", self._kind, smallest)
        self._memory: dict[int, object] = {}

    def tried(self) -> "AmdPages":
        """Raise unless a mapping holds data: in old releases the calls succeed and do nothing."""
        with ExitStack() as undo:
            address, word = self.reserve(self.granule), ctypes.c_uint32()
            undo.callback(self.release, address, self.granule)
            self.map(address, self.granule)
            undo.callback(self.unmap, address, self.granule)
            self._call("hipMemsetD8", address, 0xA5, self.granule)
            self._call("hipMemcpyDtoH", ctypes.addressof(word), address, ctypes.sizeof(word))
        if word.value != 0xA5A5A5A5:
            raise DeviceError("mapped memory does not keep what is written to it")
        return self

    def reserve(self, nbytes: int) -> int:
        return int(self._call("hipMemAddressReserve", nbytes, self.granule, None, 0))

    def map(self, address: int, nbytes: int) -> None:
        memory = self._call("hipMemCreate", nbytes, self._kind, 0)
        try:
            self._call("hipMemMap", int(address), nbytes, 0, memory, 0)
        except DeviceError:
            self._call("hipMemRelease", memory)
            raise
        self._memory[address] = memory
        try:
            self._call("hipMemSetAccess", int(address), nbytes, self._access, 1)
        except DeviceError:
            self.unmap(address, nbytes)
            raise
        time.sleep(self._seconds_to_settle)

    def unmap(self, address: int, nbytes: int) -> None:
        self._call("hipDeviceSynchronize")  # Unmapping does not wait for queued work.
        self._call("hipMemUnmap", int(address), nbytes)
        self._call("hipMemRelease", self._memory.pop(address))

    def release(self, address: int, nbytes: int) -> None:
        self._call("hipMemAddressFree", int(address), nbytes)
