"""A GPU with a compiler and nothing else, which keeps a record of the kernels asked of it."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from msgspec import structs
from numpy.typing import NDArray

from hipclaim.claims.report import KernelUse
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.compile import rocm
from hipclaim_runner.devices.compile.hiprtc import (
    Hiprtc,
    kernel_notes,
    kernel_use,
    needs_of,
    parameter_sizes,
)
from hipclaim_runner.devices.compile.probe import probed_target
from hipclaim_runner.devices.compile.rtc import Program
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceError, DeviceUnavailable
from hipclaim_runner.devices.gpu import Function, Gpu, GpuKernel, GpuModule, Image
from hipclaim_runner.devices.host.hipcc.whole_files import compile_whole, has_host_code
from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain
from hipclaim_runner.devices.launch import Dim3, Shape


class Offline(Gpu):
    kind = OFFLINE
    memory_bytes = 0
    busy_threads = 0

    def __init__(self, arch: str | None, platform: str) -> None:
        """Open it in a process that was started with `rocm_variables`."""
        if arch is None:
            raise DeviceUnavailable("it needs a target to compile for, such as --arch gfx942")
        try:
            compiler = self._compiler = _HiprtcOrHipcc(arch)
        except DeviceUnavailable as error:
            if isinstance(error.__cause__, RuntimeError) and rocm.find_rocm() is None:
                raise DeviceUnavailable(rocm.why_absent()) from error
            raise
        super().__init__(compiler)
        self.target = probed_target(arch, platform, compiler)
        self.name = f"no GPU, {arch}"
        # The modules used since `take_kernels`, each with the kernels that were asked of it.
        self.used: dict[GpuModule, dict[str, GpuKernel]] = {}
        self._recorded: dict[KernelUse, None] = {}

    def record(self, name: str, note: dict[str, Any], shared_bytes: int) -> None:
        """A kernel that another compiler has built, and the shared memory of its launch."""
        self._recorded[structs.replace(kernel_use(name, note), shared_bytes=shared_bytes)] = None

    def take_kernels(self) -> tuple[KernelUse, ...] | None:
        """The kernels asked for since the last call, or None if nothing was compiled.

        A module of which none was asked counts with all that it has: `run` may ask later.
        """
        used, self.used = self.used, {}
        uses, self._recorded = list(self._recorded), {}
        for module, asked in used.items():
            program = module.program
            symbols = dict(zip(program.kernels, program.plain_names(), strict=True))
            notes: list[tuple[str, Any]] = [(n, k.function.handle) for n, k in asked.items()]
            notes = notes or [(symbols[s], n) for s, n in kernel_notes(program.code).items()]
            uses += [kernel_use(name, note) for name, note in notes]
        return tuple(uses) if used or uses else None

    def notes_on_sources(self) -> Iterator[str]:
        """Of those that were used since `take_kernels`."""
        for module in self.used:
            if isinstance(module, _RecordedModule) and module.source in self._compiler.whole_files:
                yield (
                    f"{module.source.name} has host code, so it was compiled as hipcc would; "
                    "on a GPU it must be in a compiled library, since hiprtc refuses it"
                )

    def module_of(self, source: Source, trusted: bool) -> GpuModule:
        module = super().module_of(source, trusted)
        self.used.setdefault(module, {})
        return module

    def new_module(self, source: Source) -> GpuModule:
        return _RecordedModule(self, source)

    def function(self, image: Image, symbol: str) -> Function:
        note = kernel_notes(image.program.code)[symbol]
        return Function(note, parameter_sizes(note), needs_of(note))

    def versions(self) -> dict[str, str]:
        return {"compiler": self.compiler.version, "hip-python": version("hip-python")}

    def load(self, code: bytes) -> None: ...

    def unload(self, image: Image) -> None: ...

    def variable(self, image: Image, symbol: str) -> None: ...

    def enqueue(
        self, function: Function, grid: Dim3, block: Dim3, shared_bytes: int, arguments: int
    ) -> None:
        """A launch from `open` or `build` has been checked by now, and goes no further."""

    def enqueue_partial(
        self, function: Function, shape: Shape, shared_bytes: int, arguments: int
    ) -> None: ...

    def wait(self) -> None: ...

    def allocate(self, nbytes: int) -> NoReturn:
        _no_memory()

    def free(self, address: int) -> NoReturn:
        _no_memory()

    def write(self, address: int, data: NDArray[Any]) -> NoReturn:
        _no_memory()

    def read(self, address: int, nbytes: int) -> NoReturn:
        _no_memory()

    def set_bytes(self, address: int, byte: int, nbytes: int) -> NoReturn:
        _no_memory()


def warnings_about(kernels: Sequence[KernelUse]) -> Iterator[str]:
    """Of a plan that compiled something. The summary has one line for each distinct text."""
    if not kernels:
        yield "no kernel was built, so its code is unchecked: ask for template instances in build"
    for use in kernels:
        if use.spilled_vgprs:
            yield f"{use.name} spills {use.spilled_vgprs} of its vector registers"
    if any(use.spilled_sgprs for use in kernels):
        yield "scalar registers spill; the report's kernels say which"


class _HiprtcOrHipcc(Hiprtc):
    def __init__(self, target: str) -> None:
        super().__init__(target)
        self.whole_files: set[Source] = set()

    def compile(self, source: Source, names: Sequence[str] = ()) -> Program:
        try:
            return super().compile(source, names)
        except CompileError as error:
            if not has_host_code(source):
                raise
            try:
                toolchain = find_toolchain()
            except DeviceUnavailable as lack:
                raise CompileError(f"{source.name} has host code, and {lack}\n{error}") from None
        self.whole_files.add(source)
        return compile_whole(toolchain, self._target, source, names)


class _RecordedModule(GpuModule):
    def __init__(self, device: Offline, source: Source) -> None:
        super().__init__(device, source)
        self._offline, self.source = device, source

    def kernel(self, name: str) -> GpuKernel:
        kernel = super().kernel(name)
        self._offline.used.setdefault(self, {})[name] = kernel
        return kernel


def _no_memory() -> NoReturn:
    raise DeviceError("the offline device has no memory")
