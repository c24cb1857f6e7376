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
from hipclaim.errors import Declined, OutOfMemory
from hipclaim.own_ops.calls import OpError
from hipclaim.report import KernelUse, Result
from hipclaim.solver import parameters_text
from hipclaim.verdict import Outcome
from hipclaim_runner.blame import Failure, engine_at_work
from hipclaim_runner.checks.bench import Bench
from hipclaim_runner.checks.judges import Unverifiable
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


def run_case(
    case: Case, engine: Engine, bench: Bench, settings: Settings, progress: Progress
) -> Result:
    """After `crashed`, or an exception, the device is unfit for another case."""
    if settings.solver == ALL_SOLVERS:
        return with_every_solver(
            lambda one: run_case(case, engine, bench, one, progress),
            case,
            settings,
            outlives_crash=False,
        )
    return _Attempt(case, engine, bench, settings, progress).result()


class _Attempt:
    """One case with one solver. A step that ends it short of its goal raises `Failure`."""

    def __init__(
        self, case: Case, engine: Engine, bench: Bench, settings: Settings, progress: Progress
    ) -> None:
        self._case, self._engine, self._settings = case, engine, settings
        self._bench, self._device, self._progress = bench, bench.device, progress
        self._details: dict[str, Any] = {}  # Fields of the result, as the steps learn them.

    def result(self) -> Result:
        started = time.perf_counter()
        try:
            outcome, reason = self._outcome(), ""
        except Failure as failure:
            outcome, reason = failure.outcome, failure.reason
        except (Unverifiable, OpError) as error:
            outcome, reason = Outcome.UNVERIFIABLE, str(error)
        except OutOfMemory as error:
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
        if reason := _reason_to_skip(case, device):
            raise Failure(Outcome.SKIPPED, reason)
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
        plan = replace(plan, numerics=config.declared_over(plan.numerics))
        self._details.update(solver=plan.solver, numerics=plan.numerics.declared())
        self._skip_as_configured(config)
        if isinstance(device, Offline):
            # The plan is never run, not even on placeholders: it may call a library that uses them.
            return self._offline_outcome(device.take_kernels())
        return Outcome.BUILT if level == "buildable" else self._run(plan, config)

    def _skip_as_configured(self, config: EngineConfig) -> None:
        for skip in config.test_skips[:1]:
            self._details["overrides"] = (skip.label,)
            raise Failure(Outcome.SKIPPED, skip.reason)

    def _expect_rejection(self) -> NoReturn:
        """A graph that is invalid on purpose must be declined, or fail to build. It never runs."""
        if self._settings.solver:
            raise Failure(Outcome.SKIPPED, "no solver applies to a graph that is to be rejected")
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
                raise Failure(Outcome.SKIPPED, why) from None
            raise
        if not forced and not settings.store:
            return Choice()
        with self._asking_for_solvers():
            choice, warnings = choose(self._engine, self._case.graph, self._device.target, settings)
            self._warn(warnings)
        if isinstance(choice, str):
            raise Failure(Outcome.SKIPPED, choice)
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

    def _run(self, plan: Plan, config: EngineConfig) -> Outcome:
        case, bench, progress = self._case, self._bench, self._progress_of(plan.solver)
        settings = replace(self._settings, config=config)
        overrides = [*filter(None, map(config.override_for, case.graph.outputs)), *config.numerics]
        self._details["overrides"] = tuple(dict.fromkeys(entry.label for entry in overrides))
        if settings.task == "time_unverified":
            self._details["times"] = take_samples(case, plan, bench, settings, progress)
            return Outcome.BUILT
        if settings.task != "resample" or not was_verified(case, plan, bench, settings):
            self._verify(Trial(case, plan, bench, settings, progress))
        if settings.samples:
            note_verified(case, plan, bench, settings)
            self._details["times"] = take_samples(case, plan, bench, settings, progress)
        return Outcome.VERIFIED

    def _verify(self, trial: Trial) -> None:
        details = self._details
        for path in self._case.golden.missing[:1]:
            self._warn([f"its golden data is incomplete: {path.name} is absent"])
        try:
            trial.run()
        finally:
            record = trial.record
            details["references"] = tuple(judge for judge in _JUDGES if judge in record.references)
            details["not_judged"] = record.not_judged
            self._warn(record.warnings)
            if record.bound_used is not None:
                details["bound_used"] = float(f"{min(record.bound_used, _LARGEST_SHARE):.4g}")
        details["passed_by_override"] = trial.record.passed_by_override

    def _warn(self, warnings: Iterable[str]) -> None:
        self._details["warnings"] = (*self._details.get("warnings", ()), *warnings)

    def _progress_of(self, solver: str | None) -> Progress:
        return lambda stage: self._progress(replace(stage, solver=solver))


def _reason_to_skip(case: Case, device: Backend) -> str | None:
    metadata = case.metadata
    wanted_arch = (metadata.gpu_architecture or "").partition(":")[0]
    if wanted_arch and wanted_arch != device.target.arch:
        return f"its metadata is for {wanted_arch} alone"
    if not isinstance(device, Offline) and metadata.minimum_vram_mb * 2**20 > device.memory_bytes:
        return f"its metadata asks for {metadata.minimum_vram_mb:g} MB of device memory"
    kinds = {recipe.kind for recipe in metadata.inputs.values()} & {"structured", "derived"}
    if kinds and not case.golden.inputs:
        return (
            f"its metadata has an input of the kind {min(map(str, kinds))!r}, which has no recipe"
        )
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
