"""Running a case as `--solver` and `--store` ask: with one solver, or with each that applies."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from hipclaim.claims.finding_words import solver_words
from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, PASSES, Gap, Outcome
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig
from hipclaim_runner.case.requests import ListSolvers
from hipclaim_runner.case.settings import ALL_SOLVERS, Settings
from hipclaim_runner.worker import Worker

T = TypeVar("T")
_FINE = PASSES | {Outcome.SKIPPED}


def run_as_asked(
    worker: Worker,
    case: Case,
    settings: Settings,
    timeout: float | None,
    deadline: float = math.inf,
) -> Result:
    if settings.store:
        settings = replace(settings, store=settings.store.about(case.graph))
    if settings.solver == ALL_SOLVERS:
        return with_every_solver(worker, case, settings, timeout, deadline)
    result = worker.run(case, settings, timeout, deadline)
    return as_forced(result) if settings.solver else result


def with_every_solver(
    worker: Worker, case: Case, settings: Settings, timeout: float | None, deadline: float
) -> Result:
    """The engine's own choice runs first, and unforced: a claim is about that.

    Each solver has a request of its own: so its own time limit, and a crash hides no other.
    """
    usual = replace(settings, solver=None, parameters=None)
    results = [worker.run(case, replace(usual, others_follow=True), timeout, deadline)]
    # Only now, since an engine may learn of its solvers by running, as it does of Triton's.
    listed = worker.ask(ListSolvers(case, usual), timeout, deadline)
    if isinstance(listed, Result):
        return listed if results[0].outcome in _FINE else results[0]
    if not listed.names:
        return results[0]
    for name in (name for name in listed.names if name != results[0].solver):
        result = as_forced(worker.run(case, replace(usual, solver=name), timeout, deadline))
        results.append(structs.replace(result, solver=name))
    return _merged(results, case.test, settings.config)


def as_forced(result: Result) -> Result:
    """Of a forced solver. One that is declined as it runs does not apply: Triton's may not fit."""
    if result.outcome is not Outcome.DECLINED:
        return result
    finding = Finding(FindingKind.SKIPPED, result.findings[0].text, result.findings[0].detail)
    return structs.replace(result, outcome=Outcome.SKIPPED, gap=Gap.SOLVER, findings=(finding,))


def _merged(results: list[Result], test: str, config: EngineConfig) -> Result:
    """The lane looks up known failures by the result's solver, so the worst must lend its name."""

    def is_known(result: Result) -> bool:
        return config.known_failure(test, result.solver) is not None

    failures = sorted(
        (result for result in results if result.outcome not in _FINE),
        key=lambda r: (
            r.outcome in FAILED_IN_USE and is_known(r),
            r.outcome not in FAILED_IN_USE,
            r.solver is None,
        ),
    )
    mended = [r for r in results if r.outcome is Outcome.VERIFIED and not r.gap and is_known(r)]
    unproven = results[:1] if results[0].gap else []
    lead = (failures or unproven or mended or results)[0]
    ran = [result for result in results if result.outcome is not Outcome.SKIPPED]
    shares = [result.bound_used for result in results if result.bound_used is not None]
    labelled = (structs.replace(f, solver=r.solver or "") for r in failures for f in r.findings)
    return structs.replace(
        lead,
        findings=tuple(labelled) or lead.findings,
        solvers=_distinct(result.solver for result in ran if result.solver),
        bound_used=max(shares, default=None),
        not_judged=max(result.not_judged for result in results),
        overrides=_distinct(label for result in (lead, *ran) for label in result.overrides),
        passed_by_override=any(result.passed_by_override for result in results),
        warnings=_distinct(_warnings(results, lead)),
        kernels=_distinct(kernel for result in results for kernel in result.kernels),
        seconds=round(sum(result.seconds for result in results), 4),
    )


def _warnings(results: list[Result], lead: Result) -> Iterator[str]:
    for result in results:
        yield from result.warnings
        label = solver_words(result.solver)
        if result.outcome is Outcome.SKIPPED and result is not lead:
            yield f"{label} was skipped: {result.findings[0].text}"
        elif result.gap and result.gap is not lead.gap:
            yield f"{label} was not checked in full: {result.findings[0].text}"


def _distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
