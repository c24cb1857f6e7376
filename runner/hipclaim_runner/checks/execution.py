"""One execution's buffers: placed, poisoned and filled before it, and inspected after it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from hipclaim.device import Buffer
from hipclaim.graph import Graph
from hipclaim.tensor import Tensor
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu import View
from hipclaim_runner.checks.arena import Region, occupied
from hipclaim_runner.checks.conditions import Conditions
from hipclaim_runner.checks.generator import InputSource, baked_value
from hipclaim_runner.checks.prepared_device import PreparedDevice
from hipclaim_runner.checks.surroundings import Island, erase, find_stray_writes, islands_of
from hipclaim_runner.checks.tallies import Tallies, first_place
from hipclaim_runner.checks.tensors import fill, find_changed

# As the runtimes' own allocators give.
WORKSPACE_ALIGNMENT = 256


class Execution:
    def __init__(
        self,
        prepared: PreparedDevice,
        graph: Graph,
        sources: Mapping[int, InputSource],
        workspace_bytes: int,
        conditions: Conditions,
        beside_others: bool = False,
    ) -> None:
        """Unless it is `beside_others`, this takes over the memory of all earlier executions."""
        self.conditions = conditions
        self._prepared, self._sources = prepared, sources
        self._tensors = (*graph.inputs, *graph.outputs)
        self._inspection: Tallies | None = None
        if not beside_others:
            prepared.arena.release()
        self._regions = {tensor.uid: self._place(tensor) for tensor in self._tensors}
        self._workspace = None
        if workspace_bytes:
            parts = ((0, workspace_bytes),)
            self._workspace = prepared.arena.place(parts, WORKSPACE_ALIGNMENT, conditions.placement)
        self.poison()

        self.merged = {t.uid: self._view(t, merged=True) for t in self._tensors}
        for uid, source in sources.items():
            if not isinstance(source.content, Recipe) and not source.generator.table:
                source.generator.table = prepared.upload(source.content)
            fill(prepared, self.merged[uid], source.generator)

    def buffers(self) -> dict[int, Buffer]:
        return {
            t.uid: Buffer(self._regions[t.uid].address, t.nbytes, self._scalar(t))
            for t in self._tensors
        }

    def workspace(self) -> Buffer:
        region = self._workspace
        return Buffer(region.address, region.nbytes) if region else Buffer(0, 0)

    def reference_inputs(self) -> dict[int, View]:
        views = {uid: self._view(s.tensor, merged=False) for uid, s in self._sources.items()}
        for uid, source in self._sources.items():
            if source.tensor.value is not None:
                # Its buffer may hold it less exactly than the graph gives it.
                table, dims = source.generator.table, source.tensor.dims
                views[uid] = View.of(table, "double", dims, (0,) * len(dims))
        return views

    @property
    def has_holes(self) -> bool:
        return not all(tensor.packed for tensor in self._tensors)

    def start_inspection(self) -> None:
        """Queue the work of `memory_faults`. It destroys tensors with holes: judge them first."""
        self._inspection = self._inspection or self._inspect()

    def memory_faults(self) -> list[str]:
        """Each write that was not the plan's to make."""
        tallies, self._inspection = self._inspection or self._inspect(), None
        found, regions = tallies.read(), self._named_regions()
        if not found["count"].any():
            return []
        faults = [
            f"input {source.tensor.label} was overwritten: {tally['count']} of "
            f"{source.tensor.size} elements, from {_first_index(source.tensor, tally)}"
            for source, tally in zip(self._sources.values(), found, strict=False)
            if tally["count"]
        ]
        return faults + [
            f"{tally['count']} stray bytes were written, the first "
            + _relative(
                first_place(tally), name, region, inside="in a hole between the elements of"
            )
            for (name, region, _), tally in zip(regions, found[len(self._sources) :], strict=True)
            if tally["count"]
        ]

    def locate(self, address: int) -> str | None:
        """Where an address that faulted lies, in terms of the buffers."""
        for name, region, _ in self._named_regions():
            start, length = region.mapping.reserved
            if start <= address < start + length:
                return _relative(address, name, region, inside="in")
        if address < 2**32 and self._workspace is None:
            return "near a null pointer, which the workspace is when the plan asks for none"
        return None

    def poison(self) -> None:
        """Every buffer. Once it is judged, that shows a plan which kept one of their addresses."""
        for _, region, _ in self._named_regions():
            for address, length in region.islands:
                self._prepared.device.set_bytes(address, self.conditions.poison, length)

    def find_writes_since_poison(self) -> Tallies:
        tallies = Tallies(self._prepared, 1)
        islands = [
            island
            for _, region, _ in self._named_regions()
            for island in islands_of(region, tallies.slot(0), skip_buffer=False)
        ]
        find_stray_writes(self._prepared, islands, self.conditions.poison)
        return tallies

    def _inspect(self) -> Tallies:
        prepared, regions = self._prepared, list(self._named_regions())
        tallies = Tallies(prepared, len(self._sources) + len(regions))
        for position, (uid, source) in enumerate(self._sources.items()):
            find_changed(prepared, self.merged[uid], source.generator, tallies.slot(position))
        islands: list[Island] = []
        for position, (_, region, tensor) in enumerate(regions, len(self._sources)):
            has_holes = tensor is not None and not tensor.packed
            if tensor and has_holes:
                erase(prepared, self.merged[tensor.uid], self.conditions.poison)
            islands += islands_of(region, tallies.slot(position), skip_buffer=not has_holes)
        find_stray_writes(prepared, islands, self.conditions.poison)
        return tallies

    def _view(self, tensor: Tensor, merged: bool) -> View:
        view = View.from_buffer_copy(_layout(tensor.dtype, tensor.dims, tensor.strides, merged))
        view.data = self._regions[tensor.uid].address
        return view

    def _place(self, tensor: Tensor) -> Region:
        alignment = max(tensor.alignment, tensor.type.item_bytes)
        return self._prepared.arena.place(occupied(tensor), alignment, self.conditions.placement)

    def _named_regions(self) -> Iterator[tuple[str, Region, Tensor | None]]:
        for tensor in self._tensors:
            role = "input" if tensor.uid in self._sources else "output"
            yield f"{role} {tensor.label}", self._regions[tensor.uid], tensor
        if self._workspace:
            yield "the workspace", self._workspace, None

    def _scalar(self, tensor: Tensor) -> float | None:
        if tensor.value is not None:
            return baked_value(tensor)
        if tensor.runtime_scalar and tensor.uid in self._sources:
            return float(self._sources[tensor.uid].values().item())
        return None


@lru_cache(maxsize=256)
def _layout(dtype: str, dims: tuple[int, ...], strides: tuple[int, ...], merged: bool) -> View:
    view = View.of(0, dtype, dims, strides)
    return view.merged() if merged else view


def _first_index(tensor: Tensor, tally: np.void) -> list[int]:
    return [int(coordinate) for coordinate in np.unravel_index(first_place(tally), tensor.dims)]


def _relative(address: int, name: str, region: Region, inside: str) -> str:
    offset = address - region.address
    if offset < 0:
        return f"{-offset} bytes before the start of {name}"
    if offset >= region.nbytes:
        distance = f"{offset - region.nbytes} bytes" if offset > region.nbytes else "just"
        return f"{distance} past the end of {name} ({region.nbytes} bytes)"
    return f"{inside} {name}, at byte {offset}"
