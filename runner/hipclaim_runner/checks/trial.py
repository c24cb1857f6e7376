"""Putting a plan through every execution of a case, until one of them finds a fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from hipclaim.case import Case
from hipclaim.engine import Plan
from hipclaim.errors import DeviceFault, OutOfMemory
from hipclaim.fills import Fill
from hipclaim.verdict import Outcome
from hipclaim_runner.blame import Failure, engine_at_work
from hipclaim_runner.checks.assessment import Assessment
from hipclaim_runner.checks.bench import Bench
from hipclaim_runner.checks.conditions import REPEATS, Conditions, Step, rounds
from hipclaim_runner.checks.execution import Execution
from hipclaim_runner.checks.inputs import sources_for
from hipclaim_runner.checks.judges import Expectations, Panel, Unverifiable
from hipclaim_runner.checks.outputs import RequestedReadings, checksums
from hipclaim_runner.devices.base import Schedule
from hipclaim_runner.progress import Progress, Stage
from hipclaim_runner.settings import Settings

# For each element that a node writes, the GPU reference keeps an fp64 value and an fp32 bound.
_REFERENCE_BYTES = 12
# A workspace this many times its tensors, which the device cannot hold, is a slip in arithmetic.
_ABSURD_WORKSPACE_RATIO = 100
_MOST_IN_A_ROUND = 5


@dataclass(frozen=True)
class _Run:
    execution: Execution
    expectations: Expectations


@dataclass(frozen=True)
class _Repeat:
    """A right result on the first fill."""

    expectations: Expectations
    conditions: Conditions
    checksums: Mapping[int, int]


class Trial:
    def __init__(
        self, case: Case, plan: Plan, bench: Bench, settings: Settings, progress: Progress
    ) -> None:
        self._case, self._plan, self._bench = case, plan, bench
        self._settings, self._progress = settings, progress
        self._assessment = Assessment(case, bench, settings)
        self._latest: Expectations | None = None
        self._repeats: list[_Repeat] = []
        self._left: tuple[_Run, RequestedReadings] | None = None  # Judged but for the sample.
        self._has_run = False
        self.record = self._assessment.record

    def run(self) -> None:
        """Returns if the plan is right. Raises `Failure`, `Unverifiable` or `OutOfMemory`."""
        panel = Panel.of(self._case, self._settings.reference)
        fills = [fill for fill in self._settings.fills if panel.can_judge(fill)]
        if not fills:
            raise Unverifiable("golden data judges only the case's own fill")
        is_small = self._require_room(panel) * _MOST_IN_A_ROUND <= self._bench.kept_bytes
        for path in self._case.golden.missing[:1]:
            self.record.warnings.append(f"its golden data is incomplete: {path.name} is absent")
        for steps in rounds(fills, together=is_small and self._bench.waits_are_dear):
            try:
                self._run_round(self._prepare_round(panel, steps))
            except OutOfMemory as error:
                # A case that was begun may have gone wrong already, so it cannot be skipped.
                if self._has_run:
                    raise Unverifiable(f"no memory was left to judge it: {error}") from None
                raise
        self._assessment.require_every_output_judged()

    def _require_room(self, panel: Panel) -> int:
        """Returns the bytes that one execution and its references take."""
        graph, bench = self._case.graph, self._bench
        workspace = self._plan.workspace_bytes
        needed = bench.arena.mapped_bytes(graph.inputs + graph.outputs)
        if workspace > max(bench.device.memory_bytes, _ABSURD_WORKSPACE_RATIO * needed):
            raise Failure(Outcome.ERROR, f"the plan asks for a workspace of {workspace} bytes")
        needed += workspace
        if panel.gpu:
            written = (tensor for node in graph.nodes for tensor in node.outputs.values())
            needed += _REFERENCE_BYTES * sum(tensor.size for tensor in written)
        if needed > bench.usable_bytes:
            raise OutOfMemory(f"needs {needed >> 20} MiB of {bench.usable_bytes >> 20}")
        if needed > bench.usable_bytes // 2:
            bench.arena.release()
            bench.arena.drop_idle()
        return needed

    def _prepare_round(self, panel: Panel, steps: Sequence[Step]) -> list[_Run]:
        """All the device's work is queued first, so that NumPy's goes on beside it."""
        case, bench, numerics = self._case, self._bench, self._plan.numerics
        fills = " and the ".join(dict.fromkeys(fill for fill, _ in steps))
        self._progress(Stage(f"computing the references for the {fills} fill", in_engine=False))
        if self._latest is None or self._latest.fill != steps[0][0]:
            bench.next_fill()
        runs: list[_Run] = []
        with_new_fill = []
        for fill, conditions in steps:
            if self._latest and self._latest.fill == fill:
                runs.append(self._prepare(self._latest, conditions, beside_others=bool(runs)))
                continue
            sources = sources_for(case, fill, self._settings.seed, numerics)
            self._latest = Expectations(bench, case, panel, fill, sources, numerics)
            if not runs and not self._has_run:
                self._latest.start_sample()
            runs.append(self._prepare(self._latest, conditions, beside_others=bool(runs)))
            self._latest.queue_on_device(runs[-1].execution)
            with_new_fill.append(runs[-1])
        for run in with_new_fill:
            run.expectations.compute_on_host(run.execution)
        bench.device.synchronize()
        return runs

    def _prepare(
        self, expectations: Expectations, conditions: Conditions, beside_others: bool = False
    ) -> _Run:
        graph, sources, nbytes = self._case.graph, expectations.sources, self._plan.workspace_bytes
        execution = Execution(self._bench, graph, sources, nbytes, conditions, beside_others)
        return _Run(execution, expectations)

    def _run_round(self, runs: Sequence[_Run]) -> None:
        had_repeats = len(self._repeats) == len(REPEATS)
        first, *others = runs
        if self._has_run or not others:
            self._execute_all(runs)
            self._judge(runs)
        else:
            self._run_first_round(first, others)
        if self._plan.deterministic and not had_repeats and len(self._repeats) == len(REPEATS):
            for later in self._repeats[1:]:
                self._require_same_bits(self._repeats[0], later)

    def _run_first_round(self, first: _Run, others: Sequence[_Run]) -> None:
        # Most wrong plans fail at once, and a later crash must not hide how.
        self._execute_all([first])
        self._judge([first], may_leave_sample=True)
        first.execution.poison()
        self._execute_all(others)
        stale_writes = first.execution.find_writes_since_poison()
        self._judge(others)
        if stale_writes.read()["count"].any():
            self._fail(others[0], ["a buffer of an earlier call was written"])

    def _execute_all(self, runs: Sequence[_Run]) -> None:
        for done, run in enumerate(runs):
            try:
                self._execute(run.execution, run.expectations.fill)
            except Failure as failure:
                if failure.outcome is not Outcome.CRASHED:
                    self._judge(runs[:done])
                raise

    def _judge(self, runs: Sequence[_Run], may_leave_sample: bool = False) -> None:
        """Requests all that it can before it reads any, so as to wait as seldom as it can."""
        requested = [RequestedReadings(self._bench, r.execution, r.expectations) for r in runs]
        for run in (run for run in runs if not run.execution.has_holes):
            run.execution.start_inspection()
        self._judge_left_sample()
        all_readings = [each.read(may_leave_sample) for each in requested]
        if may_leave_sample and requested[0].awaits_sample:
            self._left = runs[0], requested[0]
        for run, readings in zip(runs, all_readings, strict=True):
            if not any(reading.mismatches for reading in readings):
                run.execution.start_inspection()
        for run, readings in zip(runs, all_readings, strict=True):
            faults = self._assessment.faults(readings, run.expectations, run.execution)
            if faults := run.execution.memory_faults() + faults:
                self._fail(run, faults)
            if len(self._repeats) < len(REPEATS):
                sums = {reading.tensor.uid: reading.checksum for reading in readings}
                self._repeats.append(_Repeat(run.expectations, run.execution.conditions, sums))

    def _judge_left_sample(self) -> None:
        if self._left:
            (run, requested), self._left = self._left, None
            if faults := self._assessment.faults(requested.read(), run.expectations, run.execution):
                self._repeats.clear()  # No result was right after all.
                self._fail(run, faults)

    def _fail(self, run: _Run, faults: list[str]) -> NoReturn:
        if self._repeats and self._repeats[0].expectations is run.expectations:
            faults.append("differs between runs: the same inputs gave a right result first")
        context = self._context(run.expectations.fill, run.execution.conditions)
        raise Failure(Outcome.WRONG, "\n".join([*faults, context]))

    def _execute(self, execution: Execution, fill: Fill) -> None:
        """The device must have been waited for, so that a fault from here on is the plan's."""
        device, conditions = self._bench.device, execution.conditions
        context = self._context(fill, conditions)
        buffers, workspace = execution.buffers(), execution.workspace()
        self._bench.poison_shared_memory(conditions.poison)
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

    def _require_same_bits(self, first: _Repeat, later: _Repeat) -> None:
        """A library may choose its kernel by a buffer's alignment, and by nothing else."""
        if first.checksums == later.checksums:
            return
        fill = first.expectations.fill
        for repeat, other in ((first, later), (later, first)):
            conditions = replace(other.conditions, placement=repeat.conditions.placement)
            execution = self._prepare(repeat.expectations, conditions).execution
            self._bench.device.synchronize()
            self._execute(execution, fill)
            again = checksums(self._bench, self._case.graph, execution)
            for uid in (uid for uid in again if again[uid] != repeat.checksums[uid]):
                raise Failure(
                    Outcome.WRONG,
                    f"{self._case.graph.tensors[uid].label} differs between runs on the same "
                    "inputs, within its bound\na race, or state kept from an earlier call; if it "
                    "is the order of atomic sums, declare Plan(deterministic=False)\n"
                    + self._context(fill, execution.conditions),
                )

    def _context(self, fill: Fill, conditions: Conditions) -> str:
        seed = self._settings.seed
        seeds = f"seed {self._case.metadata.seed}" + ("" if seed is None else f", --seed {seed}")
        how = conditions.described(controls_order=self._bench.device.kind == "host")
        return f"on the {fill} fill ({seeds}), with {how}"
