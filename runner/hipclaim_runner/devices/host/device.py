"""The host device's side of the device protocol. Everything takes effect at once."""

import ctypes
import platform
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.engine.architectures import ARCHITECTURES, Architecture, likely_arch
from hipclaim.engine.device import Module, Target
from hipclaim.engine.emulation import emulated_arch, hardware_arch
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, DeviceUnavailable
from hipclaim_runner.devices.host.build import Recipe, surveyed
from hipclaim_runner.devices.host.compiler import Compiler, find_compiler
from hipclaim_runner.devices.host.memory import Heap, HostPages, physical_bytes
from hipclaim_runner.devices.host.module import HostModule
from hipclaim_runner.devices.host.runtime import Watch, runtime_for
from hipclaim_runner.devices.host.targets import EMULATED
from hipclaim_runner.devices.suspicions import Suspicions

_WAVE_SIZES = {"host-wave64": 64, "host-wave32": 32}


def open_device(arch: str | None) -> Backend:
    arch = arch or "host-wave64"
    if architecture := EMULATED.get(hardware_arch(arch)):
        return _open_emulated(architecture)
    if arch not in _WAVE_SIZES:
        names = [*_WAVE_SIZES, *EMULATED, *map(emulated_arch, EMULATED)]
        meant = "" if hardware_arch(arch) in ARCHITECTURES else likely_arch(arch, names)
        raise DeviceUnavailable(
            f"it is {' or '.join(_WAVE_SIZES)}, not {arch}{meant}\n"
            f"It can also emulate {', '.join(EMULATED)}."
        )
    if platform.system() != "Linux" or sys.maxsize < 2**32 or sys.byteorder != "little":
        raise DeviceUnavailable("it needs 64-bit Linux; use a container, or WSL on Windows")
    target = Target(arch, platform.system().lower(), _WAVE_SIZES[arch])
    return HostDevice(target, surveyed(find_compiler()))


def _open_emulated(architecture: Architecture) -> Backend:
    from hipclaim_runner.devices.host.emulated.device import EmulatedDevice  # Slow to import.
    from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain

    toolchain = find_toolchain()
    plain = open_device(f"host-wave{architecture.wave_size}")
    return EmulatedDevice(architecture, toolchain, plain)


class HostDevice(Backend):
    kind = "host"
    busy_threads = 1

    def __init__(self, target: Target, compiler: Compiler) -> None:
        # Now, so that a compiler that cannot build it is a device that does not open.
        runtime_for(compiler)
        self.name = f"{platform.machine()} CPU"
        self.target = target
        self.memory_bytes = physical_bytes()
        self.pages = pages = HostPages()
        self._heap = Heap(pages)
        self._compiler = compiler
        self._modules: dict[tuple[str, bool], HostModule] = {}
        self._errors: list[DeviceError] = []
        self._watch = Watch()

    def module_of(self, source: Source, trusted: bool) -> Module:
        key = source.key()
        if key is not None and (known := self._modules.get((key, trusted))) and known.is_current():
            return known
        recipe = Recipe(source, self._compiler, self.target.wave_size, trusted)
        module = HostModule(recipe, self, self._errors, self._watch)
        if key is not None:
            self._modules[key, trusted] = module
        return module

    def watch(self, suspicions: Suspicions) -> None:
        self._watch.begin(suspicions)

    def allocate(self, nbytes: int) -> int:
        return self._heap.allocate(nbytes)

    def free(self, address: int) -> None:
        self._heap.free(address)

    def write(self, address: int, data: NDArray[Any]) -> None:
        data = np.ascontiguousarray(data)
        ctypes.memmove(address, data.ctypes.data, data.nbytes)

    def read(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        data = np.empty(nbytes, np.uint8)
        ctypes.memmove(data.ctypes.data, address, nbytes)
        return data

    def set_bytes(self, address: int, byte: int, nbytes: int) -> None:
        ctypes.memset(address, byte, nbytes)

    def synchronize(self) -> None:
        if self._errors:
            faults = (error for error in self._errors if isinstance(error, DeviceFault))
            worst = next(faults, self._errors[0])
            self._errors.clear()
            raise worst

    def versions(self) -> dict[str, str]:
        return {"compiler": self._compiler.version}

    def close(self) -> None:
        self._heap.free_all()
        self._modules.clear()
