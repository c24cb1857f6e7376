"""Judging a case's runs once the plan has made them, and keeping the record of that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.suite.metadata import Fill
from hipclaim_runner.case.compare import Comparison, is_near, override_passes, zeros_for
from hipclaim_runner.case.conditions import REPEATS
from hipclaim_runner.case.context import CaseContext, Record
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.explain import (
    Declaration,
    covering,
    derived_op,
    missing_scale,
    save_failure,
    wide_integers,
)
from hipclaim_runner.case.judges import Expectations, Unverifiable
from hipclaim_runner.case.outputs import OutputReading, RequestedReadings, chunks
from hipclaim_runner.case.picture import picture_of
from hipclaim_runner.case.preparation import PlanCall


@dataclass(frozen=True)
class Repeat:
    """A right result on the first fill."""

    run: PlanCall
    checksums: Mapping[int, int]


@dataclass
class Wrong(Exception):
    """What one run got wrong. Explaining it may take further runs."""

    run: PlanCall
    faults: list[Finding] = field(default_factory=list)  # Other than wrong numbers.
    outputs: list[OutputReading] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    hints: list[Finding] = field(default_factory=list)


class Assessment:
    def __init__(self, context: CaseContext, record: Record, explains: bool) -> None:
        self._case, self._prepared, self._settings = (
            context.case,
            context.prepared,
            context.settings,
        )
        self._record, self._explains = record, explains
        self._unjudged = {tensor.uid for tensor in context.case.graph.outputs}
        # Whether each output was mostly judged on some fill, once a fill has shown either.
        self._is_stable: dict[int, bool] = {}
        self._least_lost: dict[int, int] = {}  # The fewest elements that a fill left unjudged.
        self._largest_wanted: dict[int, float] = {}
        self._left: tuple[PlanCall, RequestedReadings] | None = None  # Judged but for the sample.
        self.repeats: list[Repeat] = []

    @property
    def has_all_repeats(self) -> bool:
        return len(self.repeats) == len(REPEATS)

    @property
    def always_zero(self) -> set[int]:
        """The outputs of which no fill has wanted anything but zeros."""
        return self._largest_wanted.keys() - self._record.zeros_fail.keys()

    def judge(self, runs: Sequence[PlanCall], may_leave_sample: bool = False) -> None:
        """Raises `Wrong` for the first that is wrong. A sample that is left is judged next time.

        It requests all that it can before it reads any, so as to wait as seldom as it can.
        """
        requested = [RequestedReadings(self._prepared, r.execution, r.expectations) for r in runs]
        for run in (run for run in runs if not run.execution.has_holes):
            run.execution.start_inspection()
        for run in runs:
            run.expectations.catch_up()
        self._judge_left_sample()
        all_readings = [each.read(may_leave_sample) for each in requested]
        if may_leave_sample and requested[0].awaits_sample:
            self._left = runs[0], requested[0]
        for run, readings in zip(runs, all_readings, strict=True):
            if not any(reading.mismatches for reading in readings):
                run.execution.start_inspection()
        for run, readings in zip(runs, all_readings, strict=True):
            wrong = self._wrong_numbers(run, readings)
            wrong.faults = run.execution.memory_faults()
            if wrong.faults or wrong.outputs:
                self.fail(wrong)
            if not self.has_all_repeats:
                sums = {reading.tensor.uid: reading.checksum for reading in readings}
                self.repeats.append(Repeat(run, sums))

    def fail(self, wrong: Wrong) -> NoReturn:
        if self.repeats and self.repeats[0].run.expectations is wrong.run.expectations:
            wrong.hints.append(Finding(FindingKind.RIGHT_AT_FIRST))
        raise wrong

    def require_every_output_judged(self) -> None:
        unstable = [uid for uid, is_stable in self._is_stable.items() if not is_stable]
        if unstable and (op := derived_op(self._case.graph, min(unstable))):
            label = self._case.graph.tensors[min(unstable)].label
            raise Unverifiable(Finding(FindingKind.UNSTABLE_FORMULA, op.name, tensor=label))
        if self._unjudged:
            label = self._case.graph.tensors[min(self._unjudged)].label
            raise Unverifiable(Finding(FindingKind.ALL_UNDEFINED, tensor=label))
        for uid, lost in self._least_lost.items():
            if lost > 0 and derived_op(self._case.graph, uid):
                tensor = self._case.graph.tensors[uid]
                self._record.warnings.append(
                    f"on every fill, the formula left at least {lost} of the {tensor.size} "
                    f"elements of {tensor.label} not judged"
                )

    def _judge_left_sample(self) -> None:
        if self._left:
            (run, requested), self._left = self._left, None
            if (wrong := self._wrong_numbers(run, requested.read())).outputs:
                self.repeats.clear()  # No result was right after all.
                self.fail(wrong)

    def _note(self, readings: list[OutputReading], fill: Fill) -> None:
        record, is_first = self._record, not self._largest_wanted
        record.not_judged = max(record.not_judged, sum(reading.not_judged for reading in readings))
        for reading in readings:
            record.references.update(reading.judges)
            record.bound_used = max(record.bound_used or 0.0, reading.worst_share)
            self._largest_wanted.setdefault(reading.tensor.uid, reading.largest_wanted)
            if reading.not_judged < reading.tensor.size:
                self._unjudged.discard(reading.tensor.uid)
            lost = reading.not_judged - reading.left_open
            uid = reading.tensor.uid
            self._least_lost[uid] = min(lost, self._least_lost.get(uid, lost))
            if 2 * lost > reading.tensor.size - reading.left_open - reading.kept:
                self._is_stable.setdefault(reading.tensor.uid, False)
            elif reading.any_nonzero or fill == "own":
                self._is_stable[reading.tensor.uid] = True
            if reading.largest_wanted:
                record.zeros_fail[uid] = reading.any_nonzero or record.zeros_fail.get(uid, False)
        if is_first and not any(reading.any_nonzero for reading in readings):
            record.warnings.append(f"too weak to fail: all zeros would pass on the {fill} fill")

    def _wrong_numbers(self, run: PlanCall, readings: list[OutputReading]) -> Wrong:
        execution, expectations, wrong = run.execution, run.expectations, Wrong(run)
        self._note(readings, expectations.fill)
        if any(reading.not_judged for reading in readings):
            expectations.require_room_for_bounds()
        for reading in (reading for reading in readings if reading.mismatches):
            expectations.require_agreement(reading.tensor, reading.mismatches[0].worst_place())
            if self._passes_by_override(reading, expectations, execution):
                self._record.passed_by_override = True
            else:
                wrong.outputs.append(reading)
        if not (wrong.outputs and self._explains):
            return wrong
        for reading in wrong.outputs:
            view = execution.merged[reading.tensor.uid]
            reading.picture = picture_of(reading.mismatches[0], self._prepared, view, expectations)
        first = wrong.outputs[0]
        wrong.declarations = covering(self._prepared, expectations, execution, first.mismatches[0])
        wrong.hints = missing_scale(self._case, first)
        wrong.hints += wide_integers(self._case, expectations.sources)
        if folder := self._settings.save_failures:
            wrong.hints.append(
                save_failure(folder, self._case, expectations.sources, wrong.outputs)
            )
        return wrong

    def _passes_by_override(
        self, reading: OutputReading, expectations: Expectations, execution: Execution
    ) -> bool:
        tensor, largest = reading.tensor, reading.largest_wanted
        override = self._settings.config.override_for(tensor)
        if override is None:
            return False
        # An absolute tolerance was chosen for results of the size that the first fill gives.
        first = self._largest_wanted[tensor.uid]
        scale = largest / first if first else 1.0

        def parts(mismatch: Comparison) -> Iterable[Comparison]:
            if mismatch.expected.judge != "gpu":
                return [mismatch]
            return chunks(self._prepared, tensor, execution.merged[tensor.uid], expectations)

        if not all(
            override_passes(override, parts(each), largest, scale) for each in reading.mismatches
        ):
            return False
        zeros = (zeros_for(part.expected) for part in parts(reading.mismatches[0]))
        if not override_passes(override, zeros, largest, scale):
            return True
        self._record.lax_override = self._record.lax_override or override.label
        # Other fills may take a sloppy kernel further out than the override's author has seen.
        if expectations.fill != "own" or not reading.any_nonzero:
            return True
        if all(is_near(part, largest) for each in reading.mismatches for part in parts(each)):
            return True
        self._record.warnings.append(
            f"{override.label} would let zeros pass, so it excuses no error of more than a "
            "quarter of the output's largest value"
        )
        return False
