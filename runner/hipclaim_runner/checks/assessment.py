"""What the readings of a case's outputs amount to: a record, and the faults in its numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hipclaim.case import Case
from hipclaim.fills import Fill
from hipclaim_runner.checks.bench import Bench
from hipclaim_runner.checks.compare import Comparison
from hipclaim_runner.checks.execution import Execution
from hipclaim_runner.checks.explain import (
    covering_declaration,
    described,
    missing_scale,
    save_failure,
)
from hipclaim_runner.checks.judges import Expectations, Unverifiable
from hipclaim_runner.checks.outputs import Reading, chunks
from hipclaim_runner.checks.overrides import passes
from hipclaim_runner.settings import Settings


@dataclass
class Record:
    """What a trial has established so far."""

    references: set[str] = field(default_factory=set)
    bound_used: float | None = None
    passed_by_override: bool = False
    warnings: list[str] = field(default_factory=list)


class Assessment:
    def __init__(self, case: Case, bench: Bench, settings: Settings) -> None:
        self._case, self._bench, self._settings = case, bench, settings
        self._unjudged = {tensor.uid for tensor in case.graph.outputs}
        self._largest_wanted: dict[int, float] = {}
        self.record = Record()

    def faults(
        self, readings: list[Reading], expectations: Expectations, execution: Execution
    ) -> list[str]:
        """Takes the executions in their order."""
        self._note(readings, expectations.fill, warn=not self._largest_wanted)
        return self._wrong_numbers(readings, expectations, execution)

    def require_every_output_judged(self) -> None:
        if self._unjudged:
            label = self._case.graph.tensors[min(self._unjudged)].label
            raise Unverifiable(f"these inputs leave every element of {label} undefined")

    def _note(self, readings: list[Reading], fill: Fill, warn: bool) -> None:
        record = self.record
        for reading in readings:
            record.references.update(reading.judges)
            record.bound_used = max(record.bound_used or 0.0, reading.worst_share)
            self._largest_wanted.setdefault(reading.tensor.uid, reading.largest_wanted)
            if reading.any_judged:
                self._unjudged.discard(reading.tensor.uid)
        if warn and not any(reading.any_nonzero for reading in readings):
            record.warnings.append(f"too weak to fail: all zeros would pass on the {fill} fill")

    def _wrong_numbers(
        self, readings: list[Reading], expectations: Expectations, execution: Execution
    ) -> list[str]:
        wrong = []
        for reading in (reading for reading in readings if reading.mismatches):
            expectations.require_agreement(reading.tensor, reading.mismatches[0].worst_place())
            if self._passes_by_override(reading, expectations, execution):
                self.record.passed_by_override = True
            else:
                wrong.append(reading)
        if not wrong:
            return []
        poison = execution.conditions.poison
        lines = [line for reading in wrong for line in described(reading, poison)]
        lines += missing_scale(self._case, wrong[0])
        lines += covering_declaration(self._bench, expectations, execution)
        if folder := self._settings.save_failures:
            lines.append(
                f"saved to {save_failure(folder, self._case, expectations.sources, wrong)}"
            )
        return lines

    def _passes_by_override(
        self, reading: Reading, expectations: Expectations, execution: Execution
    ) -> bool:
        tensor, largest = reading.tensor, reading.largest_wanted
        override = self._settings.config.override_for(tensor)
        if override is None:
            return False
        # An absolute tolerance was chosen for results of the size that the first fill gives.
        first = self._largest_wanted[tensor.uid]
        scale = largest / first if first else 1.0
        for mismatch in reading.mismatches:
            parts: Iterable[Comparison] = [mismatch]
            if mismatch.expected.judge == "gpu":
                parts = chunks(self._bench, tensor, execution.merged[tensor.uid], expectations)
            if not passes(override, parts, largest, scale):
                return False
        return True
