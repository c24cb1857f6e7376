"""What `--solver` and `--store` change about a lane."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hipclaim.bundle import Entry
from hipclaim.case import Case
from hipclaim.config import KnownFailure
from hipclaim.errors import FileError, HipclaimError
from hipclaim.fills import FILLS
from hipclaim.printing import storable
from hipclaim.report import Result
from hipclaim.solver import switches
from hipclaim.verdict import Outcome
from hipclaim_runner.every_solver import with_every_solver
from hipclaim_runner.settings import ALL_SOLVERS, Settings
from hipclaim_runner.worker import Identity, Worker


def run_as_asked(
    worker: Worker,
    case: Case,
    settings: Settings,
    timeout: float | None,
    deadline: float = math.inf,
) -> Result:
    """Each solver has a request of its own: so its own time limit, and a crash hides no other."""
    if settings.store:
        settings = replace(settings, store=settings.store.about(case.graph))
    run = partial(worker.run, case, timeout=timeout, deadline=deadline)
    if settings.solver == ALL_SOLVERS:
        return with_every_solver(run, case, settings, outlives_crash=True)
    return run(settings)


def require_solver(worker: Worker, entries: Iterable[Entry], settings: Settings) -> None:
    """Raise `HipclaimError` now if the engine is sure to have no solver of the forced name."""
    if not _is_forced(settings):
        return
    for entry in entries:
        with suppress(FileError):
            result = worker.run(entry.load(), Settings(solver=settings.solver, task="list_solvers"))
            if result.outcome is Outcome.NOT_RUN:
                raise HipclaimError(result.reason)
            return


def weaknesses(identity: Identity, settings: Settings) -> tuple[str, ...]:
    """Why a lane checks less than a claim stands for."""
    narrowed = [] if settings.fills == FILLS else [f"narrowed fills ({', '.join(settings.fills)})"]
    if settings.reference == "golden":
        narrowed.append("golden data alone, which judges only the own fill")
    return (*identity.weakened, *narrowed, *_limits_on_solvers(settings))


def _limits_on_solvers(settings: Settings) -> tuple[str, ...]:
    forced = [f"a forced solver ({settings.solver})"] if _is_forced(settings) else []
    found = (*forced, *(f"{name}={value}" for name, value in switches().items()))
    return tuple(map(storable, found))


def is_partial(settings: Settings, known: KnownFailure) -> bool:
    """Whether a pass is too narrow to show that this failure is gone."""
    return settings.fills != FILLS or (not known.solvers and bool(_limits_on_solvers(settings)))


def _is_forced(settings: Settings) -> bool:
    return settings.solver not in (None, ALL_SOLVERS)
