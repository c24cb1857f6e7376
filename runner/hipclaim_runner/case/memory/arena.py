"""Memory for an engine's buffers, each against unmapped pages, so that a stray access faults."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import prod
from operator import attrgetter

from msgspec import Struct

from hipclaim.claims.findings import BufferPlacement
from hipclaim.graph.tensor import Tensor
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.errors import OutOfMemory

# Ranges of bytes, each as (offset, length).
Ranges = tuple[tuple[int, int], ...]

# What stands in for a page where the runtime has no virtual memory, and the slack around it.
_PLAIN_GRANULE = 4096
_SMALLEST_GUARD = 64 * 2**20
# Holes are mapped, and so checked, unless they are this large.
_LARGEST_MAPPED_HOLE = 4 * 2**20
_MOST_ISLANDS = 4096
_MOST_IDLE_MAPPINGS = 128


@dataclass(frozen=True, eq=False)
class Mapping:
    origin: int
    islands: Ranges  # The parts that are backed by memory, from the origin.
    reserved: tuple[int, int]  # Address and length, guards included.

    @cached_property
    def nbytes(self) -> int:
        return sum(length for _, length in self.islands)

    @cached_property
    def by_address(self) -> Ranges:
        return tuple((self.origin + at, length) for at, length in self.islands)


class Region(Struct, frozen=True):
    """A buffer, and the mapping around it."""

    address: int
    nbytes: int
    mapping: Mapping

    @property
    def islands(self) -> Ranges:
        return self.mapping.by_address

    @property
    def parts(self) -> Ranges:
        """The buffer's own bytes among them."""
        end = self.address + self.nbytes
        spans = ((max(at, self.address), min(at + length, end)) for at, length in self.islands)
        return tuple((begin, stop - begin) for begin, stop in spans)


def occupied(tensor: Tensor) -> Ranges:
    """The parts of a tensor's span that hold elements: a tensor of huge strides is mostly holes."""
    if tensor.nbytes <= _LARGEST_MAPPED_HOLE or tensor.packed:
        return ((0, tensor.nbytes),)
    item = tensor.type.item_bytes
    axes = sorted((s * item, d) for d, s in zip(tensor.dims, tensor.strides, strict=True) if d > 1)
    length = item
    while axes and (
        axes[0][0] - length <= _LARGEST_MAPPED_HOLE or prod(d for _, d in axes) > _MOST_ISLANDS
    ):
        stride, size = axes.pop(0)
        length += (size - 1) * stride
    starts = map(sum, product(*(range(0, size * stride, stride) for stride, size in axes)))
    return tuple((start, length) for start in sorted(starts))


def _of_one_size(islands: list[tuple[int, int]]) -> Ranges:
    """Each grown into a hole, so that both ends stay where they are; or one, if they would meet."""
    first, end = islands[0][0], sum(islands[-1])
    size = max(length for _, length in islands)
    starts = [*(start for start, _ in islands[:-1]), end - size]
    if any(after - before < size for before, after in pairwise(starts)):
        return ((first, end - first),)
    return tuple((start, size) for start in starts)


class Arena:
    """Mappings are kept for reuse, since making one costs more than a small case does."""

    def __init__(self, device: Backend, idle_bytes: int) -> None:
        self._device = device
        self._granule = device.pages.granule if device.pages else _PLAIN_GRANULE
        self._idle_bytes = idle_bytes
        self._idle: list[Mapping] = []
        self._in_use: list[Mapping] = []

    def place(
        self, parts: Ranges, alignment: int, placement: BufferPlacement, past: int = 0
    ) -> Region:
        """A buffer in which these parts are mapped, `past` bytes beyond an aligned address. It
        lasts until `release`."""
        nbytes = max(start + length for start, length in parts)
        if placement == "end":
            shift = -(nbytes + past) % self._granule // alignment * alignment + past
        else:
            shift = past or (alignment if placement == "aligned" else 0)
        islands = self._islands(parts, shift)
        mapping = next((idle for idle in self._idle if idle.islands == islands), None)
        if mapping:
            self._idle.remove(mapping)
        self._in_use.append(mapping or self._create(islands))
        return Region(self._in_use[-1].origin + shift, nbytes, self._in_use[-1])

    def mapped_bytes(self, tensors: Iterable[Tensor]) -> int:
        """The memory that placing these tensors takes."""
        islands = (island for tensor in tensors for island in self._islands(occupied(tensor), 0))
        return sum(length for _, length in islands)

    def release(self) -> None:
        """The same buffers, placed again, get the same addresses: a plan's cache goes stale."""
        self._idle[:0] = self._in_use
        self._in_use = []
        self._trim(_MOST_IDLE_MAPPINGS)

    def drop_idle(self) -> None:
        self._trim(0)

    def _trim(self, most: int) -> None:
        idle = self._idle
        nbytes = sum(map(attrgetter("nbytes"), idle))
        while len(idle) > most or nbytes > self._idle_bytes:
            nbytes -= idle[-1].nbytes
            self._destroy(idle.pop())

    def _islands(self, parts: Ranges, shift: int) -> Ranges:
        granule = self._granule
        islands: list[tuple[int, int]] = []
        for start, length in parts:
            begin = (start + shift) // granule * granule
            end = -(-(start + shift + length) // granule) * granule
            if islands and (begin <= sum(islands[-1]) or not self._device.pages):
                begin, _ = islands.pop()
            islands.append((begin, end - begin))
        if not self._device.pages:
            return ((-granule, sum(islands[0]) + 2 * granule),)
        return _of_one_size(islands) if self._device.pages.one_size_a_range else tuple(islands)

    def _create(self, islands: Ranges) -> Mapping:
        try:
            return self._map(islands)
        except OutOfMemory:
            self.drop_idle()
            return self._map(islands)

    def _map(self, islands: Ranges) -> Mapping:
        pages, extent = self._device.pages, sum(islands[-1])
        if pages is None:
            nbytes = islands[0][1] + self._granule
            address = self._device.allocate(nbytes)
            origin = (address // self._granule + 2) * self._granule
            return Mapping(origin, islands, (address, nbytes))
        # An offset that wraps lands at most one span away.
        guard = max(_SMALLEST_GUARD, extent)
        reserved = (pages.reserve(extent + 2 * guard), extent + 2 * guard)
        origin = reserved[0] + guard
        for done, (offset, length) in enumerate(islands):
            try:
                pages.map(origin + offset, length)
            except OutOfMemory:
                self._destroy(Mapping(origin, islands[:done], reserved))
                raise
        return Mapping(origin, islands, reserved)

    def _destroy(self, mapping: Mapping) -> None:
        pages = self._device.pages
        if pages is None:
            self._device.free(mapping.reserved[0])
            return
        for offset, length in mapping.islands:
            pages.unmap(mapping.origin + offset, length)
        pages.release(*mapping.reserved)
