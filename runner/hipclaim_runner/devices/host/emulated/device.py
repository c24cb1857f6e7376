"""The device itself. Memory and hipclaim's own kernels are those of the plain host."""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import c_size_t, c_uint, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.engine.architectures import Architecture
from hipclaim.engine.device import Module
from hipclaim_runner.devices.base import Backend, Schedule
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import DeviceError, Unsupported
from hipclaim_runner.devices.gpu import Function, Gpu, GpuKernel, Image
from hipclaim_runner.devices.host.emulated.compiler import EmulatorCompiler
from hipclaim_runner.devices.host.emulated.runtime import load_runtime
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain
from hipclaim_runner.devices.launch import Dim3, Needs, Shape
from hipclaim_runner.devices.suspicions import Suspicions


class EmulatedDevice(Gpu):
    kind = "host"
    busy_threads = 1
    is_emulated = True

    def __init__(self, architecture: Architecture, toolchain: Toolchain, plain: Backend) -> None:
        self._compiler = EmulatorCompiler(toolchain, architecture, self._remember)
        super().__init__(self._compiler)
        self.name = f"emulated on the {plain.name}"
        self.target = architecture.target(plain.target.platform)
        self.memory_bytes, self.pages = plain.memory_bytes, plain.pages
        self._toolchain, self._plain = toolchain, plain
        self._runtime = load_runtime(toolchain, architecture.name)
        self._lent: Sequence[tuple[int, int]] = ()
        self._known: dict[int, int] = {}  # The size of all that the runtime has been told of.
        self._schedule = Schedule()
        self._raised: DeviceError | None = None  # The first since `settle`.
        self.watch(Suspicions())
        if not self._runtime.hipclaim_lane_checks_all():
            self.weakened = ("HIPCLAIM_IGNORE switches off some of the emulator's checks",)

    @property
    def schedule(self) -> Schedule:
        return self._schedule

    @schedule.setter
    def schedule(self, schedule: Schedule) -> None:
        """The runtime is told, since a library's launches do not pass through here."""
        self._schedule = schedule
        self._runtime.hipclaim_lane_schedule(schedule.reverse, schedule.shared_poison)

    def keep_within(self, host_bytes: int) -> None:
        self._runtime.hipclaim_lane_keep_within(host_bytes)

    def watch(self, suspicions: Suspicions) -> None:
        self._raised, self._suspicions, self._fault = None, suspicions, suspicions.fault
        self._runtime.hipclaim_lane_watch(self._fault)

    def lend(self, parts: Sequence[tuple[int, int]]) -> None:
        for address, _ in self._lent:
            self.take_back(address)
        self._lent = parts
        for address, nbytes in parts:
            self.lend_also(address, nbytes)

    def lend_also(self, address: int, nbytes: int, is_guarded: bool = True) -> None:
        self._known[address] = nbytes
        self._runtime.hipclaim_lane_add_memory(address, nbytes, is_guarded)

    def take_back(self, address: int) -> None:
        self._known.pop(address, None)
        self._runtime.hipclaim_lane_remove_memory(address)

    @contextmanager
    def for_triton(self, parts: Iterable[tuple[int, int]]) -> Iterator[None]:
        """Around a launch, which may also use this memory. What is known keeps its bounds."""
        with ExitStack() as added:
            self._runtime.hipclaim_lane_expect_replicas(self._suspicions)
            added.callback(self._runtime.hipclaim_lane_expect_replicas, None)
            for address, nbytes in parts:
                known = self._known.items()
                if nbytes and not any(
                    at < address + nbytes and address < at + n for at, n in known
                ):
                    self.lend_also(address, nbytes, is_guarded=False)
                    added.callback(self.take_back, address)
            yield

    def kernel_in_ir(self, ir: str, name: str) -> GpuKernel:
        """One that another compiler has made for this target."""
        source = Source(ir)
        program = self._compiler.translate(source)
        self.images.append(image := Image(program, self.load(program.code)))
        return GpuKernel(self, source, name, self.function(image, name))

    def emulated_launches(self) -> int:
        return int(self._runtime.hipclaim_lane_launches())

    def module_of(self, source: Source, trusted: bool) -> Module:  # type: ignore[override]
        if trusted:
            return self._plain.module_of(source, trusted)
        return super().module_of(source, trusted)

    def allocate(self, nbytes: int) -> int:
        address = self._plain.allocate(nbytes)
        self.lend_also(address, nbytes, is_guarded=False)
        return address

    def free(self, address: int) -> None:
        self._plain.free(address)
        self.take_back(address)

    def write(self, address: int, data: NDArray[Any]) -> None:
        self._plain.write(address, data)

    def read(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        return self._plain.read(address, nbytes)

    def set_bytes(self, address: int, byte: int, nbytes: int) -> None:
        self._plain.set_bytes(address, byte, nbytes)

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        """Through the runtime, which knows where each buffer ends."""
        had_fault = bool(self._fault.kind)
        status = self._runtime.hipMemcpyDtoD(target, source, nbytes)
        if not had_fault:
            self._fault.where = b""  # It would be a line of ctypes.
        self._require(status)

    def load(self, code: bytes) -> object:
        module = c_void_p()
        if self._runtime.hipModuleLoadData(module, code):
            raise self._fault.error() or Unsupported("the emulator cannot load its own module")
        return module

    def unload(self, image: Image) -> None:
        self._require(self._runtime.hipModuleUnload(image.handle))

    def function(self, image: Image, symbol: str) -> Function:
        runtime, handle, threads, shared = self._runtime, c_void_p(), c_uint(), c_uint()
        self._require(runtime.hipModuleGetFunction(handle, image.handle, symbol.encode()))
        count = runtime.hipclaim_lane_describe(handle, threads, shared)
        sizes = [runtime.hipclaim_lane_parameter_bytes(handle, at) for at in range(count)]
        return Function(handle, sizes, Needs(shared.value, threads.value))

    def variable(self, image: Image, symbol: str) -> tuple[int, int] | None:
        address, size = c_void_p(), c_size_t()
        self._runtime.hipModuleGetGlobal(address, size, image.handle, symbol.encode())
        return (address.value, size.value) if address.value else None

    def enqueue(
        self, function: Function, grid: Dim3, block: Dim3, shared_bytes: int, arguments: int
    ) -> None:
        launch = self._runtime.hipModuleLaunchKernel
        self._require(launch(function.handle, *grid, *block, shared_bytes, None, arguments, None))

    def enqueue_partial(
        self, function: Function, shape: Shape, shared_bytes: int, arguments: int
    ) -> None:
        sizes = (*shape.threads(), *shape.block, shared_bytes)
        launch = self._runtime.hipExtModuleLaunchKernel
        self._require(launch(function.handle, *sizes, None, arguments, None, None, None, 0))

    def synchronize(self) -> None:
        try:
            super().synchronize()
        except DeviceError as error:
            self._remember(error)
            raise

    def settle(self) -> None:
        with suppress(DeviceError):
            self.synchronize()
        error, self._raised = self._raised, None
        if error:
            raise error

    def _remember(self, error: DeviceError) -> None:
        """An engine may catch it, and go on by a path that no GPU would take."""
        self._raised = self._raised or error

    def wait(self) -> None:
        """Until now a fault has stood, so that no later kernel could stumble over its effects."""
        self._runtime.hipclaim_lane_settle()
        if error := self._fault.error():
            ctypes.memset(ctypes.addressof(self._fault), 0, ctypes.sizeof(self._fault))
            raise error
        self._plain.synchronize()

    def _require(self, status: int) -> None:
        if status:
            text = self._runtime.hipGetErrorString(status).decode()
            raise self._fault.error() or DeviceError(f"the emulator's runtime says: {text}")

    def versions(self) -> dict[str, str]:
        hip = ".".join(map(str, self._toolchain.tools.hip_version))
        return self._plain.versions() | {"emulator": f"HIP {hip}, {self.compiler.version}"}

    def close(self) -> None:
        self.lend(())
        super().close()
        self._runtime.hipclaim_lane_watch(None)
        self._plain.close()
