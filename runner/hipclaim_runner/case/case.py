"""Answering a request about one case. It records an outcome, and knows nothing of claims."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast

import numpy as np
from msgspec import structs

from hipclaim.claims.findings import Finding, FindingKind, Phase
from hipclaim.claims.obstacles import Obstacle, absent_data, no_recipe, other_architecture
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.engine.plan import Engine, Numerics, Plan
from hipclaim.engine.solver import parameters_text
from hipclaim.engine.supervision import DeclinedOnSight
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig
from hipclaim.util.errors import Declined, FileError
from hipclaim_runner.case.blame import EarlyEnd, Progress, Stage, engine_at_work, finding_of
from hipclaim_runner.case.context import CaseContext, Record
from hipclaim_runner.case.evidence import discounted, require_zeros_to_fail, shortfall, unused_data
from hipclaim_runner.case.handover import handing_over
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.requests import ListSolvers, SolverList, Time, Timing, Verify
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.case.solving import (
    Choice,
    applicable,
    candidates,
    choose,
    foreseen,
    unforced,
    why_unknown,
    with_solver_met,
)
from hipclaim_runner.case.timing import take_samples
from hipclaim_runner.case.trial import Trial
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.errors import OutOfMemory
from hipclaim_runner.engines.loading import knobs_of, plan_releaser
from hipclaim_runner.engines.plugin.knobs import BadKnob, Knobs

if TYPE_CHECKING:  # It brings the emulator's compiler, which is slow to import.
    from hipclaim_runner.devices.offline import Offline

T = TypeVar("T")

_CHECKING = Stage("asking the engine's check", Phase.CHECK)
_LISTING = Stage("asking for the engine's solvers", Phase.SOLVERS)
_DETAILING = Stage("asking for the engine's knobs", Phase.BUILD)
_BUILDING = Stage("building the plan", Phase.BUILD)
_RELEASING = Stage("releasing the plan", Phase.RELEASE)


def run_case(
    case: Case, engine: Engine, prepared: PreparedDevice, settings: Settings, progress: Progress
) -> Result:
    attempt = _Attempt(Verify(case, settings), engine, prepared, progress)
    return attempt.answer(attempt.verify)


def answer(
    request: Verify | Time | ListSolvers,
    engine: Engine,
    prepared: PreparedDevice,
    progress: Progress,
) -> Result | Timing | SolverList:
    """After `crashed`, or an exception, the device is unfit for another case."""
    attempt = _Attempt(request, engine, prepared, progress)
    match request:
        case Verify():
            return attempt.answer(attempt.verify)
        case Time():
            return attempt.answer(lambda: attempt.time(request.samples, request.unverified))
        case ListSolvers():
            return attempt.answer(lambda: attempt.list_solvers(request.with_candidates))


class _Attempt:
    """One request. Its steps fill the record, and any of them may raise `EarlyEnd`."""

    def __init__(
        self,
        request: Verify | Time | ListSolvers,
        engine: Engine,
        prepared: PreparedDevice,
        progress: Progress,
    ) -> None:
        self._case, self._settings, self._engine = request.case, request.settings, engine
        self._prepared, self._device, self._progress = prepared, prepared.device, progress
        self._config = request.settings.config.for_test(request.case.test)
        self._record = Record()
        self._has_launched = False  # On the emulator, while the plan was being judged.

    def answer(self, steps: Callable[[], T]) -> T | Result:
        started = time.perf_counter()
        answer = self._or_early_end(steps)
        if not (isinstance(answer, Result) and answer.outcome is Outcome.CRASHED):
            answer = self._or_early_end(self._release_plans) or answer
        if isinstance(answer, Result):
            seconds = round(time.perf_counter() - started, 4)
            return structs.replace(self._in_context(answer), seconds=seconds)
        return answer

    def _in_context(self, result: Result) -> Result:
        """A claim is about an engine as hipDNN runs it unasked, and about its kernels."""
        result = with_solver_met(result, self._engine, self._case.graph)
        if changed := self._record.knobs.changed:
            why = f"knobs were not at their defaults: {', '.join(changed)}"
            result = discounted(result, Obstacle(Gap.KNOBS, why))
        if self._device.is_emulated and not self._has_launched:
            why = "it launched no kernel on the emulator"
            result = discounted(result, Obstacle(Gap.NO_KERNEL, why))
        return result

    def verify(self) -> Result:
        (context, own_numerics), record = self._check_and_build(), self._record
        self._judge(context, own_numerics)
        unused = unused_data(context, record)
        record.used_stored_data = self._case.golden.is_named() and not unused
        return discounted(record.result(Outcome.VERIFIED), shortfall(record) or unused)

    def time(self, samples: int, unverified: bool) -> Timing:
        (context, own_numerics), record = self._check_and_build(), self._record
        key = repr((self._case.digest(), record.solver, context.settings))
        if not unverified and key not in self._prepared.verified:
            self._judge(context, own_numerics)
            if why := shortfall(record):
                record.warnings.append(f"its pass is no evidence for a claim: {why.reason}")
            self._prepared.verified.add(key)
        seconds = take_samples(context, samples)
        return Timing(seconds, record.solver, record.parameters, tuple(record.warnings))

    def list_solvers(self, with_candidates: bool) -> SolverList:
        self._check()
        if self._case.metadata.enforcement_level == "applicability":
            return SolverList()
        engine, graph, target = self._engine, self._case.graph, self._device.target
        with self._at_work(_LISTING, Outcome.QUERY_ERROR):
            forced = self._settings.solver
            names = [forced] if forced else applicable(engine, graph, target)
            found = (each for name in names for each in candidates(engine, name, graph, target))
            return SolverList(tuple(names), tuple(found) if with_candidates else ())

    def _or_early_end(self, steps: Callable[[], T]) -> T | Result:
        result = self._record.result
        try:
            return steps()
        except EarlyEnd as end:
            if isinstance(end.__cause__, DeclinedOnSight):  # As if its check had.
                return result(Outcome.DECLINED, finding_of(end.__cause__, Phase.CHECK))
            return result(end.outcome, *end.findings, gap=end.gap)
        except OpError as error:
            return result(Outcome.UNVERIFIABLE, Finding(FindingKind.NO_JUDGE, str(error)))
        except FileError as error:  # A DVC pointer, or stored data.
            return result(Outcome.INVALID, Finding(FindingKind.INVALID, str(error)))
        except OutOfMemory as error:
            finding = Finding(FindingKind.OUT_OF_MEMORY, "too large for the device", str(error))
            return result(Outcome.SKIPPED, finding, gap=Gap.MEMORY)

    def _check(self) -> Choice:
        """Returns if the case is for this lane, and the engine and any forced solver take it."""
        case, settings, forced = self._case, self._settings, self._settings.solver
        if forced is not None and (why := why_unknown(self._engine, forced)):
            raise EarlyEnd(Outcome.NOT_RUN, Finding(FindingKind.NOT_RUN, why))
        _skip_by_metadata(case, self._device)
        self._skip_as_configured(None)
        if case.metadata.expected_rejection:
            self._expect_rejection()
        if declined := self._decline():
            if forced:
                why = f"the engine declines: {declined.text}\n{declined.detail}".strip()
                _skip(Obstacle(Gap.SOLVER, f"the solver {forced} does not apply", detail=why))
            raise EarlyEnd(Outcome.DECLINED, declined)
        if not forced and not settings.store:
            return unforced(self._engine, settings)
        with self._at_work(_LISTING, Outcome.QUERY_ERROR):
            choice, warnings = choose(self._engine, case.graph, self._device.target, settings)
        self._record.warnings += warnings
        return _skip(choice) if isinstance(choice, Obstacle) else choice

    def _decline(self) -> Finding | None:
        graph, target = self._case.graph, self._device.target
        with self._at_work(_CHECKING, Outcome.QUERY_ERROR):
            try:
                if self._engine.check(graph, target) is False:  # type: ignore[func-returns-value]
                    raise TypeError("check returned False; it declines by raising Declined(reason)")
            except Declined as declined:
                return finding_of(declined, Phase.CHECK)
        return None

    def _expect_rejection(self) -> NoReturn:
        """A graph that is invalid on purpose must be declined, or fail to build. It never runs."""
        if self._settings.solver:
            _skip(Obstacle(Gap.SOLVER, "no solver applies to a graph that is to be rejected"))
        if declined := self._decline():
            raise EarlyEnd(Outcome.REJECTED, declined)
        with self._at_work(_BUILDING, Outcome.REJECTED):
            self._engine.build(self._case.graph, self._device)
        why = self._case.graph.contradiction() or "its metadata says so"
        raise EarlyEnd(Outcome.NOT_REJECTED, Finding(FindingKind.INVALID_GRAPH_BUILT, why))

    def _check_and_build(self) -> tuple[CaseContext, Numerics]:
        """Returns if the plan is to be run. The numerics are those that it declared itself."""
        case, device, record = self._case, self._device, self._record
        choice = self._check()
        if case.metadata.enforcement_level == "applicability":
            raise EarlyEnd(Outcome.ACCEPTED)
        with self._at_work(_LISTING, Outcome.QUERY_ERROR):
            record.solver = choice.solver or foreseen(self._engine, case.graph, device.target)
        record.parameters = parameters_text(choice.parameters or {})
        self._skip_as_configured(record.solver)

        offline = cast("Offline", device) if device.kind == OFFLINE else None
        if offline:
            offline.take_kernels()  # Those of `open`, or of a build that failed.
        knobs = self._knobs()
        with self._at_work(_BUILDING, Outcome.ERROR):
            built = self._engine.build(
                case.graph, device, **replace(choice, knobs=knobs).arguments()
            )
        own = _validated(built, choice)
        config = self._config.for_solver(own.solver)
        run = handing_over(own.run, case.graph, self._prepared)
        plan = replace(own, run=run, numerics=config.declared_over(own.numerics))
        if not all(entry.deterministic for entry in config.numerics):
            plan = replace(plan, deterministic=False)
        # Plain values: these may be of the engine's own types, which the owner must not import.
        record.solver = None if plan.solver is None else str(plan.solver)
        record.numerics = {
            name: str(value) if isinstance(value, str) else bool(value)
            for name, value in plan.numerics.declared().items()
        }
        self._skip_as_configured(plan.solver)

        if offline:
            from hipclaim_runner.devices.offline import warnings_about

            # The plan is never run, not even on placeholders: it may call a library that uses them.
            record.warnings += offline.notes_on_sources()
            if (kernels := offline.take_kernels()) is None:
                raise EarlyEnd(Outcome.ACCEPTED)
            record.kernels = kernels
            record.warnings += warnings_about(kernels)
        if offline or case.metadata.enforcement_level == "buildable":
            raise EarlyEnd(Outcome.BUILT)
        record.overrides = _labels_that_judge(case, config)
        settings = replace(self._settings, config=config)
        return CaseContext(case, plan, self._prepared, settings, self._post), own.numerics

    def _knobs(self) -> Knobs | None:
        configured = self._config.for_solver(self._record.solver).knob_values()
        with self._at_work(_DETAILING, Outcome.ERROR):
            try:
                knobs = knobs_of(self._engine, self._case.graph, configured)
            except BadKnob as error:
                refusal = Finding(FindingKind.NOT_RUN, str(error))
            else:
                self._record.knobs = knobs or Knobs()
                return knobs
        raise EarlyEnd(Outcome.NOT_RUN, refusal)

    def _skip_as_configured(self, solver: str | None) -> None:
        for skip in self._config.for_solver(solver).test_skips[:1]:
            self._record.overrides = (skip.label,)
            _skip(Obstacle(Gap.CONFIGURATION, skip.reason))

    def _judge(self, context: CaseContext, own_numerics: Numerics) -> None:
        launches = self._device.emulated_launches()
        try:
            Trial(context, self._record).run()
            self._has_launched = self._device.emulated_launches() > launches
        except EarlyEnd:
            if absent := absent_data(self._case):
                self._record.warnings.append(absent.reason)
            raise
        finally:
            warnings, self._record.unguarded = self._prepared.loans.take_notes()
            self._record.warnings += warnings
        require_zeros_to_fail(context, self._record, own_numerics)

    def _release_plans(self) -> None:
        if release := plan_releaser(self._engine):
            with self._at_work(_RELEASING, Outcome.ERROR):
                release()

    def _at_work(self, stage: Stage, if_raised: Outcome) -> AbstractContextManager[None]:
        return engine_at_work(stage, self._device, self._post, if_raised)

    def _post(self, stage: Stage) -> None:
        self._progress(structs.replace(stage, solver=self._record.solver))


def _skip(why: Obstacle) -> NoReturn:
    finding = Finding(FindingKind.SKIPPED, why.reason, why.detail)
    raise EarlyEnd(Outcome.SKIPPED, finding, gap=why.gap)


def _skip_by_metadata(case: Case, device: Backend) -> None:
    if obstacle := other_architecture(case, device.target.arch) or no_recipe(case):
        _skip(obstacle)
    wanted = case.metadata.minimum_vram_mb
    if device.kind != OFFLINE and wanted * 2**20 > device.memory_bytes:
        _skip(Obstacle(Gap.MEMORY, f"its metadata asks for {wanted:.10g} MB of device memory"))


def _labels_that_judge(case: Case, config: EngineConfig) -> tuple[str, ...]:
    entries = [*filter(None, map(config.override_for, case.graph.outputs)), *config.numerics]
    return tuple(dict.fromkeys(entry.label for entry in entries))


def _validated(plan: object, choice: Choice) -> Plan:
    if not isinstance(plan, Plan) or not callable(plan.run):
        why = f"build must return a Plan of a function, not {plan!r}"
    elif not isinstance(plan.workspace_bytes, int | np.integer) or plan.workspace_bytes < 0:
        why = f"workspace_bytes is no count: {plan.workspace_bytes!r}"
    elif not isinstance(plan.numerics, Numerics) or not isinstance(plan.solver, str | None):
        why = "a plan's numerics must be a Numerics, and its solver a name"
    elif plan.solver not in (None, solver := choice.solver or plan.solver):
        why = f"asked for the solver {solver}, build gave {plan.solver}"
    else:
        return replace(plan, workspace_bytes=int(plan.workspace_bytes), solver=solver)
    raise EarlyEnd(Outcome.ERROR, Finding(FindingKind.BAD_PLAN, why, phase=Phase.BUILD))
