"""What the runner needs of a device, beyond what engines see."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import FindingKind
from hipclaim.engine.device import Buffer, Module, Target
from hipclaim_runner.devices import runs_on_cpu
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import DeviceError
from hipclaim_runner.devices.suspicions import Suspicions


class Pages(Protocol):
    """Virtual memory. Addresses and sizes are multiples of `granule`."""

    granule: int
    # Whether all the parts that are mapped in one reserved range must have the same size.
    one_size_a_range: bool

    def reserve(self, nbytes: int) -> int:
        """A range of addresses in which every access faults."""

    def map(self, address: int, nbytes: int) -> None:
        """Back part of a reserved range with memory, or raise `OutOfMemory`."""

    def unmap(self, address: int, nbytes: int) -> None:
        """Undo one `map`, given the same arguments."""

    def release(self, address: int, nbytes: int) -> None:
        """Undo one `reserve`, once nothing in it is mapped."""


class CallQueue(Protocol):
    """Keeps a plan's call apart from the work before and after it, on every stream, with no wait.

    The device notes in the `Suspicions` which call it is at, so a fault or a hang is still known
    to be that call's.
    """

    def begin(self, number: int) -> None:
        """Numbers start at 1."""

    def end(self) -> None:
        """Raises a launch's error, as `synchronize` does."""

    def reached(self) -> int:
        """The call that the device is at, or stopped at. 0 for none."""


@dataclass(frozen=True)
class Schedule:
    """The choices that a GPU makes for itself, for a device that lets us make them."""

    reverse: bool = False
    shared_poison: int = 0xFF


class Backend(ABC):
    """An open device. Copies and launches take effect in the order in which they were made."""

    kind: str
    name: str
    target: Target
    memory_bytes: int
    # How many threads keep the device busy: the size of a grid-stride launch.
    busy_threads: int
    stream: int = 0
    # None where the runtime has no virtual memory, and so no guard pages.
    pages: Pages | None = None
    # None where the host has to wait before and after each call of a plan.
    queue: CallQueue | None = None
    # Why results from this device are no evidence for a claim, if they are not.
    weakened: tuple[str, ...] = ()
    # The CPU plays the GPU that `target` names, so no result is evidence about that GPU.
    is_emulated = False
    schedule: Schedule = Schedule()
    # Along one axis of a launch, blocks times their threads. AMD's GPUs count them in 32 bits.
    max_axis_threads = 2**32 - 1

    @property
    def on_cpu(self) -> bool:
        return runs_on_cpu(self.kind)

    def compile(
        self,
        source: Path | str,
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[Path | str] = (),
        options: Sequence[str] = (),
        *,
        trusted: bool = False,
    ) -> Module:
        """See `hipclaim.Device`. The runner's own, `trusted` kernels are built for speed alone."""
        return self.module_of(Source.of(source, defines, include_dirs, options), trusted)

    def copy(self, target: Buffer, source: Buffer | NDArray[Any]) -> None:
        """See `hipclaim.Device`."""
        _require(isinstance(target, Buffer), "copy: the target must be a Buffer")
        is_array = isinstance(source, np.ndarray) and not source.dtype.hasobject
        _require(
            is_array or isinstance(source, Buffer),
            "copy: the source must be a Buffer or a NumPy array of numbers",
        )
        nbytes = source.nbytes
        _require(0 <= nbytes <= target.nbytes, f"copy: {nbytes} bytes do not fit {target.nbytes}")
        if not isinstance(source, Buffer):
            self.write(target.address, np.ascontiguousarray(source))
        elif nbytes and source.address != target.address:
            _require(abs(source.address - target.address) >= nbytes, "copy: the buffers overlap")
            self.copy_bytes(target.address, source.address, nbytes)

    def fill(self, target: Buffer, byte: int = 0) -> None:
        """See `hipclaim.Device`."""
        _require(isinstance(target, Buffer), "fill: the target must be a Buffer")
        _require(target.nbytes >= 0, f"fill: a buffer cannot have {target.nbytes} bytes")
        is_byte = isinstance(byte, int | np.integer) and 0 <= int(byte) <= 255
        _require(is_byte, f"fill: {byte!r} is not a byte, from 0 to 255")
        self.set_bytes(target.address, int(byte), target.nbytes)

    @abstractmethod
    def module_of(self, source: Source, trusted: bool) -> Module:
        """The same module as before, while the source's key is the same."""

    @abstractmethod
    def allocate(self, nbytes: int) -> int:
        """The address of new memory, aligned to 256 bytes; or raise `OutOfMemory`."""

    @abstractmethod
    def free(self, address: int) -> None: ...

    @abstractmethod
    def write(self, address: int, data: NDArray[Any]) -> None:
        """Copy a contiguous array to the device."""

    @abstractmethod
    def read(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        """Copy bytes from the device, after all the work queued so far."""

    @abstractmethod
    def set_bytes(self, address: int, byte: int, nbytes: int) -> None: ...

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        """Within the device, between ranges that do not overlap."""
        self.write(target, self.read(source, nbytes))

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all work. Raise any launch's error since the last call, even one caught."""

    def settle(self) -> None:
        """As `synchronize`, after an engine's call. No report of the emulator's stays caught."""
        self.synchronize()

    def share(self) -> None:  # noqa: B027
        """Other workers use the device too, and need the cores while this one waits for it."""

    def keep_within(self, host_bytes: int) -> None:  # noqa: B027
        """This is the worker's share of the host's memory, in which a device's checks must fit."""

    def watch(self, suspicions: Suspicions) -> None:  # noqa: B027
        """A case begins. A device that can see into its kernels notes there what may explain it."""

    def lend(self, parts: Sequence[tuple[int, int]]) -> None:  # noqa: B027
        """Of all `pages`, an engine may now use only these bytes, each an address and a length."""

    def lend_also(self, address: int, nbytes: int) -> None:  # noqa: B027
        """As `lend`, beside the parts given there, until `take_back`."""

    def take_back(self, address: int) -> None:  # noqa: B027
        """Undo one `lend_also`."""

    def emulated_launches(self) -> int:
        """How many kernels the emulator has run."""
        return 0

    def seconds_of(self, work: Callable[[], object]) -> float:
        """How long the device takes over what `work` queues: on a GPU, between two events."""
        started = time.perf_counter()
        work()
        self.synchronize()
        return time.perf_counter() - started

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The compiler's and the runtime's, for the report."""

    @abstractmethod
    def close(self) -> None: ...


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise DeviceError(otherwise, FindingKind.BAD_ARGUMENT)
