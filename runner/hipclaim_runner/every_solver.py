"""`--solver all`: a case with each applicable solver, and one result for them all."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from hipclaim.case import Case
from hipclaim.config import EngineConfig
from hipclaim.report import Result
from hipclaim.verdict import FAILED_IN_USE, Outcome
from hipclaim_runner.settings import Settings

T = TypeVar("T")

_FINE = (Outcome.VERIFIED, Outcome.BUILT, Outcome.ACCEPTED, Outcome.SKIPPED)


def with_every_solver(
    run: Callable[[Settings], Result], case: Case, settings: Settings, *, outlives_crash: bool
) -> Result:
    """The engine's own choice runs first, and unforced: a claim is about that."""
    usual = replace(settings, solver=None, parameters=None)
    listing = run(replace(usual, task="list_solvers"))
    if listing.outcome is not Outcome.ACCEPTED:
        return listing
    results = [run(usual)]
    if not listing.solvers:
        return results[0]
    for name in listing.solvers:
        if results[-1].outcome is Outcome.CRASHED and not outlives_crash:
            break
        if name != results[0].solver:
            results.append(structs.replace(run(replace(usual, solver=name)), solver=name))
    return _merged(results, case.test, settings.config)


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
    return structs.replace(
        lead,
        reason="\n".join(f"{_label(r)}: {r.reason}" for r in failures) or lead.reason,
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
        if result.outcome is Outcome.SKIPPED and result is not lead:
            yield f"{_label(result)} was skipped: {result.reason.splitlines()[0]}"
        elif result.gap and result.gap is not lead.gap:
            yield f"{_label(result)} was not checked in full: {result.reason.splitlines()[0]}"


def _label(result: Result) -> str:
    return f"solver {result.solver}" if result.solver else "the engine's own choice"


def _distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
