"""What `--solver` and `--store` change about a lane."""

import math
from dataclasses import replace

from hipclaim.claims.report import Result
from hipclaim.engine.solver import switches
from hipclaim.suite.case import Case
from hipclaim.suite.config import KnownFailure
from hipclaim.suite.metadata import FILLS
from hipclaim.util.printing import storable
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
    if settings.store:
        settings = replace(settings, store=settings.store.about(case.graph))
    if settings.solver == ALL_SOLVERS:
        return with_every_solver(worker, case, settings, timeout, deadline)
    return worker.run(case, settings, timeout, deadline)


def weaknesses(identity: Identity, settings: Settings) -> tuple[str, ...]:
    """Why a lane checks less than a claim stands for."""
    narrowed = [] if settings.fills == FILLS else [f"narrowed fills ({', '.join(settings.fills)})"]
    if settings.reference == "golden":
        narrowed.append("golden data alone, which judges only the own fill")
    return (*identity.weakened, *narrowed, *_limits_on_solvers(settings))


def _limits_on_solvers(settings: Settings) -> tuple[str, ...]:
    forced = [f"a forced solver ({settings.solver})"] if settings.forced_solver is not None else []
    found = (*forced, *(f"{name}={value}" for name, value in switches().items()))
    return tuple(map(storable, found))


def is_partial(settings: Settings, known: KnownFailure) -> bool:
    """Whether a pass is too narrow to show that this failure is gone."""
    return settings.fills != FILLS or (not known.solvers and bool(_limits_on_solvers(settings)))
