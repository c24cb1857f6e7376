"""The `nvidia` device: the CUDA driver API, through cuda-bindings."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib.metadata import version
from itertools import count, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import FindingKind
from hipclaim.engine.device import Target
from hipclaim.util.installation import install_command
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile.nvrtc import Nvrtc
from hipclaim_runner.devices.discovery import VisibleGpu
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, DeviceUnavailable, OutOfMemory
from hipclaim_runner.devices.gpu import Function, Gpu, Image
from hipclaim_runner.devices.launch import Dim3, Needs, Shape
from hipclaim_runner.devices.suspicions import Suspicions

_OLDEST_DRIVER = 13000
# The driver queues a copy this small without waiting for the work before it.
_LARGEST_QUEUED_WRITE = 64 * 1024
# In compile/headers/nvrtc_partial.hpp.
_PART_VARIABLE = b"__hipclaim_part"
_FAULTS = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": FindingKind.ILLEGAL_ACCESS,
    "CUDA_ERROR_MISALIGNED_ADDRESS": FindingKind.MISALIGNED_ACCESS,
    "CUDA_ERROR_ASSERT": FindingKind.TRAP,
}


def open_device(arch: str | None) -> Backend:
    try:
        return Nvidia(Driver())
    except DeviceError as error:
        raise DeviceUnavailable(f"{error}; check the driver with: nvidia-smi") from error


def visible_gpus() -> list[VisibleGpu]:
    def described(number: int) -> VisibleGpu:
        ask = partial(_attribute, call, call("cuDeviceGet", number))
        arch = f"sm_{ask('COMPUTE_CAPABILITY_MAJOR')}{ask('COMPUTE_CAPABILITY_MINOR')}"
        return VisibleGpu(number, arch, bool(ask("INTEGRATED")))

    try:
        call = Driver()
        return [described(number) for number in range(call("cuDeviceGetCount"))]
    except DeviceError as error:
        raise DeviceUnavailable(f"{error}; check the driver with: nvidia-smi") from error


def _attribute(call: "Driver", device: object, name: str) -> int:
    attribute = getattr(call.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", attribute, device))


class Driver:
    """The driver's calls, checked."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError as error:
            remedy = install_command("nvidia")
            raise DeviceUnavailable(f"cuda-bindings is not installed: {remedy}") from error
        self.api = driver
        self.has_context = False
        try:
            (status,) = driver.cuInit(0)
        except (RuntimeError, OSError) as error:
            raise DeviceUnavailable(
                "the driver's library, libcuda, was not found: install NVIDIA's driver "
                "(in a container: docker run --gpus all)"
            ) from error
        if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
            raise DeviceUnavailable(
                "the driver finds no device: check CUDA_VISIBLE_DEVICES, and run nvidia-smi"
            )
        self.check("cuInit", status)

    def __call__(self, name: str, *args: object) -> Any:
        status, *results = getattr(self.api, name)(*args)
        self.check(name, status)
        return results[0] if len(results) == 1 else results

    def check(self, name: str, status: Any) -> None:
        if not status:
            return
        text = self.api.cuGetErrorString(status)[1] or b"unknown error"
        message = f"{name} failed with {status.name} ({int(status)}): {text.decode()}"
        # An error is sticky exactly if the context now refuses to do anything.
        if self.has_context and self.api.cuCtxSynchronize()[0]:
            raise DeviceFault(message, _FAULTS.get(status.name))
        if status == self.api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise OutOfMemory(message)
        raise DeviceError(message)


class Nvidia(Gpu):
    kind = "nvidia"
    max_axis_threads = sys.maxsize

    def __init__(self, call: Driver) -> None:
        self._call = call
        self._unwritten: list[NDArray[Any]] = []  # Kept until the driver is surely done with them.
        self._watched: Suspicions | None = None
        number = call("cuDriverGetVersion")
        self._release = f"{number // 1000}.{number % 1000 // 10}"
        if number < _OLDEST_DRIVER:
            raise DeviceUnavailable(
                f"the driver is for CUDA {self._release}: install one for CUDA 13 (580 or later)"
            )
        self._device = call("cuDeviceGet", 0)
        ask = partial(_attribute, call, self._device)
        self.name = call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode()
        self.target = Target(
            arch=f"sm_{ask('COMPUTE_CAPABILITY_MAJOR')}{ask('COMPUTE_CAPABILITY_MINOR')}",
            platform="windows" if sys.platform == "win32" else "linux",
            wave_size=ask("WARP_SIZE"),
            max_block_threads=ask("MAX_THREADS_PER_BLOCK"),
            max_block=(ask("MAX_BLOCK_DIM_X"), ask("MAX_BLOCK_DIM_Y"), ask("MAX_BLOCK_DIM_Z")),
            max_grid=(ask("MAX_GRID_DIM_X"), ask("MAX_GRID_DIM_Y"), ask("MAX_GRID_DIM_Z")),
            max_shared_bytes=ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        )
        self.memory_bytes = call("cuDeviceTotalMem", self._device)
        self.busy_threads = ask("MULTIPROCESSOR_COUNT") * ask("MAX_THREADS_PER_MULTIPROCESSOR")
        super().__init__(Nvrtc(self.target.arch))
        # The primary context is the one that PyTorch and the CUDA runtime use.
        call("cuCtxSetCurrent", call("cuDevicePrimaryCtxRetain", self._device))
        call.has_context = True
        if ask("VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED"):
            self.pages = NvidiaPages(call, int(self._device))

    def share(self) -> None:
        self._call("cuCtxSetFlags", self._call.api.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC)

    def watch(self, suspicions: Suspicions) -> None:
        if suspicions is not self._watched:
            self._watched, self.queue = suspicions, None
            with suppress(DeviceError):  # Not every system lets a GPU write to shared memory.
                self.queue = NvidiaQueue(self._call, self, suspicions)

    def allocate(self, nbytes: int) -> int:
        return int(self._call("cuMemAlloc", max(nbytes, 1)))

    def free(self, address: int) -> None:
        self._call("cuMemFree", address)

    def write(self, address: int, data: NDArray[Any]) -> None:
        if data.nbytes > _LARGEST_QUEUED_WRITE:
            data = np.ascontiguousarray(data)
            self._call("cuMemcpyHtoD", address, data.ctypes.data, data.nbytes)
        elif data.nbytes:
            data = np.array(data, order="C")
            self._unwritten.append(data)
            self._call("cuMemcpyHtoDAsync", address, data.ctypes.data, data.nbytes, 0)

    def read(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        data = np.empty(nbytes, np.uint8)
        if nbytes:
            self._call("cuMemcpyDtoH", data.ctypes.data, address, nbytes)
        return data

    def set_bytes(self, address: int, byte: int, nbytes: int) -> None:
        if nbytes:
            self._call("cuMemsetD8", address, byte, nbytes)

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        self._call("cuMemcpyDtoDAsync", int(target), int(source), int(nbytes), 0)

    def load(self, code: bytes) -> object:
        return self._call("cuModuleLoadData", code)

    def unload(self, image: Image) -> None:
        self._call("cuModuleUnload", image.handle)

    def function(self, image: Image, symbol: str) -> Function:
        call, ask = self._call, self._call.api.CUfunction_attribute
        handle = call("cuModuleGetFunction", image.handle, symbol.encode())
        threads = call("cuFuncGetAttribute", ask.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle)
        static = call("cuFuncGetAttribute", ask.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
        # A kernel has to opt in to more than 48 KiB.
        opt_in = ask.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", handle, opt_in, self.target.max_shared_bytes - static)
        return Function(handle, self._parameter_sizes(handle), Needs(static, threads))

    def _parameter_sizes(self, handle: object) -> list[int]:
        api, sizes = self._call.api, []
        for index in count():
            status, _, size = api.cuFuncGetParamInfo(handle, index)
            if status == api.CUresult.CUDA_ERROR_INVALID_VALUE:  # Past the last one.
                break
            self._call.check("cuFuncGetParamInfo", status)
            sizes.append(size)
        return sizes

    def variable(self, image: Image, symbol: str) -> tuple[int, int] | None:
        return self._global(image.handle, symbol.encode())

    def _global(self, module: object, symbol: bytes) -> tuple[int, int] | None:
        status, address, size = self._call.api.cuModuleGetGlobal(module, symbol)
        if status == self._call.api.CUresult.CUDA_ERROR_NOT_FOUND:
            return None
        self._call.check("cuModuleGetGlobal", status)
        return int(address), size

    def enqueue(
        self, function: Function, grid: Dim3, block: Dim3, shared_bytes: int, arguments: int
    ) -> None:
        self._call("cuLaunchKernel", function.handle, *grid, *block, shared_bytes, 0, arguments, 0)

    def enqueue_partial(
        self, function: Function, shape: Shape, shared_bytes: int, arguments: int
    ) -> None:
        """CUDA has no partial blocks, so those of each size get a launch of their own."""
        variable = self._global(self._call("cuFuncGetModule", function.handle), _PART_VARIABLE)

        def describe(part: NDArray[Any]) -> None:
            if variable:  # Else no kernel reads it.
                self.write(variable[0], part.astype(np.uint32))

        try:
            for first, grid, block in uniform_parts(shape):
                describe(np.array([first, np.subtract(shape.grid, grid)]))
                self.enqueue(function, grid, block, shared_bytes, arguments)
        finally:
            describe(np.zeros((2, 3)))

    def wait(self) -> None:
        self._call("cuCtxSynchronize")
        self._unwritten.clear()

    @cached_property
    def _events(self) -> tuple[object, object]:
        return self._call("cuEventCreate", 0), self._call("cuEventCreate", 0)

    def seconds_of(self, work: Callable[[], object]) -> float:
        start, stop = self._events
        self._call("cuEventRecord", start, 0)
        work()
        self._call("cuEventRecord", stop, 0)
        self.synchronize()
        return float(self._call("cuEventElapsedTime", start, stop)) / 1000

    def versions(self) -> dict[str, str]:
        return {
            "compiler": self.compiler.version,
            "runtime": f"CUDA driver {self._release}",
            "cuda-bindings": version("cuda-bindings"),
        }

    def close(self) -> None:
        super().close()
        if self._call.has_context:
            self._call.has_context = False
            with suppress(DeviceError):
                self._call("cuDevicePrimaryCtxRelease", self._device)


def uniform_parts(shape: Shape) -> Iterator[tuple[Dim3, Dim3, Dim3]]:
    """The first block, the grid and the block of each part whose blocks have one size."""
    axes = [
        [(0, blocks - 1, size), (blocks - 1, 1, last)] if last else [(0, blocks, size)]
        for blocks, size, last in zip(shape.grid, shape.block, shape.remainder, strict=True)
    ]
    for x, y, z in product(*axes):
        first, grid, block = zip(x, y, z, strict=True)
        yield first, grid, block


class NvidiaQueue:
    def __init__(self, call: Driver, device: Gpu, suspicions: Suspicions) -> None:
        self._call, self._device, self._suspicions = call, device, suspicions
        self._context = call("cuCtxGetCurrent")
        self._event = call("cuEventCreate", call.api.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        address, field = ctypes.addressof(suspicions), Suspicions.call
        flags = call.api.CU_MEMHOSTREGISTER_DEVICEMAP
        call("cuMemHostRegister", address + field.offset, field.size, flags)
        self._note = call("cuMemHostGetDevicePointer", address + field.offset, 0)
        self.end()  # So that what the driver lacks shows now.

    def begin(self, number: int) -> None:
        self._call("cuStreamWriteValue32", 0, self._note, number, 0)
        self._fence()

    def end(self) -> None:
        self._device.raise_launch_error()
        self._fence()
        self._call("cuStreamWriteValue32", 0, self._note, 0, 0)

    def reached(self) -> int:
        return int(self._suspicions.call)

    def _fence(self) -> None:
        self._call("cuCtxRecordEvent", self._context, self._event)
        self._call("cuCtxWaitEvent", self._context, self._event)


class NvidiaPages:
    one_size_a_range = False

    def __init__(self, call: Driver, device: int) -> None:
        self._call, api = call, call.api
        self._kind = api.CUmemAllocationProp()
        self._kind.type = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._access = api.CUmemAccessDesc()
        self._access.flags = api.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (self._kind.location, self._access.location):
            location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            location.id = device
        smallest = api.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        self.granule: int = call("cuMemGetAllocationGranularity", self._kind, smallest)

    def reserve(self, nbytes: int) -> int:
        return int(self._call("cuMemAddressReserve", nbytes, self.granule, 0, 0))

    def map(self, address: int, nbytes: int) -> None:
        memory = self._call("cuMemCreate", nbytes, self._kind, 0)
        try:
            self._call("cuMemMap", address, nbytes, 0, memory, 0)
        finally:
            self._call("cuMemRelease", memory)  # The mapping keeps it.
        try:
            self._call("cuMemSetAccess", address, nbytes, [self._access], 1)
        except DeviceError:
            self.unmap(address, nbytes)
            raise

    def unmap(self, address: int, nbytes: int) -> None:
        self._call("cuCtxSynchronize")  # Unmapping does not wait for queued work.
        self._call("cuMemUnmap", address, nbytes)

    def release(self, address: int, nbytes: int) -> None:
        self._call("cuMemAddressFree", address, nbytes)
