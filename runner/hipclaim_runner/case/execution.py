"""One execution's buffers: placed, poisoned and filled before it, and inspected after it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import structs

from hipclaim.claims.findings import BufferRole, Finding, FindingKind
from hipclaim.engine.device import Buffer
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.suite.memory_rules import START_ALIGNMENT, Alias, MemoryRules
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.conditions import Conditions
from hipclaim_runner.case.kernels.generator import InputSource, baked_value
from hipclaim_runner.case.kernels.surroundings import Island, erase, find_stray_writes, islands_of
from hipclaim_runner.case.kernels.tallies import MarkCounts, Tallies, first_place
from hipclaim_runner.case.kernels.tensors import fill, find_changed
from hipclaim_runner.case.memory.arena import Region, occupied
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.ragged import Move, move_rows, packing_of
from hipclaim_runner.case.strays import stray_write

# As the runtimes' own allocators give.
WORKSPACE_ALIGNMENT = 256
_NO_RULES = MemoryRules()


class _PlacedBuffer(NamedTuple):
    role: BufferRole
    region: Region
    tensor: Tensor | None

    def located(self, finding: Finding, address: int) -> Finding:
        return structs.replace(
            finding,
            tensor=self.tensor and self.tensor.label,
            buffer=self.role,
            offset=address - self.region.address,
            nbytes=self.region.nbytes,
        )


class Execution:
    def __init__(
        self,
        prepared: PreparedDevice,
        graph: Graph,
        sources: Mapping[int, InputSource],
        workspace_bytes: int,
        conditions: Conditions,
        beside_others: bool = False,
        rules: MemoryRules = _NO_RULES,
    ) -> None:
        """Unless it is `beside_others`, this takes over the memory of all earlier executions."""
        self.conditions = conditions
        self._prepared, self._sources = prepared, sources
        self._tensors = graph.stored
        self._updated = {tensor.uid for tensor in graph.updated} | {*graph.overwritten.values()}
        self._inspection: Tallies | None = None
        if not beside_others:
            prepared.arena.release()
        self.marked: dict[int, MarkCounts] = {}  # By uid, once the outputs are settled.
        self._aliases = {alias.uid: alias for alias in rules.aliases}
        self._aliases |= {uid: Alias(uid, of, 0) for uid, of in graph.overwritten.items()}
        self._regions: dict[int, Region] = {}
        self._packings = {t.uid: packing_of(t, graph, sources) for t in self._tensors if t.ragged}
        # hipclaim's own kernels need aligned elements and plain strides, or they work on a copy.
        self._copies: dict[int, Region] = {}
        offsets = {rule.uid: rule.start_offset for rule in rules.start_offsets}
        for tensor in self._tensors:
            if tensor.uid not in self._aliases:
                self._place(tensor, offsets.get(tensor.uid, 0))
        self._workspace = None
        if workspace_bytes:
            parts = ((0, workspace_bytes),)
            self._workspace = prepared.arena.place(parts, WORKSPACE_ALIGNMENT, conditions.placement)
        self._buffers = list(self._placed_buffers())
        self._own_regions = self._regions | self._copies
        self.poison()

        self.merged = {t.uid: self._view(t, merged=True) for t in self._tensors}
        for uid, source in sources.items():
            if not isinstance(source.content, Recipe) and not source.generator.table:
                source.generator.table = prepared.upload(source.content)
            fill(prepared, self.merged[uid], source.generator)
        self._copy(to_plan=True)

    def restore(self) -> None:
        """Give the inputs that a plan updates their first values again."""
        for uid in self._updated:
            fill(self._prepared, self.merged[uid], self._sources[uid].generator)
        self._copy(to_plan=True)

    def collect(self) -> None:
        """Call it once the plan has run, and before anything reads its results."""
        self._copy(to_plan=False)

    def lend(self) -> None:
        """Tell the device that these buffers are the plan's, and no earlier ones."""
        regions = (*self._regions.values(), *filter(None, [self._workspace]))
        self._prepared.device.lend([part for region in regions for part in region.parts])

    def buffers(self) -> dict[int, Buffer]:
        return {
            t.uid: Buffer(
                self._address(t.uid, self._regions), self._held(t).nbytes, self._scalar(t)
            )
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

    def memory_faults(self) -> list[Finding]:
        """Each write that was not the plan's to make."""
        tallies, self._inspection = self._inspection or self._inspect(), None
        found = tallies.read()
        faults = [
            _written(FindingKind.NOT_LEFT_UNWRITTEN, tensor, tally)
            for tensor in self._tensors
            if tensor.uid in self.marked and (tally := self.marked[tensor.uid].written)["count"]
        ]
        if not any(found["count"].tolist()):
            return faults
        for source, tally in zip(self._sources.values(), found, strict=False):
            if tally["count"]:
                faults.append(_written(FindingKind.INPUT_OVERWRITTEN, source.tensor, tally))
        device = self._prepared.device
        for buffer, tally in zip(self._buffers, found[len(self._sources) :], strict=True):
            if stray := stray_write(device, buffer.region, self.conditions.poison, tally):
                faults.append(buffer.located(stray, first_place(tally)))
        return faults

    def located(self, fault: Finding, address: int) -> Finding:
        """With where its address lies, if that is near a buffer."""
        for buffer in self._buffers:
            start, length = buffer.region.mapping.reserved
            if start <= address < start + length:
                return buffer.located(fault, address)
        if address < 2**32 and self._workspace is None:  # Which is then a null pointer.
            return structs.replace(fault, buffer="workspace", offset=address, nbytes=0)
        return fault

    def poison(self) -> None:
        """Every buffer. Once it is judged, that shows a plan which kept one of their addresses."""
        for _, region, _ in self._buffers:
            for address, length in region.islands:
                self._prepared.device.set_bytes(address, self.conditions.poison, length)

    def find_writes_since_poison(self) -> Tallies:
        tallies = Tallies(self._prepared, 1)
        islands = [
            island
            for _, region, _ in self._buffers
            for island in islands_of(region, tallies.slot(0), skip_buffer=False)
        ]
        find_stray_writes(self._prepared, islands, self.conditions.poison)
        return tallies

    def _inspect(self) -> Tallies:
        prepared, regions = self._prepared, self._buffers
        tallies = Tallies(prepared, len(self._sources) + len(regions))
        for position, (uid, source) in enumerate(self._sources.items()):
            if uid not in self._updated:
                find_changed(prepared, self.merged[uid], source.generator, tallies.slot(position))
        islands: list[Island] = []
        for position, (_, region, tensor) in enumerate(regions, len(self._sources)):
            has_holes = False
            if tensor and tensor.ragged:
                if has_holes := region is self._regions[tensor.uid]:
                    self._move_rows("erase", tensor.uid)
            elif tensor and not tensor.packed and self._copies.get(tensor.uid, region) is region:
                views = (alias.uid for alias in self._aliases.values() if alias.of == tensor.uid)
                for uid in (tensor.uid, *views):
                    erase(prepared, self.merged[uid], self.conditions.poison)
                has_holes = True
            islands += islands_of(region, tallies.slot(position), skip_buffer=not has_holes)
        find_stray_writes(prepared, islands, self.conditions.poison)
        return tallies

    def _view(self, tensor: Tensor, merged: bool) -> View:
        strides = strides_for(tensor.dims) if tensor.ragged else tensor.strides
        view = View.from_buffer_copy(_layout(tensor.dtype, tensor.dims, strides, merged))
        view.data = self._address(tensor.uid, self._own_regions)
        return view

    def _address(self, uid: int, regions: Mapping[int, Region]) -> int:
        alias = self._aliases.get(uid)
        return regions[alias.of].address + alias.byte_offset if alias else regions[uid].address

    def _place(self, tensor: Tensor, offset: int) -> None:
        arena, placement = self._prepared.arena, self.conditions.placement
        alignment = max(tensor.alignment, tensor.type.item_bytes)
        is_askew = offset % tensor.type.item_bytes != 0
        is_owner = any(alias.of == tensor.uid for alias in self._aliases.values())
        held = self._held(tensor)
        parts = ((0, held.nbytes),) if is_askew or is_owner else occupied(held)
        usual = START_ALIGNMENT if offset else alignment
        self._regions[tensor.uid] = arena.place(parts, usual, placement, offset)
        if tensor.ragged:
            parts = ((0, tensor.size * tensor.type.item_bytes),)
        if is_askew or tensor.ragged:
            self._copies[tensor.uid] = arena.place(parts, alignment, placement)

    def _copy(self, to_plan: bool) -> None:
        for uid, copy in self._copies.items():
            if uid in self._packings:
                self._move_rows("pack" if to_plan else "unpack", uid)
                continue
            ends = (self._regions[uid].address, copy.address)
            target, source = ends if to_plan else reversed(ends)
            self._prepared.device.copy_bytes(target, source, copy.nbytes)

    def _held(self, tensor: Tensor) -> Tensor:
        return self._packings[tensor.uid].buffer if tensor.ragged else tensor

    def _move_rows(self, move: Move, uid: int) -> None:
        packing = self._packings[uid]
        if move == "erase" and uid not in self._sources:
            packing = packing.padded  # A plan may pad its results.
        addresses = self._regions[uid].address, self._copies[uid].address
        move_rows(self._prepared, move, packing, *addresses, self.conditions.poison)

    def _placed_buffers(self) -> Iterator[_PlacedBuffer]:
        for tensor in self._tensors:
            role: BufferRole = "input" if tensor.uid in self._sources else "output"
            for regions in (self._regions, self._copies):
                if tensor.uid in regions:
                    yield _PlacedBuffer(role, regions[tensor.uid], tensor)
        if self._workspace:
            yield _PlacedBuffer("workspace", self._workspace, None)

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


def _written(kind: FindingKind, tensor: Tensor, tally: np.void) -> Finding:
    return Finding(
        kind,
        tensor=tensor.label,
        dims=tensor.dims,
        count=int(tally["count"]),
        index=tuple(map(int, np.unravel_index(first_place(tally), tensor.dims))),
    )
