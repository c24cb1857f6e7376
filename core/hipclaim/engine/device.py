"""What an engine sees of the machine: a target to decide on, and a device to compile for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from hipclaim.graph.tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Target:
    """All that an engine may know when it decides whether it takes a graph."""

    arch: str
    platform: str
    wave_size: int
    max_block_threads: int = 1024
    max_block: tuple[int, int, int] = (1024, 1024, 64)
    max_grid: tuple[int, int, int] = (2**31 - 1, 65535, 65535)
    max_shared_bytes: int = 64 * 1024


class _Owner(Protocol):
    kind: str

    def synchronize(self) -> None: ...


@dataclass(frozen=True)
class Buffer:
    """Device memory. That of a scalar also has the number itself, to pass by value.

    Those that a plan gets speak DLPack: `torch.from_dlpack(buffer)` is the tensor, with no copy.
    """

    address: int
    nbytes: int
    value: float | None = None
    _owner: _Owner | None = field(default=None, compare=False, repr=False, kw_only=True)
    _tensor: Tensor | None = field(default=None, compare=False, repr=False, kw_only=True)

    def as_bytes(self) -> "Buffer":
        """The same memory, which DLPack then shows as one row of bytes."""
        return replace(self, _tensor=None)

    def __dlpack_device__(self) -> tuple[int, int]:
        from hipclaim.engine.dlpack import DEVICE_TYPES

        return DEVICE_TYPES[self._device().kind], 0  # A worker sees one GPU.

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        from hipclaim.engine.dlpack import capsule  # It loads NumPy.

        device, tensor = self._device(), self._tensor
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"a buffer is shared where it is, on the {device.kind} device")
        if stream is not None and stream > 1:  # Any but the default, on which launches are queued.
            device.synchronize()
        if tensor is None:
            return capsule(self.address, (self.nbytes,), (1,), "uint8", 1, device.kind, max_version)
        layout = tensor.dims, tensor.strides, tensor.dtype, tensor.type.item_bytes
        return capsule(self.address, *layout, device.kind, max_version)

    def _device(self) -> _Owner:
        if self._owner is None:
            raise BufferError("only a buffer that the plan was given knows its device: slice that")
        return self._owner


class Kernel(Protocol):
    def launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[object],
        shared_bytes: int = 0,
    ) -> None:
        """Queue the kernel. Arguments are buffers, NumPy scalars, ctypes values, or None (null)."""

    def launch_threads(
        self,
        threads: Sequence[int],
        block: Sequence[int],
        args: Sequence[object],
        shared_bytes: int = 0,
    ) -> None:
        """As `launch`, given all the threads along each axis: the last blocks may be partial."""


class Module(Protocol):
    def kernel(self, name: str) -> Kernel:
        """A kernel by its plain name, or an instance of a template: `"sum<float, 4>"`."""


class Device(Protocol):
    """Compiles and runs HIP source."""

    @property
    def kind(self) -> str:
        """`amd`, `nvidia` or `host`."""

    @property
    def target(self) -> Target: ...

    @property
    def stream(self) -> int:
        """The stream on which a compiled library must queue its work."""

    def compile(
        self,
        source: Path | str,
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[Path | str] = (),
        options: Sequence[str] = (),
    ) -> Module:
        """Compile a file, or source text. The result is cached in memory and on disk."""

    def copy(self, target: Buffer, source: "Buffer | NDArray[Any]") -> None:
        """Queue a copy of all of `source` to the start of `target`."""

    def fill(self, target: Buffer, byte: int = 0) -> None:
        """Queue the setting of each of its bytes."""
