"""The solver and parameters to keep to: a smaller case may get others, with other faults."""

from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from hipclaim.claims.report import Result
from hipclaim.engine.solver import parse_parameters
from hipclaim.engine.tuning import Tuned, update
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import problem_text
from hipclaim.suite.case import Case
from hipclaim_runner.case.requests import ListSolvers
from hipclaim_runner.case.settings import ALL_SOLVERS, Settings
from hipclaim_runner.lane.solvers import run_as_asked
from hipclaim_runner.worker import Worker


@dataclass(frozen=True)
class SolverChoice:
    solver: str | None  # None leaves it to the engine.
    tuned: Tuned | None = None  # The store's entry, if that gave it parameters.

    @classmethod
    def of(
        cls, worker: Worker, case: Case, settings: Settings, timeout: float | None
    ) -> "SolverChoice":
        """That with which a lane of these settings reports the case."""
        identity, store = worker.open(), settings.store
        stored = store.find(identity.engine, identity.target, case.graph) if store else []
        if settings.solver != ALL_SOLVERS and not stored:
            return cls(settings.solver)
        result = run_as_asked(worker, case, settings, timeout)
        listed = worker.ask(ListSolvers(case, Settings()), timeout)
        if isinstance(listed, Result) or result.solver not in listed.names:
            return cls(settings.forced_solver)
        entries = [entry for entry in stored if entry.solver == result.solver and entry.parameters]
        usable = {result.parameters}
        if entries and not result.parameters:  # A worker that is lost reports none.
            request = ListSolvers(case, Settings(solver=result.solver), with_candidates=True)
            listed = worker.ask(request, timeout)
            usable = (
                set() if isinstance(listed, Result) else {c.parameters for c in listed.candidates}
            )
        return cls(result.solver, next((e for e in entries if e.parameters in usable), None))

    def applied_to(self, settings: Settings) -> Settings:
        parameters = parse_parameters(self.tuned.parameters) if self.tuned else None
        return replace(settings, solver=self.solver, parameters=parameters, store=None)


def store_for(graph: Graph, tuned: Tuned, path: Path) -> None:
    """`run` takes parameters from a store alone, so give another graph a copy of this entry."""
    entry = structs.replace(tuned, problem=problem_text(graph))
    update(path, lambda old: old.place == entry.place, [entry])
