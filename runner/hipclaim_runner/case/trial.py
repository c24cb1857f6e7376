"""Putting a plan through every execution of a case, until one of them finds a fault."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from hipclaim.claims.finding_words import call_words
from hipclaim.claims.findings import Finding, FindingKind, PatternKind, Phase
from hipclaim.claims.verdict import Outcome
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.case import Case
from hipclaim_runner.case.assessment import Assessment, Repeat, Wrong
from hipclaim_runner.case.blame import EarlyEnd, Stage, engine_at_work, finding_of
from hipclaim_runner.case.conditions import NAN, REPEATS, SMALL
from hipclaim_runner.case.context import CaseContext, Record
from hipclaim_runner.case.dumps import other_counters, take_dumps, unchanged
from hipclaim_runner.case.explain import Declaration, holds_poison, wrong_values
from hipclaim_runner.case.judges import Unverifiable
from hipclaim_runner.case.marks import settle
from hipclaim_runner.case.outputs import OutputReading, checksums, is_right_already
from hipclaim_runner.case.preparation import PlanCall, Preparation
from hipclaim_runner.case.thresholds import past_thresholds
from hipclaim_runner.case.updates import Updates
from hipclaim_runner.devices.base import Schedule
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, OutOfMemory

# Patterns that only guess at a cause, and give way to one that is known.
_GUESSED = (PatternKind.ROUNDING, PatternKind.SCALED, PatternKind.NARROWED)


class Trial:
    def __init__(self, context: CaseContext, record: Record, explains: bool = True) -> None:
        self._context, self._prepared = context, context.prepared
        self._assessment = Assessment(context, record, explains)
        self._record, self._has_run = record, False
        self._never_changed = list(context.case.graph.updated)  # By what any fill wants.

    def run(self) -> None:
        """Returns if the plan is right. Raises `EarlyEnd` or `OutOfMemory`."""
        try:
            self._run_all()
        except Wrong as wrong:
            raise EarlyEnd(Outcome.WRONG, *wrong.run.stamped(*self._explained(wrong))) from None

    def _run_all(self) -> None:
        assessment, preparation = self._assessment, Preparation(self._context)
        deterministic = self._context.plan.deterministic
        rounds = preparation.rounds()
        try:
            for runs in rounds:
                had_all_repeats = assessment.has_all_repeats
                with self._blaming_queued(runs) if runs[0].number else nullcontext():
                    self._run_round(runs)
                if deterministic and assessment.has_all_repeats and not had_all_repeats:
                    first, *others = assessment.repeats
                    for later in others:
                        self._require_same_bits(preparation, first, later)
            self._require_other_masks(preparation, runs[-1])
            assessment.require_every_output_judged()
            self._try_larger_inputs(preparation)
        except OutOfMemory as error:
            # A case that was begun may have gone wrong already, so it cannot be skipped.
            if self._has_run:
                why = f"no memory was left to judge it: {error}"
                raise Unverifiable(Finding(FindingKind.OUT_OF_MEMORY, why)) from None
            raise
        for tensor in self._never_changed:
            raise Unverifiable(Finding(FindingKind.NO_UPDATE_SHOWS, tensor=tensor.label))

    @contextmanager
    def _blaming_queued(self, runs: Sequence[PlanCall]) -> Iterator[None]:
        """A fault shows in any later call to the device, which has noted where it happened."""
        device = self._prepared.device
        assert device.queue
        try:
            try:
                yield
            finally:
                device.synchronize()
        except DeviceFault as fault:
            if not (number := device.queue.reached()):
                self._context.progress(Stage("preparing or judging the plan's calls"))
                raise
            finding = finding_of(fault, Phase.RUN)
            raise EarlyEnd(Outcome.CRASHED, *runs[number - 1].stamped(finding)) from fault

    def _run_round(self, runs: Sequence[PlanCall]) -> None:
        first, *others = runs
        if self._has_run or not others:
            self._execute_all(runs)
            self._assessment.judge(runs)
            return
        # Most wrong plans fail at once, and a later crash must not hide how.
        self._execute(first)
        self._assessment.judge([first], may_leave_sample=True)
        first.execution.poison()
        self._execute_all(others)
        stale_writes = first.execution.find_writes_since_poison()
        self._assessment.judge(others)
        if stale_writes.read()["count"].any():
            self._assessment.fail(Wrong(others[0], [Finding(FindingKind.STALE_WRITE)]))

    def _execute_all(self, runs: Sequence[PlanCall]) -> None:
        for done, run in enumerate(runs):
            try:
                self._execute(run)
            except EarlyEnd as end:
                if end.outcome is not Outcome.CRASHED:
                    self._assessment.judge(runs[:done])
                raise

    def _execute(self, run: PlanCall) -> None:
        """Unless the call is queued, the device must have been waited for, so that a fault from
        here on is the plan's."""
        device, execution, fill = self._prepared.device, run.execution, run.expectations.fill
        conditions = execution.conditions
        buffers, workspace = execution.buffers(), execution.workspace()
        is_right = partial(is_right_already, self._prepared, execution, run.expectations)
        self._never_changed = list(filter(is_right, self._never_changed))
        self._prepared.poison_shared_memory(conditions.poison)
        self._has_run = True
        execution.lend()
        device.schedule = Schedule(conditions.reverse, conditions.poison)
        doing = f"running the plan {call_words(fill, run.setup)}"
        stage = Stage(doing, Phase.RUN, fill, call=run.number)
        if run.number and device.queue:
            device.queue.begin(run.number)
        try:
            loans = self._prepared.loans.checked(conditions)
            with loans, engine_at_work(stage, device, self._context.progress):
                self._context.plan.run(buffers, workspace)
        except EarlyEnd as end:
            [finding], cause = end.findings, end.__cause__
            if isinstance(cause, DeviceError) and cause.address is not None:
                finding = execution.located(finding, cause.address)
            end.findings = run.stamped(finding)
            raise
        finally:
            device.schedule = Schedule()
        execution.collect()
        if run.expectations.awaited:
            self._context.progress(Stage(f"computing the references for the {fill} fill"))
            if faults := take_dumps(execution, run.expectations):
                raise EarlyEnd(Outcome.WRONG, *run.stamped(*faults))
            if run.expectations.fill == self._context.settings.fills[0]:
                run.expectations.start_sample()
            run.expectations.compute(execution)
        settle(self._prepared, execution, run.expectations)

    def _explained(self, wrong: Wrong) -> Iterator[Finding]:
        yield from (_with_remedy(fault, self._context.case) for fault in wrong.faults)
        poison = wrong.run.execution.conditions.poison
        updates = Updates(wrong.run.expectations, wrong.outputs)
        for reading in wrong.outputs:
            causes = updates.patterns(reading.tensor)
            found = wrong_values(reading, poison, self._origin_of_nans(wrong.run, reading))
            others = (each for each in found.patterns if not causes or each.kind not in _GUESSED)
            yield structs.replace(found, patterns=(*causes, *others))
        passing = () if wrong.faults else filter(partial(self._explains, wrong), wrong.declarations)
        if declaration := next(iter(passing), None):
            yield Finding(FindingKind.COVERING_NUMERICS, numerics=declaration)
        yield from wrong.hints

    def _origin_of_nans(self, run: PlanCall, reading: OutputReading) -> PatternKind:
        """Where the poison is NaN too, a run under another poison tells the two apart."""
        mismatch, conditions = reading.mismatches[0], run.execution.conditions
        if conditions.poison != NAN or not np.isnan(mismatch.got[mismatch.wrong]).all():
            return PatternKind.NAN
        try:
            small = replace(conditions, poison=SMALL)
            again = Preparation(self._context).alone(
                run.expectations.fill, small, run.expectations.sources
            )
            self._execute(again)
        except (EarlyEnd, OutOfMemory) as error:
            _raise_if_crashed(error)
            return PatternKind.NAN
        view = again.execution.merged[reading.tensor.uid]
        got = self._prepared.download(view, mismatch.expected.indices)[mismatch.wrong]
        if np.isnan(got).all():
            return PatternKind.NAN_COMPUTED
        if holds_poison(got, reading.tensor, SMALL):
            return PatternKind.NAN_UNWRITTEN
        return PatternKind.NAN_FROM_UNWRITTEN

    def _explains(self, wrong: Wrong, declaration: Declaration) -> bool:
        """The whole case must pass, since a declaration changes the fills; and zeros must not."""
        plan, record = self._context.plan, Record()
        plan = replace(plan, numerics=replace(plan.numerics, **declaration))
        try:
            Trial(replace(self._context, plan=plan), record, explains=False)._run_all()
        except (Wrong, EarlyEnd, OutOfMemory) as error:
            _raise_if_crashed(error)
            return False
        return all(
            record.zeros_fail.get(each.tensor.uid, not each.any_nonzero) for each in wrong.outputs
        )

    def _require_other_masks(self, preparation: Preparation, run: PlanCall) -> None:
        for node, port, counters in other_counters(run.expectations):
            last = run
            for counter in counters:
                sources = {**run.expectations.sources, counter.tensor.uid: counter}
                other = preparation.with_inputs(run, sources)
                self._execute(other)
                if fault := unchanged(node, port, last.expectations, other.expectations):
                    raise EarlyEnd(Outcome.WRONG, *other.stamped(fault))
                last = other

    def _try_larger_inputs(self, preparation: Preparation) -> None:
        """A formula with a threshold that no fill has reached would let zeros pass."""
        context, assessment = self._context, self._assessment
        if "extreme" not in context.settings.fills or not preparation.can_judge("extreme"):
            return
        case, numerics = context.case, context.plan.numerics
        if sources := past_thresholds(
            case, assessment.always_zero, context.settings.seed, numerics
        ):
            run = preparation.alone("extreme", REPEATS[0], sources)
            self._execute(run)
            assessment.judge([run])

    def _require_same_bits(self, preparation: Preparation, first: Repeat, later: Repeat) -> None:
        """A library may choose its kernel by a buffer's alignment, and by nothing else."""
        if first.checksums == later.checksums:
            return
        graph = self._context.case.graph
        for repeat, other in ((first, later), (later, first)):
            placement = repeat.run.execution.conditions.placement
            conditions = replace(other.run.execution.conditions, placement=placement)
            run = preparation.again(repeat.run, conditions)
            self._execute(run)
            again = checksums(self._prepared, graph, run.execution)
            for uid in (uid for uid in again if again[uid] != repeat.checksums[uid]):
                differs = Finding(FindingKind.NOT_REPEATABLE, tensor=graph.tensors[uid].label)
                raise EarlyEnd(Outcome.WRONG, *run.stamped(differs))


def _with_remedy(fault: Finding, case: Case) -> Finding:
    is_formula = any(isinstance(node.op, UserOp) for node in case.graph.nodes)
    if fault.kind is not FindingKind.INPUT_OVERWRITTEN or not is_formula:
        return fault
    remedy = "if the op is meant to update it in place, name it among the op's outputs"
    return structs.replace(fault, detail=remedy)


def _raise_if_crashed(error: Exception) -> None:
    """The device is then unfit for another case, which only that outcome says."""
    if isinstance(error, EarlyEnd) and error.outcome is Outcome.CRASHED:
        raise error
