"""Holding an execution's outputs against every judge."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hipclaim.claims.findings import Finding, FindingKind, Picture
from hipclaim.graph.arrays import every
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.compare import Comparison, Expected, is_judged
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.judges import Expectations, Unverifiable
from hipclaim_runner.case.kernels.generator import Indices
from hipclaim_runner.case.kernels.tallies import Tallies, first_place
from hipclaim_runner.case.kernels.tensors import compare
from hipclaim_runner.case.marks import as_settled, open_dead_rows
from hipclaim_runner.case.memory.readback import PendingRead
from hipclaim_runner.case.prepared_device import PreparedDevice

# The most elements of an output that come back to the host at once.
CHUNK = 2**23


@dataclass
class OutputReading:
    """What the judges found of one output."""

    tensor: Tensor
    checksum: int
    judges: list[str]
    worst_share: float
    largest_wanted: float
    not_judged: int  # Elements, by the judge that leaves the fewest.
    any_nonzero: bool  # Zero would be wrong for some element.
    wrong_count: int
    # For each judge that finds it wrong: the whole output, or a part of it that is wrong.
    mismatches: list[Comparison] = field(default_factory=list)
    unwritten: int = 0  # Elements that must stay so. They are judged, but not by a bound.
    kept: int = 0  # Those, and others that were not updated. Counted only if some are not judged.
    left_open: int = 0  # Those of `not_judged` in which the op or the case allows anything.
    picture: Picture | None = None  # Once it is known to be wrong.

    def add(self, comparison: Comparison) -> None:
        expected = comparison.expected
        sizes, bound, dtype = np.abs(expected.wanted), expected.bound, self.tensor.type
        if not every(bound < dtype.largest):
            judged = is_judged(expected.wanted, bound, dtype)
            sizes, bound = sizes[judged], bound[judged]
        self.judges.append(expected.judge)
        worst = float(comparison.shares.max())
        self.worst_share = max(self.worst_share, worst)
        largest = float(sizes.max(initial=0, where=sizes <= dtype.largest))
        self.largest_wanted = max(self.largest_wanted, largest)
        self.not_judged = min(self.not_judged, self.tensor.size - sizes.size - self.unwritten)
        self.any_nonzero |= not every(sizes <= bound)
        if not worst <= 1:
            self.mismatches.append(comparison)
            self.wrong_count = self.wrong_count or int(comparison.wrong.sum())


class RequestedReadings:
    """Those of an execution's outputs. The device's part is queued, and `read` waits for it."""

    def __init__(
        self, prepared: PreparedDevice, execution: Execution, expectations: Expectations
    ) -> None:
        self._prepared, self._execution, self._expectations = prepared, execution, expectations
        graph = expectations.case.graph
        open_dead_rows(prepared, expectations)
        self._tallies = _compare_on_device(prepared, graph, execution, expectations.on_device)
        self._wholes = [self._request(e.tensor.uid, e.indices) for e in expectations.on_host]
        later = graph.outputs if expectations.is_put_off else ()
        self._ahead = {t.uid: self._request(t.uid, range(t.size)) for t in later}
        sampled = expectations.sample.indices.items() if expectations.sample else ()
        self._sampled = [self._request(uid, indices) for uid, indices in sampled]
        self._readings: dict[int, OutputReading] = {}

    @property
    def awaits_sample(self) -> bool:
        return bool(self._sampled)

    def read(self, may_leave_sample: bool = False) -> list[OutputReading]:
        """The sample is left only if all else is right. A later call then adds it."""
        expectations = self._expectations
        if not self._readings:
            expectations.catch_up()
            self._wholes += [
                self._ahead[e.tensor.uid] if e.is_whole else self._request(e.tensor.uid, e.indices)
                for e in expectations.on_host[len(self._wholes) :]
            ]
            found = zip(expectations.case.graph.outputs, self._tallies.read(), strict=True)
            self._readings = {t.uid: self._on_device(t, tally) for t, tally in found}
            self._add(expectations.on_host, self._wholes)
        readings = list(self._readings.values())
        if self._sampled and (not may_leave_sample or any(r.mismatches for r in readings)):
            self._add(expectations.sampled, self._sampled)
            self._sampled = []
        return readings

    def _request(self, uid: int, indices: Indices | range) -> PendingRead:
        return self._prepared.request(self._execution.merged[uid], indices)

    def _add(self, wanted: list[Expected], reads: list[PendingRead]) -> None:
        for expected, pending in zip(wanted, reads, strict=True):
            settled = as_settled(expected, self._expectations)
            self._readings[expected.tensor.uid].add(Comparison(settled, pending.doubles()))

    def _on_device(self, tensor: Tensor, tally: np.void) -> OutputReading:
        on_device = bool(self._expectations.on_device)
        reading = OutputReading(
            tensor=tensor,
            checksum=int(tally["checksum"]),
            judges=["gpu"] if on_device else [],
            worst_share=float(tally["worst_share"]),
            largest_wanted=float(tally["largest_wanted"]),
            not_judged=int(tally["not_judged"]) if on_device else tensor.size,
            any_nonzero=bool(tally["any_nonzero"]),
            wrong_count=int(tally["count"]),
        )
        if counts := self._execution.marked.get(tensor.uid):
            reading.unwritten, reading.left_open = counts.unwritten, counts.open
            reading.kept = counts.unwritten + counts.unchanged
            reading.not_judged -= counts.unwritten
        if reading.wrong_count:
            view, start = self._execution.merged[tensor.uid], first_place(tally) // CHUNK * CHUNK
            mismatch = next(chunks(self._prepared, tensor, view, self._expectations, start))
            if not mismatch.wrong.any():
                why = f"the device's comparison and NumPy's differ on {tensor.label}"
                raise Unverifiable(Finding(FindingKind.JUDGES_DISAGREE, why))
            reading.mismatches.append(mismatch)
        return reading


def chunks(
    prepared: PreparedDevice, tensor: Tensor, view: View, expectations: Expectations, start: int = 0
) -> Iterator[Comparison]:
    """An output against the GPU reference, part by part."""
    for first in range(start, tensor.size, CHUNK):
        part = range(first, min(first + CHUNK, tensor.size))
        expected = as_settled(expectations.from_device(tensor, part), expectations)
        yield Comparison(expected, prepared.download(view, part))


def is_right_already(
    prepared: PreparedDevice, execution: Execution, expectations: Expectations, tensor: Tensor
) -> bool:
    """Before the plan runs: whether an input that it is to update would pass as it is."""
    view = execution.merged[tensor.uid]
    if wanted := expectations.on_device.get(tensor.uid):
        tallies = Tallies(prepared, 1)
        compare(prepared, view, wanted, tallies.slot(0))
        return not tallies.read()["count"].any()
    [expected, *_] = (each for each in expectations.on_host if each.tensor.uid == tensor.uid)
    return not Comparison(expected, prepared.download(view, expected.indices)).wrong.any()


def checksums(prepared: PreparedDevice, graph: Graph, execution: Execution) -> dict[int, int]:
    tallies = _compare_on_device(prepared, graph, execution, {}).read()
    return {t.uid: int(f["checksum"]) for t, f in zip(graph.outputs, tallies, strict=True)}


def _compare_on_device(
    prepared: PreparedDevice, graph: Graph, execution: Execution, wanted: dict[int, View]
) -> Tallies:
    outputs = graph.outputs
    tallies = Tallies(prepared, len(outputs))
    for position, tensor in enumerate(outputs):
        view = execution.merged[tensor.uid]
        compare(prepared, view, wanted.get(tensor.uid), tallies.slot(position))
    return tallies
