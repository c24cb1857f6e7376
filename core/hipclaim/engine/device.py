"""What an engine sees of the machine: a target to decide on, and a device to compile for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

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


@dataclass(frozen=True)
class Buffer:
    """Device memory. That of a scalar also has the number itself, to pass by value."""

    address: int
    nbytes: int
    value: float | None = None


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
