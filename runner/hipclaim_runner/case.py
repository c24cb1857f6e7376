"""The one function that runs a case. It records an outcome, and knows nothing of claims."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from hipclaim.case import Case
from hipclaim.config import EngineConfig
from hipclaim.engine import Engine, Numerics, Plan
from hipclaim.errors import Declined, FileError, OutOfMemory, shown
from hipclaim.obstacles import absent_data, no_recipe, other_architecture
from hipclaim.own_ops.calls import OpError
from hipclaim.report import KernelUse, Result
from hipclaim.solver import parameters_text
from hipclaim.verdict import Gap, Outcome
from hipclaim_runner.blame import Failure, engine_at_work
from hipclaim_runner.checks.assessment import Record
from hipclaim_runner.checks.judges import Unverifiable
from hipclaim_runner.checks.prepared_device import PreparedDevice
from hipclaim_runner.checks.trial import Trial
from hipclaim_runner.compiled.engine import CompiledEngine
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.offline import Offline, warnings_about
from hipclaim_runner.every_solver import with_every_solver
from hipclaim_runner.progress import Progress
from hipclaim_runner.settings import ALL_SOLVERS, Settings
from hipclaim_runner.solving import Choice, applicable, candidates, choose, foreseen, why_unknown
from hipclaim_runner.timing import note_verified, take_samples, was_verified

_JUDGES = ("golden", "gpu", "cpu")
# JSON has no infinity.
_LARGEST_SHARE = 1e30


class _Skip(Failure):
    def __init__(self, gap: Gap, reason: str) -> None:
        super().__init__(Outcome.SKIPPED, reason)
        self.gap = gap


def run_case(
    case: Case, engine: Engine, prepared: PreparedDevice, settings: Settings, progress: Progress
) -> Result:
    """After `crashed`, or an exception, the device is unfit for another case."""
    if settings.solver == ALL_SOLVERS:
        return with_every_solver(
            lambda one: run_case(case, engine, prepared, one, progress),
            case,
            settings,
            outlives_crash=False,
        )
    return _Attempt(case, engine, prepared, settings, progress).result()


class _Attempt:
    """One case with one solver. A step that ends it short of its goal raises `Failure`."""

    def __init__(
        self,
        case: Case,
        engine: Engine,
        prepared: PreparedDevice,
        settings: Settings,
        progress: Progress,
    ) -> None:
        self._case, self._engine, self._settings = case, engine, settings
        self._prepared, self._device, self._progress = prepared, prepared.device, progress
        self._details: dict[str, Any] = {}  # Fields of the result, as the steps learn them.

    def result(self) -> Result:
        started = time.perf_counter()
        try:
            outcome, reason = self._outcome(), self._details.pop("reason", "")
        except _Skip as skip:
            outcome, reason, self._details["gap"] = skip.outcome, skip.reason, skip.gap
        except Failure as failure:
            outcome, reason = failure.outcome, failure.reason
        except (Unverifiable, OpError) as error:
            outcome, reason = Outcome.UNVERIFIABLE, str(error)
        except FileError as error:  # A DVC pointer, or stored data.
            outcome, reason = Outcome.INVALID, str(error)
        except OutOfMemory as error:
            self._details["gap"] = Gap.MEMORY
            outcome, reason = Outcome.SKIPPED, f"too large for the device\n{error}"
        if isinstance(self._engine, CompiledEngine) and outcome is not Outcome.CRASHED:
            try:
                with engine_at_work("releasing the plan", self._device, self._progress):
                    self._engine.release_plans()
            except Failure as failure:
                outcome, reason = failure.outcome, f"while releasing the plan: {failure.reason}"
        seconds = round(time.perf_counter() - started, 4)
        return Result(outcome=outcome, reason=reason, seconds=seconds, **self._details)

    def _outcome(self) -> Outcome:
        case, settings, device = self._case, self._settings, self._device
        level, config = case.metadata.enforcement_level, settings.config.for_test(case.test)
        if settings.solver is not None and (reason := why_unknown(self._engine, settings.solver)):
            raise Failure(Outcome.NOT_RUN, reason)
        _skip_by_metadata(case, device)
        self._skip_as_configured(config.for_solver(None))
        if case.metadata.expected_rejection:
            self._expect_rejection()

        choice = self._choose()
        if level == "applicability":
            return Outcome.ACCEPTED
        if settings.task in ("list_solvers", "list_candidates"):
            return self._list_solvers()
        with self._asking_for_solvers():
            solver = choice.solver or foreseen(self._engine, case.graph, device.target)
        self._details.update(solver=solver, parameters=parameters_text(choice.parameters or {}))
        self._skip_as_configured(config.for_solver(solver))

        if isinstance(device, Offline):
            device.take_kernels()  # Those of `open`, or of a build that failed.
        plan = self._build(choice, self._progress_of(solver))
        config = config.for_solver(plan.solver)
        own_numerics = plan.numerics
        plan = replace(plan, numerics=config.declared_over(own_numerics))
        self._details.update(solver=plan.solver, numerics=plan.numerics.declared())
        self._skip_as_configured(config)
        if isinstance(device, Offline):
            # The plan is never run, not even on placeholders: it may call a library that uses them.
            return self._offline_outcome(device.take_kernels())
        return Outcome.BUILT if level == "buildable" else self._run(plan, own_numerics, config)

    def _skip_as_configured(self, config: EngineConfig) -> None:
        for skip in config.test_skips[:1]:
            self._details["overrides"] = (skip.label,)
            raise _Skip(Gap.CONFIGURATION, skip.reason)

    def _expect_rejection(self) -> NoReturn:
        """A graph that is invalid on purpose must be declined, or fail to build. It never runs."""
        if self._settings.solver:
            raise _Skip(Gap.SOLVER, "no solver applies to a graph that is to be rejected")
        try:
            self._check()
            with engine_at_work("building the plan", self._device, self._progress):
                self._engine.build(self._case.graph, self._device)
        except Failure as failure:
            if failure.outcome in (Outcome.DECLINED, Outcome.ERROR):
                raise Failure(Outcome.REJECTED, failure.reason) from None
            raise
        why = self._case.graph.contradiction() or "its metadata says so"
        raise Failure(Outcome.NOT_REJECTED, f"the engine built a plan for an invalid graph: {why}")

    def _check(self) -> None:
        graph, target = self._case.graph, self._device.target
        try:
            with engine_at_work("asking the engine's check", self._device, self._progress):
                if self._engine.check(graph, target) is False:  # type: ignore[func-returns-value]
                    raise TypeError("check returned False; it declines by raising Declined(reason)")
        except Failure as failure:
            if isinstance(cause := failure.__cause__, Declined):
                raise Failure(Outcome.DECLINED, str(cause) or "no reason given") from None
            if failure.outcome is Outcome.ERROR:
                raise Failure(Outcome.QUERY_ERROR, failure.reason) from None
            raise

    def _choose(self) -> Choice:
        """Raises `Failure` unless the engine, and any solver that is forced, take the case."""
        settings, forced = self._settings, self._settings.solver
        try:
            self._check()
        except Failure as failure:
            if forced and failure.outcome is Outcome.DECLINED:
                why = f"the solver {forced} does not apply\nthe engine declines: {failure.reason}"
                raise _Skip(Gap.SOLVER, why) from None
            raise
        if not forced and not settings.store:
            return Choice()
        with self._asking_for_solvers():
            choice, warnings = choose(self._engine, self._case.graph, self._device.target, settings)
            self._warn(warnings)
        if isinstance(choice, str):
            raise _Skip(Gap.SOLVER, choice)
        return choice

    def _list_solvers(self) -> Outcome:
        engine, graph, target = self._engine, self._case.graph, self._device.target
        forced = self._settings.solver
        with self._asking_for_solvers():
            names = [forced] if forced else applicable(engine, graph, target)
            self._details["solvers"] = tuple(names)
            if self._settings.task == "list_candidates":
                found = (each for name in names for each in candidates(engine, name, graph, target))
                self._details["candidates"] = tuple(found)
        return Outcome.ACCEPTED

    @contextmanager
    def _asking_for_solvers(self) -> Iterator[None]:
        try:
            with engine_at_work("asking for the engine's solvers", self._device, self._progress):
                yield
        except Failure as failure:
            if failure.outcome is Outcome.ERROR:
                raise Failure(Outcome.QUERY_ERROR, failure.reason) from None
            raise

    def _build(self, choice: Choice, progress: Progress) -> Plan:
        with engine_at_work("building the plan", self._device, progress):
            plan = self._engine.build(self._case.graph, self._device, **choice.arguments())
        return _validated(plan, choice)

    def _offline_outcome(self, kernels: tuple[KernelUse, ...] | None) -> Outcome:
        if kernels is None:
            return Outcome.ACCEPTED
        self._details["kernels"] = kernels
        self._warn(warnings_about(kernels))
        return Outcome.BUILT

    def _run(self, plan: Plan, own_numerics: Numerics, config: EngineConfig) -> Outcome:
        case, prepared, progress = self._case, self._prepared, self._progress_of(plan.solver)
        settings = replace(self._settings, config=config)
        overrides = [*filter(None, map(config.override_for, case.graph.outputs)), *config.numerics]
        self._details["overrides"] = tuple(dict.fromkeys(entry.label for entry in overrides))
        if settings.task == "time_unverified":
            self._details["times"] = take_samples(case, plan, prepared, settings, progress)
            return Outcome.BUILT
        if settings.task != "resample" or not was_verified(case, plan, prepared, settings):
            record = self._verify(Trial(case, plan, prepared, settings, progress))
            if not settings.samples:
                self._note_gap(record, replace(plan, numerics=own_numerics), settings)
        if settings.samples:
            note_verified(case, plan, prepared, settings)
            self._details["times"] = take_samples(case, plan, prepared, settings, progress)
        return Outcome.VERIFIED

    def _verify(self, trial: Trial) -> Record:
        details = self._details
        try:
            trial.run()
        except (Failure, Unverifiable):
            self._warn(absent.reason for absent in [absent_data(self._case)] if absent)
            raise
        finally:
            record = trial.record
            details["references"] = tuple(judge for judge in _JUDGES if judge in record.references)
            details["not_judged"] = record.not_judged
            self._warn(record.warnings)
            if record.bound_used is not None:
                details["bound_used"] = float(f"{min(record.bound_used, _LARGEST_SHARE):.4g}")
        details["passed_by_override"] = trial.record.passed_by_override
        return trial.record

    def _note_gap(self, record: Record, own_plan: Plan, settings: Settings) -> None:
        """Whether a pass falls short of the check that a claim on the case stands for."""
        if reason := _unused_data(self._case, record, settings):
            self._details.update(gap=Gap.STORED_DATA, reason=reason)
            return
        self._details["used_stored_data"] = self._case.golden.is_named()
        if label := record.lax_override or self._lax_numerics(record, own_plan, settings):
            reason = f"it needed {label}, which would let an output of zeros pass"
            self._details.update(gap=Gap.OVERRIDE, reason=reason)

    def _lax_numerics(self, record: Record, own_plan: Plan, settings: Settings) -> str | None:
        config, progress = settings.config, self._progress_of(own_plan.solver)
        declares_more = config.declared_over(own_plan.numerics) != own_plan.numerics
        if not declares_more or all(record.zeros_fail.values()):
            return None
        strict = replace(settings, save_failures=None)
        try:
            Trial(self._case, own_plan, self._prepared, strict, progress).run()
        except Failure as failure:
            if failure.outcome is not Outcome.WRONG:
                raise
            return config.numerics[-1].label
        return None

    def _warn(self, warnings: Iterable[str]) -> None:
        self._details["warnings"] = (*self._details.get("warnings", ()), *warnings)

    def _progress_of(self, solver: str | None) -> Progress:
        return lambda stage: self._progress(replace(stage, solver=solver))


def _skip_by_metadata(case: Case, device: Backend) -> None:
    if obstacle := other_architecture(case, device.target.arch) or no_recipe(case):
        raise _Skip(obstacle.gap, obstacle.reason)
    wanted = case.metadata.minimum_vram_mb
    if not isinstance(device, Offline) and wanted * 2**20 > device.memory_bytes:
        raise _Skip(Gap.MEMORY, f"its metadata asks for {wanted:.10g} MB of device memory")


def _unused_data(case: Case, record: Record, settings: Settings) -> str | None:
    golden = case.golden
    if absent := absent_data(case):
        return absent.reason
    if path := golden.altered_file():
        remedy = "run `dvc pull --force`, or `dvc commit` to keep the change"
        return f"its stored data is not what its pointer lists: {remedy}\n{shown(path)} differs"
    if (golden.inputs or golden.outputs) and "own" not in settings.fills:
        return "its stored data serves the own fill, which --fills leaves out"
    if golden.outputs and "golden" not in record.references:
        return f"--reference {settings.reference} leaves its stored outputs unused"
    return None


def _validated(plan: object, choice: Choice) -> Plan:
    if not isinstance(plan, Plan) or not callable(plan.run):
        raise Failure(Outcome.ERROR, f"build must return a Plan of a function, not {plan!r}")
    if not isinstance(plan.workspace_bytes, int | np.integer) or plan.workspace_bytes < 0:
        raise Failure(Outcome.ERROR, f"workspace_bytes is no count: {plan.workspace_bytes!r}")
    if not isinstance(plan.numerics, Numerics) or not isinstance(plan.solver, str | None):
        raise Failure(Outcome.ERROR, "a plan's numerics must be a Numerics, and its solver a name")
    solver = choice.solver or plan.solver
    if plan.solver not in (None, solver):
        raise Failure(Outcome.ERROR, f"asked for the solver {solver}, build gave {plan.solver}")
    return Plan(plan.run, int(plan.workspace_bytes), solver, plan.deterministic, plan.numerics)
