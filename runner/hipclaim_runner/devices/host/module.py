"""A compiled source and its kernels.

A launch needs the types of a kernel's parameters, so a library holds only kernels that were named
when it was built. The first holds the plain ones; an instance of a template gets its own.
"""

import ctypes
import re
from dataclasses import replace

from hipclaim.util.installation import install_command
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile.dependencies import to_watch
from hipclaim_runner.devices.compile.includes import Inputs
from hipclaim_runner.devices.errors import CompileError, DeviceError
from hipclaim_runner.devices.host.build import Built, Recipe, entry_error, surveyed
from hipclaim_runner.devices.host.compiler import find_clang
from hipclaim_runner.devices.host.runtime import Launcher, Library, Watch, runtime_for
from hipclaim_runner.devices.launch import CheckedKernel, Shape

_KERNEL_NAME = re.compile(r"(::)?[A-Za-z_][\w:]*\s*(<[^;{}#\n]*>)?")
# HIP's own compiler is clang, and these are its extensions.
_CLANG_ONLY = re.compile(r"error: .*(ext_vector_type|__bf16|__builtin_elementwise_|_BitInt)")
_NEEDS_CLANG = "This source needs clang: install clang++, or run:"


class HostModule:
    def __init__(
        self, recipe: Recipe, device: Backend, errors: list[DeviceError], watch: Watch
    ) -> None:
        """Launches follow `device`'s schedule, and add what they raise to `errors`."""
        self.recipe, self.device, self.errors, self.watch = recipe, device, errors, watch
        self._inputs: list[Inputs] = []
        self._kernels: dict[str, HostKernel] = {}
        self._holders: dict[str, Library] = {}
        self._declared = self._add(None).declared

    def kernel(self, name: str) -> "HostKernel":
        if name not in self._kernels:
            if not _KERNEL_NAME.fullmatch(name):
                raise CompileError(f"{name!r} is not a kernel's name, such as sum or sum<float, 4>")
            try:
                self._add(name)
            except CompileError as error:
                raise self._explained(name, error) from None
        return self._kernels[name]

    def is_current(self) -> bool:
        """As to the headers that the source's key does not cover."""
        return all(inputs.unchanged() for inputs in self._inputs)

    def hand_variables_to(self, library: Library) -> None:
        """Each library has its own copy of the `__device__` variables; bring these up to date."""
        for name, (address, size) in library.variables.items():
            holder = self._holders.get(name, library)
            if holder is not library:
                current, known_size = holder.variables[name]
                ctypes.memmove(address, current, min(size, known_size))
            self._holders[name] = library

    def _add(self, name: str | None) -> Built:
        try:
            built = self.recipe.build(name)
        except CompileError as error:
            if self.recipe.compiler.is_clang or not _CLANG_ONLY.search(str(error)):
                raise
            if (clang := find_clang()) is None:
                advice = f"{_NEEDS_CLANG} {install_command('compiler')}"
                raise CompileError(f"{error}\n{advice}") from None
            self.recipe = replace(self.recipe, compiler=surveyed(clang))
            built = self.recipe.build(name)
        self._inputs.append(to_watch(built.dependencies))
        if built.kernels:
            library = Library(built, runtime_for(self.recipe.compiler))
            self._kernels |= {each: HostKernel(each, self, library) for each in library.entries}
        return built

    def _explained(self, name: str, error: CompileError) -> CompileError:
        if (cause := entry_error(str(error))) is None:
            return error
        missing = f"{self.recipe.source.name} has no kernel {name!r}"
        if (plain := name.partition("<")[0].strip()) in self._declared:
            return CompileError(
                f"{missing}: check the template arguments against the declaration of {plain}.\n"
                f"{error}"
            )
        return CompileError(f"{missing}{did_you_mean(name, self._declared)}: {cause}")


class HostKernel(CheckedKernel):
    def __init__(self, name: str, module: HostModule, library: Library) -> None:
        entry, recipe = library.entries[name], module.recipe
        super().__init__(name, module.device, recipe.source)
        self._module, self._library = module, library
        self._launcher = Launcher(
            library, name, recipe.wave_size, None if recipe.trusted else module.watch
        )
        self.needs, self.parameter_sizes = library.needs[name], entry.sizes[: entry.count]

    def enqueue(self, shape: Shape, shared_bytes: int, arguments: int) -> None:
        self._module.hand_variables_to(self._library)
        self._launcher.run(shape, arguments, shared_bytes, self._module.device.schedule)

    def keep(self, error: DeviceError) -> None:
        self._module.errors.append(error)
