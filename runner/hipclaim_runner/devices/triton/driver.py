"""The driver that Triton gets in place of a GPU's: it answers as the target, and launches."""

import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import get_cache_manager

from hipclaim.claims.findings import FindingKind
from hipclaim_runner.devices.compile.hiprtc import kernel_notes, parameter_sizes
from hipclaim_runner.devices.errors import DeviceError
from hipclaim_runner.devices.host.emulated.device import EmulatedDevice
from hipclaim_runner.devices.host.targets import DEFAULT_ARCH, EMULATED
from hipclaim_runner.devices.launch import CheckedKernel
from hipclaim_runner.devices.offline import Offline
from hipclaim_runner.devices.triton import properties
from hipclaim_runner.devices.triton.arguments import (
    exposed_storages,
    flattened,
    parameter,
    storage_of,
)
from hipclaim_runner.devices.triton.ir import for_emulator

# The first and the last that work. Earlier ones need ROCm's linker, and later ones are untried.
_RELEASES = ((3, 5), (3, 9))


def install(device: EmulatedDevice | Offline | None) -> None:
    triton.runtime.driver.set_active(Driver(device))


class Driver:
    """With no device it answers as the emulator's default target, and refuses to launch."""

    def __init__(self, device: EmulatedDevice | Offline | None) -> None:
        self._device = device
        self._target = device.target if device else EMULATED[DEFAULT_ARCH].target("linux")
        self.utils = self

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self._target.arch, self._target.wave_size)

    def get_device_properties(self, device: object = None) -> dict[str, object]:
        return properties.for_triton(self._target)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return properties.capability(self._target)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None: ...

    def get_current_stream(self, device: object = None) -> int:
        _require_known_release()  # Each launch asks this before it compiles.
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        raise DeviceError("Triton cannot time a kernel here, where there is no GPU")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """For an autotuner that runs outside a case, as at import: all that fit are equal."""

        def run_once(call: Callable[[], object], quantiles: list[float]) -> list[float]:
            call()
            return [1.0] * len(quantiles)

        return run_once

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """A module and a function; then registers, spilled words and threads, as HIP has them."""
        note = kernel_notes(code)[name]
        spilled = note[".private_segment_fixed_size"] // 4
        return name, note, note[".vgpr_count"], spilled, note[".max_flat_workgroup_size"]

    def unload_module(self, module: object) -> None: ...

    def launcher_cls(self, source: Any, metadata: Any) -> "_Launcher":
        return _Launcher(self._device, source, metadata)


class _Launcher:
    """Of one compiled kernel."""

    def __init__(self, device: EmulatedDevice | Offline | None, source: Any, metadata: Any) -> None:
        self._device, self._source, self._metadata = device, source, metadata

    def __call__(self, x: int, y: int, z: int, stream: object, note: Any, *rest: Any) -> None:
        device, metadata = self._device, self._metadata
        _, described, on_entry, on_exit, *values = rest
        if device is None:
            raise DeviceError(
                f"{metadata.name} is a Triton kernel, which needs a GPU or an emulated one: give "
                f"hipclaim run --device host --arch {DEFAULT_ARCH}, or hipclaim.check the same",
                FindingKind.UNSUPPORTED,
            )
        if on_entry:
            on_entry(described)
        if isinstance(device, Offline):
            device.record(self._name_with_constants(), note, metadata.shared)
        elif x * y * z:
            given = [*flattened(self._source.signature.values(), values)]
            given.append(("*", self._scratch(x * y * z)))
            self._launch(device, (x, y, z), given, len(parameter_sizes(note)))
        if on_exit:
            on_exit(described)

    def _launch(
        self, device: EmulatedDevice, grid: tuple[int, ...], given: list[Any], count: int
    ) -> None:
        metadata, arguments = self._metadata, [parameter(*each) for each in given]
        arguments += [None] * (count - len(arguments))  # Later releases add a profiler's memory.
        passed = (storage_of(value) for type_, value in given if type_.startswith("*"))
        storages = [each for each in (*passed, *exposed_storages) if each is not None]
        block = (metadata.num_warps * metadata.warp_size,)
        with device.for_triton((each.data_ptr(), each.nbytes()) for each in storages):
            self._kernel.launch(grid, block, arguments, metadata.shared)
            device.synchronize()

    def _name_with_constants(self) -> str:
        """It tells one configuration's kernel from another's."""
        source, metadata = self._source, self._metadata
        fixed = [each for each in source.fn.params if (each.num,) in source.constants]
        words = [
            f"{each.name}={source.constants[each.num,]}" for each in fixed if each.is_constexpr
        ]
        words += [f"num_warps={metadata.num_warps}", f"num_stages={metadata.num_stages}"]
        return f"{metadata.name}:{','.join(words)}"

    def _scratch(self, blocks: int) -> Any:
        """Memory that the kernel asks of the function given to `triton.set_allocator`."""
        metadata = self._metadata
        if not (size := getattr(metadata, "global_scratch_size", 0)):
            return None
        allocate = sys.modules["triton.runtime._allocation"]._allocator.get()
        return allocate(blocks * size, metadata.global_scratch_align, 0)

    @cached_property
    def _kernel(self) -> CheckedKernel:
        assert isinstance(self._device, EmulatedDevice)
        name = self._metadata.name
        files = get_cache_manager(self._metadata.hash).get_group(f"{self._source.name[:150]}.json")
        paths = [path for file, path in (files or {}).items() if file.endswith(".llir")]
        if not paths:
            raise DeviceError(f"Triton kept no LLVM IR of {name}: unset TRITON_STORE_BINARY_ONLY")
        function = getattr(self._source, "fn", None)
        file = function.fn.__code__.co_filename if function else None
        return self._device.kernel_in_ir(for_emulator(Path(paths[0]).read_text(), file), name)


def _require_known_release() -> None:
    first, last = _RELEASES
    if not first <= tuple(map(int, triton.__version__.split(".")[:2])) <= last:
        raise DeviceError(
            "with no GPU, hipclaim runs Triton {}.{} to {}.{}".format(*first, *last)
            + f", and this is {triton.__version__}: pip install 'triton=={last[0]}.{last[1]}.*'",
            FindingKind.UNSUPPORTED,
        )
