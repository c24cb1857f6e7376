"""What the `amd` and `nvidia` devices share: all but the calls to their drivers."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile.dependencies import to_watch
from hipclaim_runner.devices.compile.rtc import Compiler, Program
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceError
from hipclaim_runner.devices.launch import CheckedKernel, Dim3, Needs, Shape


@dataclass(frozen=True)
class Image:
    """A program that the driver has loaded."""

    program: Program
    handle: object


@dataclass(frozen=True)
class Function:
    """A kernel in an image."""

    handle: object
    parameter_sizes: Sequence[int]
    needs: Needs


class Gpu(Backend):
    """All work goes to stream 0, which is also PyTorch's default."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self.images: list[Image] = []
        self.launch_error: DeviceError | None = None
        self._modules: dict[Source, tuple[str | None, GpuModule]] = {}

    def module_of(self, source: Source, trusted: bool) -> "GpuModule":
        key, known = source.key(), self._modules.get(source)
        if key is None or known is None or known[0] != key or not known[1].inputs.unchanged():
            known = self._modules[source] = key, self.new_module(source)
        return known[1]

    def new_module(self, source: Source) -> "GpuModule":
        return GpuModule(self, source)

    def synchronize(self) -> None:
        error, self.launch_error = self.launch_error, None
        self.wait()
        if error is not None:
            raise error

    def raise_launch_error(self) -> None:
        if self.launch_error is not None:
            self.synchronize()

    def close(self) -> None:
        self._modules.clear()
        while self.images:
            with suppress(DeviceError):  # After a fault the driver refuses everything.
                self.unload(self.images.pop())

    @abstractmethod
    def load(self, code: bytes) -> object: ...

    @abstractmethod
    def unload(self, image: Image) -> None: ...

    @abstractmethod
    def function(self, image: Image, symbol: str) -> Function: ...

    @abstractmethod
    def variable(self, image: Image, symbol: str) -> tuple[int, int] | None:
        """The address and size of a variable, or None if the driver does not expose it."""

    @abstractmethod
    def enqueue(
        self, function: Function, grid: Dim3, block: Dim3, shared_bytes: int, arguments: int
    ) -> None: ...

    @abstractmethod
    def enqueue_partial(
        self, function: Function, shape: Shape, shared_bytes: int, arguments: int
    ) -> None:
        """A launch whose last blocks are partial."""

    @abstractmethod
    def wait(self) -> None: ...


class GpuKernel(CheckedKernel):
    def __init__(self, device: Gpu, source: Source, name: str, function: Function) -> None:
        super().__init__(name, device, source)
        self._device = device
        self.become(function)

    def become(self, function: Function) -> None:
        self.function = function
        self.needs, self.parameter_sizes = function.needs, function.parameter_sizes

    def enqueue(self, shape: Shape, shared_bytes: int, arguments: int) -> None:
        if any(shape.remainder):
            self._device.enqueue_partial(self.function, shape, shared_bytes, arguments)
        else:
            self._device.enqueue(self.function, shape.grid, shape.block, shared_bytes, arguments)

    def keep(self, error: DeviceError) -> None:
        self._device.launch_error = self._device.launch_error or error


class GpuModule:
    """One source's kernels. An instance of a template takes a compile, and an image, of its own.

    Kernels that may share `__device__` variables must be in one image: the common one.
    """

    def __init__(self, device: Gpu, source: Source) -> None:
        self._device = device
        self._source = source
        self._kernels: dict[str, GpuKernel] = {}
        self._common = self._load(device.compiler.compile(source))
        self._in_common: list[str] = []
        self.inputs = to_watch(self.program.dependencies)

    @property
    def program(self) -> Program:
        """That of the common image."""
        return self._common.program

    def kernel(self, name: str) -> GpuKernel:
        if name not in self._kernels:
            image = self._image_with(name)
            function = self._function(image, name)
            self._kernels[name] = GpuKernel(self._device, self._source, name, function)
            if image is self._common:
                self._in_common.append(name)
        return self._kernels[name]

    def _image_with(self, name: str) -> Image:
        if self._common.program.symbol(name):
            return self._common
        program = self._instantiate(name)
        if not program.variables:
            return self._load(program)
        names = sorted({*self._common.program.lowered, name})
        self._replace_common(self._load(self._device.compiler.compile(self._source, names)))
        return self._common

    def _instantiate(self, name: str) -> Program:
        hint = did_you_mean(name, self._common.program.plain_names())
        missing = f"{self._source.name} has no kernel {name!r}{hint}"
        if not re.fullmatch(r"[\w:][^\n;\"#]*", name):
            raise CompileError(missing)
        try:
            program = self._device.compiler.compile(self._source, [name])
        except CompileError as error:
            raise CompileError(f"{missing}, or it does not compile.\n{error}") from None
        if not program.symbol(name):
            raise CompileError(missing)
        return program

    def _replace_common(self, image: Image) -> None:
        device = self._device
        for symbol in set(self._common.program.variables) & set(image.program.variables):
            old, new = device.variable(self._common, symbol), device.variable(image, symbol)
            if old and new:
                device.write(new[0], device.read(*old))
        for name in self._in_common:
            self._kernels[name].become(self._function(image, name))
        self._common = image

    def _function(self, image: Image, name: str) -> Function:
        symbol = image.program.symbol(name)
        if symbol is None:
            raise CompileError(f"{self._source.name} no longer has the kernel {name!r}")
        return self._device.function(image, symbol)

    def _load(self, program: Program) -> Image:
        self._device.images.append(Image(program, self._device.load(program.code)))
        return self._device.images[-1]
