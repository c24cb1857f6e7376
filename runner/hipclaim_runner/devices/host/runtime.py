"""Loads the runtime and libraries of kernels into this process, and runs a kernel."""

import ctypes
import struct
from contextlib import suppress
from ctypes import POINTER, c_char, c_char_p, c_size_t, c_ssize_t, c_void_p
from functools import cache

from hipclaim.claims.findings import FindingKind
from hipclaim_runner.devices.base import Schedule
from hipclaim_runner.devices.errors import CompileError, DeviceError, DeviceFault, DeviceUnavailable
from hipclaim_runner.devices.host.build import Built, build_runtime, entry_symbol
from hipclaim_runner.devices.host.compiler import Compiler, scratch_folder
from hipclaim_runner.devices.host.objects import GAP_BYTES
from hipclaim_runner.devices.launch import Shape
from hipclaim_runner.devices.suspicions import Suspicions

# What each `Status` in runtime/scheduler/launch.hpp stands for, from 1 on.
_ERRORS = (
    (DeviceError, FindingKind.OUT_OF_MEMORY),
    (DeviceError, FindingKind.RACE),
    (DeviceError, FindingKind.DIVERGENT_BARRIER),
    (DeviceFault, FindingKind.ILLEGAL_ACCESS),
    (DeviceFault, FindingKind.MISALIGNED_ACCESS),
    (DeviceFault, FindingKind.SHARED_OVERRUN),
    (DeviceFault, FindingKind.STACK_OVERFLOW),
    (DeviceFault, FindingKind.DIVISION_BY_ZERO),
    (DeviceFault, FindingKind.TRAP),
    (DeviceError, FindingKind.UNWRITTEN_SHARED),
    (DeviceError, FindingKind.NO_PROGRESS),
    (DeviceError, FindingKind.DEVICE_ERROR),
)

# The two parts of `Request` in runtime/header/launch.cpp. A ctypes structure is slow to fill.
_KERNEL_PART = struct.Struct("4P3N3i0P")
_LAUNCH_PART = struct.Struct("2PN3I3I3I3i")


class Report(ctypes.Structure):
    """See runtime/scheduler/launch.hpp."""

    _fields_ = (
        ("address", c_void_p),
        ("where", c_char * 512),
        ("message", c_char * 1024),
        ("note", c_char * 512),
    )

    def error(self, kernel: str, status: int) -> DeviceError:
        exception, kind = _ERRORS[status - 1]
        text = self.message + (b", at " + self.where if self.where else b"")
        error = exception(f"{kernel}: {text.decode(errors='replace')}", kind)
        if kind in (FindingKind.ILLEGAL_ACCESS, FindingKind.MISALIGNED_ACCESS):
            error.address = self.address or 0  # ctypes gives None for a null pointer.
        return error


class Entry(ctypes.Structure):
    """See include/hipclaim/entry.hpp."""

    _fields_ = (("call", c_void_p), ("count", c_size_t), ("sizes", POINTER(c_size_t)))


class Runtime:
    def __init__(self, compiler: Compiler) -> None:
        # A bare linker records no need of these.
        for name in ("libm.so.6", "libgcc_s.so.1") if compiler.bare_linker else ():
            with suppress(OSError):
                ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
        self._launch = _load(build_runtime(compiler)).hipclaim_launch
        self._launch.argtypes = (c_char_p, POINTER(Report))

    def run(self, name: str, launch: bytes) -> None:
        """Run a kernel to its end. ctypes releases the GIL meanwhile."""
        report = Report()
        if status := self._launch(launch, report):
            raise report.error(name, status)


@cache
def runtime_for(compiler: Compiler) -> Runtime:
    return Runtime(compiler)


class Library:
    """Loaded kernels, and the runtime against which they were linked."""

    def __init__(self, built: Built, runtime: Runtime) -> None:
        self.runtime = runtime
        library = _load(built.library)
        layout = built.layout
        self.needs = built.kernels
        self.entries = {
            name: Entry.in_dll(library, entry_symbol(i)) for i, name in enumerate(built.kernels)
        }
        self.dynamic_shared = ctypes.cast(library.hipclaim_dynamic_shared, c_void_p).value or 0
        self.dynamic_capacity = layout.dynamic_capacity
        arrays = [(c_ssize_t * 2)(*array) for array in layout.static_arrays]
        self.static_arrays = (c_ssize_t * 2 * len(arrays))(*arrays)
        self.voters = built.voters
        self.variables = {
            name: (self.dynamic_shared + offset, size)
            for name, (offset, size) in layout.variables.items()
        }


class Watch:
    """Where a case's launches note their suspicions. With no case, none does."""

    def __init__(self) -> None:
        self.address = 0
        self._suspicions: Suspicions | None = None
        self._searched: set[object] = set()

    def begin(self, suspicions: Suspicions) -> None:
        self._suspicions, self.address = suspicions, ctypes.addressof(suspicions)
        self._searched.clear()

    def seeks_races(self, launch: object) -> bool:
        """That is slow, and a race shows in either order, so it is only done the first time."""
        if self._suspicions is None or launch in self._searched:
            return False
        self._searched.add(launch)
        return True


class Launcher:
    """Runs one of a library's kernels."""

    def __init__(self, library: Library, name: str, wave_size: int, watch: Watch | None) -> None:
        """A trusted kernel has no `watch`."""
        self._library, self._name, self._watch = library, name, watch or Watch()
        self._c_name = ctypes.create_string_buffer(name.encode())
        self._kernel = _KERNEL_PART.pack(
            ctypes.addressof(self._c_name),
            library.entries[name].call,
            library.dynamic_shared,
            ctypes.addressof(library.static_arrays),
            len(library.static_arrays),
            GAP_BYTES,
            library.dynamic_capacity,
            wave_size,
            watch is not None,
            name in library.voters,
        )

    def run(self, shape: Shape, arguments: int, shared_bytes: int, schedule: Schedule) -> None:
        launch = _LAUNCH_PART.pack(
            self._watch.address,
            arguments,
            shared_bytes,
            *shape.grid,
            *shape.block,
            *shape.remainder,
            schedule.reverse,
            schedule.shared_poison,
            self._watch.seeks_races((self, shape)),
        )
        self._library.runtime.run(self._name, self._kernel + launch)


def _load(content: bytes) -> ctypes.CDLL:
    with scratch_folder() as folder:
        path = folder / "library.so"
        path.write_bytes(content)
        try:
            return ctypes.CDLL(str(path))
        except OSError as error:
            if symbol := str(error).partition("undefined symbol: ")[2]:
                raise CompileError(f"a kernel uses {symbol}, which is never defined") from None
            raise DeviceUnavailable(
                f"cannot load compiled code: {error} (if that folder forbids programs, set TMPDIR)"
            ) from None
