"""What every device checks before a launch, and how arguments reach a kernel."""

import ctypes
import operator
import struct
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from hipclaim.claims.findings import FindingKind
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile.source import PARTIAL_BLOCKS, Source
from hipclaim_runner.devices.errors import DeviceError

Dim3 = tuple[int, int, int]

# The base of every ctypes scalar, pointer, array, structure and union, which has no public name.
_CTYPES_VALUE: type[ctypes.Structure] = ctypes.Structure.__mro__[1]
_ALIGNMENT = 16


@dataclass(frozen=True)
class Needs:
    """What a kernel's code says about its launches."""

    static_shared_bytes: int
    launch_bound: int | None


class Shape(NamedTuple):
    """Of a launch that has been checked."""

    grid: Dim3
    block: Dim3
    # Along each axis, the threads of the last block if that is partial, and else 0.
    remainder: Dim3 = (0, 0, 0)

    def threads(self) -> list[int]:
        axes = zip(self.grid, self.block, self.remainder, strict=True)
        return [(blocks - 1) * size + (last or size) for blocks, size, last in axes]


class CheckedKernel(ABC):
    """A `hipclaim.Kernel`, but for how a device runs it."""

    needs: Needs
    parameter_sizes: Sequence[int]

    def __init__(self, name: str, device: Backend, source: Source) -> None:
        self.name, self._backend = name, device
        self._takes_partial_blocks = PARTIAL_BLOCKS in source.options

    def launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[object],
        shared_bytes: int = 0,
    ) -> None:
        self._launch(grid, block, args, shared_bytes, counts_threads=False)

    def launch_threads(
        self,
        threads: Sequence[int],
        block: Sequence[int],
        args: Sequence[object],
        shared_bytes: int = 0,
    ) -> None:
        self._launch(threads, block, args, shared_bytes, counts_threads=True)

    @abstractmethod
    def enqueue(self, shape: Shape, shared_bytes: int, arguments: int) -> None: ...

    @abstractmethod
    def keep(self, error: DeviceError) -> None:
        """For the device's `synchronize` to raise again."""

    def _launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[object],
        shared_bytes: int,
        counts_threads: bool,
    ) -> None:
        name, remainder = self.name, (0, 0, 0)
        try:
            if counts_threads:
                grid, block, remainder = self._divided(grid, block)
            grid, block = check_launch(name, self.needs, self._backend, grid, block, shared_bytes)
            arguments = Arguments(name, args, self.parameter_sizes)
            self.enqueue(Shape(grid, block, remainder), int(shared_bytes), arguments.address)
        except DeviceError as error:
            error.kernel = name
            self.keep(error)
            raise

    def _divided(self, threads: Sequence[int], block: Sequence[int]) -> Shape:
        """As hipExtModuleLaunchKernel does it."""
        x, y, z = threads = _dim3(self.name, "threads", threads, (sys.maxsize,) * 3)
        block = _dim3(self.name, "block", block, self._backend.target.max_block)
        bx, by, bz = map(min, block, threads)
        remainder = x % bx, y % by, z % bz
        if any(remainder) and not self._takes_partial_blocks:
            raise DeviceError(
                f"{self.name}: threads {threads} leave a partial block of {block}, which HIP "
                f"allows only if the source is compiled with the option {PARTIAL_BLOCKS}",
                FindingKind.BAD_GRID,
            )
        return Shape((-(-x // bx), -(-y // by), -(-z // bz)), (bx, by, bz), remainder)


class OwnKernel:
    """One of hipclaim's own, along one axis. A small case launches a hundred, so each shape is
    checked only once, and the arguments go into a buffer that is kept."""

    def __init__(self, kernel: CheckedKernel, device: Backend, threads: int) -> None:
        self._kernel, self._device, self._threads = kernel, device, threads
        self._sizes = list(kernel.parameter_sizes)
        rooms = [-(-size // _ALIGNMENT) * _ALIGNMENT for size in self._sizes]
        self._packing = struct.Struct("".join(f"{room}s" for room in rooms))
        self._values = ctypes.create_string_buffer(self._packing.size)
        starts = accumulate(rooms, initial=ctypes.addressof(self._values))
        self._pointers = (ctypes.c_void_p * (len(rooms) + 1))(*starts)
        self._shapes: dict[tuple[int, int], Shape] = {}

    def launch(self, blocks: int, args: Sequence[Any], shared_bytes: int = 0) -> None:
        """Each argument is a ctypes value or a NumPy scalar."""
        kernel, values = self._kernel, [memoryview(arg).tobytes() for arg in args]
        if list(map(len, values)) != self._sizes:
            _check_sizes(kernel.name, args, values, self._sizes)
        if (shape := self._shapes.get((blocks, shared_bytes))) is None:
            asked = (blocks,), (self._threads,), shared_bytes
            shape = Shape(*check_launch(kernel.name, kernel.needs, self._device, *asked))
            self._shapes[blocks, shared_bytes] = shape
        self._packing.pack_into(self._values, 0, *values)
        kernel.enqueue(shape, shared_bytes, ctypes.addressof(self._pointers))


def check_launch(
    name: str,
    needs: Needs,
    device: Backend,
    grid: Sequence[int],
    block: Sequence[int],
    shared_bytes: int,
) -> tuple[Dim3, Dim3]:
    """The grid and the block in three dimensions, or a `DeviceError` if a GPU would refuse them."""
    target = device.target
    gx, gy, gz = grid3 = _dim3(name, "grid", grid, target.max_grid)
    bx, by, bz = block3 = _dim3(name, "block", block, target.max_block)
    threads = bx * by * bz
    if threads > target.max_block_threads:
        cause = f"block {block3} has {threads} threads; the limit is {target.max_block_threads}"
        raise DeviceError(f"{name}: {cause}", FindingKind.BAD_BLOCK)
    if needs.launch_bound is not None and threads > needs.launch_bound:
        raise DeviceError(
            f"{name}: the block has {threads} threads, but the kernel's "
            f"__launch_bounds__ or registers allow {needs.launch_bound}",
            FindingKind.BAD_BLOCK,
        )
    if max(gx * bx, gy * by, gz * bz) > device.max_axis_threads:
        raise DeviceError(
            f"{name}: grid {grid3} of blocks {block3} has over {device.max_axis_threads} threads "
            "along one axis, which is HIP's limit; give each thread a loop",
            FindingKind.BAD_GRID,
        )
    if not isinstance(shared_bytes, int | np.integer) or shared_bytes < 0:
        raise DeviceError(
            f"{name}: shared_bytes must be a count of bytes, not {shared_bytes!r}",
            FindingKind.BAD_SHARED_BYTES,
        )
    if shared_bytes > target.max_shared_bytes - needs.static_shared_bytes:
        raise DeviceError(
            f"{name}: asks for {shared_bytes} bytes of shared memory beside its static "
            f"{needs.static_shared_bytes}; the limit is {target.max_shared_bytes} in all",
            FindingKind.BAD_SHARED_BYTES,
        )
    return grid3, block3


def _dim3(name: str, what: str, sizes: Sequence[int], limits: Dim3) -> Dim3:
    if (
        type(sizes) is tuple
        and len(sizes) == 1
        and type(sizes[0]) is int
        and 0 < sizes[0] <= limits[0]
    ):
        return sizes[0], 1, 1
    kind = FindingKind.BAD_BLOCK if what == "block" else FindingKind.BAD_GRID
    try:
        x, y, z = (*map(operator.index, sizes), *(1, 1)[: max(0, 3 - len(sizes))])
    except (TypeError, ValueError):
        raise DeviceError(
            f"{name}: {what} must be a sequence of one to three integers, not {sizes!r}", kind
        ) from None
    if not (0 < x <= limits[0] and 0 < y <= limits[1] and 0 < z <= limits[2]):
        raise DeviceError(
            f"{name}: {what} {(x, y, z)} must lie between (1, 1, 1) and {limits}", kind
        )
    return x, y, z


class Arguments:
    """A copy of a launch's arguments. `address` is a `void**`, valid while this object lives."""

    __slots__ = ("_pointers", "_values", "address")

    def __init__(self, name: str, args: Sequence[object], sizes: Sequence[int] | None) -> None:
        """`sizes` are those of the kernel's parameters, or None if the device cannot tell."""
        values = [
            bytes(arg) if isinstance(arg, _CTYPES_VALUE) else _bytes_of(name, position, arg)
            for position, arg in enumerate(args, 1)
        ]
        if sizes is not None and list(map(len, values)) != sizes:
            _check_sizes(name, args, values, sizes)
        self._values = values  # CPython aligns their bytes to 16, which suits every vector type.
        self._pointers = (ctypes.c_char_p * (len(values) + 1))(*values)
        self.address = ctypes.addressof(self._pointers)


def _bytes_of(name: str, position: int, arg: object) -> bytes:
    if isinstance(arg, np.generic):  # First, since np.float64 is also a float.
        return arg.tobytes()
    address = 0 if arg is None else getattr(arg, "address", None)
    if address is not None:
        return bytes(ctypes.c_void_p(operator.index(address)))
    raise DeviceError(
        f"{name}: argument {position} is {_why_refused(arg)}", FindingKind.BAD_ARGUMENT
    )


def _why_refused(arg: object) -> str:
    if isinstance(arg, bool):
        return f"a bare bool; pass np.bool_({arg}) or np.int32({int(arg)}), as the kernel declares"
    if isinstance(arg, int):
        return f"a bare int; pass np.int32({arg}) or np.int64({arg}), as the kernel declares"
    if isinstance(arg, float):
        return f"a bare float; pass np.float32({arg}) or np.float64({arg}), as the kernel declares"
    if isinstance(arg, np.ndarray):
        return (
            "a NumPy array, which is not in device memory; pass a Buffer, "
            "or a ctypes array or structure for values that the kernel takes by value"
        )
    return f"a {type(arg).__name__}; pass a Buffer, a NumPy scalar or a ctypes value"


def _check_sizes(
    name: str, args: Sequence[object], values: Sequence[bytes], sizes: Sequence[int]
) -> None:
    if len(values) != len(sizes):
        raise DeviceError(
            f"{name}: takes {len(sizes)} arguments, but was given {len(values)}",
            FindingKind.BAD_ARGUMENT,
        )
    for position, (arg, value, size) in enumerate(zip(args, values, sizes, strict=True), 1):
        if len(value) != size:
            raise DeviceError(
                f"{name}: argument {position} ({type(arg).__name__}) has {len(value)} bytes, "
                f"but the kernel's parameter has {size}",
                FindingKind.BAD_ARGUMENT,
            )
