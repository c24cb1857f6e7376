"""Putting a plan through every execution of a case, until one of them finds a fault."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hipclaim.case import Case
from hipclaim.engine import Plan
from hipclaim.errors import DeviceFault, OutOfMemory
from hipclaim.verdict import Outcome
from hipclaim_runner.blame import Failure, engine_at_work
from hipclaim_runner.checks.assessment import Assessment, Repeat, Wrong
from hipclaim_runner.checks.conditions import NAN, SMALL
from hipclaim_runner.checks.declarations import Declaration
from hipclaim_runner.checks.explain import described
from hipclaim_runner.checks.judges import Unverifiable
from hipclaim_runner.checks.outputs import OutputReading, checksums
from hipclaim_runner.checks.patterns import holds_poison
from hipclaim_runner.checks.preparation import PlanCall, Preparation
from hipclaim_runner.checks.prepared_device import PreparedDevice
from hipclaim_runner.devices.base import Schedule
from hipclaim_runner.progress import Progress
from hipclaim_runner.settings import Settings


class Trial:
    def __init__(
        self,
        case: Case,
        plan: Plan,
        prepared: PreparedDevice,
        settings: Settings,
        progress: Progress,
        explains: bool = True,
    ) -> None:
        self._case, self._plan, self._prepared = case, plan, prepared
        self._settings, self._progress = settings, progress
        self._assessment = Assessment(case, prepared, settings, explains)
        self._has_run = False
        self.record = self._assessment.record

    def run(self) -> None:
        """Returns if the plan is right. Raises `Failure`, `Unverifiable` or `OutOfMemory`."""
        try:
            self._run_all()
        except Wrong as wrong:
            raise Failure(Outcome.WRONG, "\n".join(self._explained(wrong))) from None

    def _preparation(self) -> Preparation:
        return Preparation(self._case, self._plan, self._prepared, self._settings, self._progress)

    def _run_all(self) -> None:
        assessment, preparation = self._assessment, self._preparation()
        rounds = preparation.rounds()
        try:
            for runs in rounds:
                had_all_repeats = assessment.has_all_repeats
                self._run_round(runs)
                if self._plan.deterministic and assessment.has_all_repeats and not had_all_repeats:
                    first, *others = assessment.repeats
                    for later in others:
                        self._require_same_bits(preparation, first, later)
        except OutOfMemory as error:
            # A case that was begun may have gone wrong already, so it cannot be skipped.
            if self._has_run:
                raise Unverifiable(f"no memory was left to judge it: {error}") from None
            raise
        assessment.require_every_output_judged()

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
            self._assessment.fail(Wrong(others[0], ["a buffer of an earlier call was written"]))

    def _execute_all(self, runs: Sequence[PlanCall]) -> None:
        for done, run in enumerate(runs):
            try:
                self._execute(run)
            except Failure as failure:
                if failure.outcome is not Outcome.CRASHED:
                    self._assessment.judge(runs[:done])
                raise

    def _execute(self, run: PlanCall) -> None:
        """The device must have been waited for, so that a fault from here on is the plan's."""
        device, execution, context = self._prepared.device, run.execution, run.context
        conditions = execution.conditions
        buffers, workspace = execution.buffers(), execution.workspace()
        self._prepared.poison_shared_memory(conditions.poison)
        self._has_run = True
        device.schedule = Schedule(conditions.reverse, conditions.poison)
        try:
            with engine_at_work(f"running the plan {context}", device, self._progress):
                self._plan.run(buffers, workspace)
        except Failure as failure:
            lines = [failure.reason, context]
            fault = failure.__cause__
            address = fault.address if isinstance(fault, DeviceFault) else None
            if address is not None and (place := execution.locate(address)):
                lines.insert(1, f"the address is {place}")
            raise Failure(failure.outcome, "\n".join(lines)) from None
        finally:
            device.schedule = Schedule()

    def _explained(self, wrong: Wrong) -> Iterator[str]:
        yield from wrong.faults
        poison = wrong.run.execution.conditions.poison
        for reading in wrong.outputs:
            yield from described(reading, poison, self._origin_of_nans(wrong.run, reading))
        passing = () if wrong.faults else filter(self._passes_under, wrong.declarations)
        for name, value in next(iter(passing), {}).items():
            yield f"Numerics({name}={value!r}) would cover it, if that is what the kernel does"
        yield from wrong.notes
        yield wrong.run.context

    def _origin_of_nans(self, run: PlanCall, reading: OutputReading) -> str:
        """Where the poison is NaN too, a run under another poison tells the two apart."""
        mismatch, conditions = reading.mismatches[0], run.execution.conditions
        if conditions.poison != NAN or not np.isnan(mismatch.got[mismatch.wrong]).all():
            return ""
        try:
            again = self._preparation().alone(
                run.expectations.fill, replace(conditions, poison=SMALL)
            )
            self._execute(again)
        except (Failure, Unverifiable, OutOfMemory) as error:
            _raise_if_crashed(error)
            return ""
        view = again.execution.merged[reading.tensor.uid]
        got = self._prepared.download(view, mismatch.expected.indices)[mismatch.wrong]
        if np.isnan(got).all():
            return ", which the kernel computed: it stays under another poison"
        if holds_poison(got, reading.tensor, SMALL):
            return ", like the poison: unwritten"
        return ", like the poison: made from memory that nothing wrote"

    def _passes_under(self, declaration: Declaration) -> bool:
        """The whole case, since a declaration changes the fills, and another may still fail."""
        plan = replace(self._plan, numerics=replace(self._plan.numerics, **declaration))
        try:
            Trial(
                self._case, plan, self._prepared, self._settings, self._progress, False
            )._run_all()
        except (Wrong, Failure, Unverifiable, OutOfMemory) as error:
            _raise_if_crashed(error)
            return False
        return True

    def _require_same_bits(self, preparation: Preparation, first: Repeat, later: Repeat) -> None:
        """A library may choose its kernel by a buffer's alignment, and by nothing else."""
        if first.checksums == later.checksums:
            return
        for repeat, other in ((first, later), (later, first)):
            placement = repeat.run.execution.conditions.placement
            conditions = replace(other.run.execution.conditions, placement=placement)
            run = preparation.again(repeat.run, conditions)
            self._execute(run)
            again = checksums(self._prepared, self._case.graph, run.execution)
            for uid in (uid for uid in again if again[uid] != repeat.checksums[uid]):
                raise Failure(
                    Outcome.WRONG,
                    f"{self._case.graph.tensors[uid].label} differs between runs on the same "
                    "inputs, within its bound\na race, or state kept from an earlier call; if it "
                    "is the order of atomic sums, declare Plan(deterministic=False)\n"
                    + run.context,
                )


def _raise_if_crashed(error: Exception) -> None:
    """The device is then unfit for another case, which only that outcome says."""
    if isinstance(error, Failure) and error.outcome is Outcome.CRASHED:
        raise error
