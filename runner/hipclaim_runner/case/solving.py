"""In the worker: which of an engine's solvers a case gets, and with which parameters."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from hipclaim.claims.obstacles import Obstacle
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Gap
from hipclaim.engine.device import Target
from hipclaim.engine.plan import Engine
from hipclaim.engine.solver import Parameters, SolverEngine, parameters_text, parse_parameters
from hipclaim.engine.tuning import Tuned
from hipclaim.graph.graph import Graph
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.case.requests import Candidate
from hipclaim_runner.case.settings import ALL_SOLVERS, Settings
from hipclaim_runner.engines.plugin.knobs import Knobs


@dataclass(frozen=True)
class Choice:
    """What is None is left to the engine."""

    solver: str | None = None
    parameters: Parameters | None = None
    timed: bool | None = None  # Whether Triton's tuner may time its configurations.
    knobs: Knobs | None = None  # A plug-in's.

    def arguments(self) -> dict[str, Any]:
        """For `build`, which need take neither if its engine has no use for it."""
        return {name: value for name, value in vars(self).items() if value is not None}


def why_unknown(engine: Engine, name: str) -> str | None:
    """An engine that only lists its solvers graph by graph may have one of any name."""
    if not hasattr(engine, "solvers"):
        return f"{engine.name} has no solvers: it lacks a method solvers(self, graph, target)"
    if not isinstance(engine, SolverEngine):
        return None
    known = [solver.name for solver in engine.all_solvers]
    if name in known:
        return None
    if name in engine.retired_solvers.values():
        return f"the solver {name} of {engine.name} is retired"
    meant = did_you_mean(name, [*known, ALL_SOLVERS])
    return f"{engine.name} has no solver {name!r}{meant}; it has {', '.join(known)}"


def applicable(engine: Any, graph: Graph, target: Target) -> list[str]:
    """For a graph that the engine accepts."""
    if not hasattr(engine, "solvers"):
        return []
    listed = engine.solvers(graph, target)
    names = [listed] if listed is None or isinstance(listed, str) else list(listed)
    if isinstance(listed, str) or not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"solvers(graph, target) must return a list of names, not {listed!r}")
    if ALL_SOLVERS in names:
        raise ValueError(f"no solver may be called {ALL_SOLVERS!r}")
    return list(dict.fromkeys(map(str, names)))


def foreseen(engine: Engine, graph: Graph, target: Target) -> str | None:
    """The engine's own choice, where that is known before a build that may fail."""
    names = applicable(engine, graph, target) if isinstance(engine, SolverEngine) else []
    return next(iter(names), None)


def why_not(engine: Engine, name: str, graph: Graph, target: Target) -> Obstacle:
    """For a solver that is not among the applicable."""
    lacks = f"the solver {name} does not apply"
    if not isinstance(engine, SolverEngine):
        return Obstacle(Gap.SOLVER, lacks + did_you_mean(name, applicable(engine, graph, target)))
    standings = engine.standings(graph, target)
    why = next((each.reason for each in standings if each.solver.name == name), "")
    return Obstacle(Gap.SOLVER, lacks, detail=why)


def _meets_solvers(engine: Engine) -> bool:
    """A `FunctionEngine` learns of them as it runs, and declines a forced one that it misses."""
    return hasattr(engine, "solver_met")


def unforced(engine: Engine, settings: Settings) -> Choice:
    """Timing would compile every configuration within one time limit, and is of no use then."""
    return Choice(timed=False) if settings.others_follow and _meets_solvers(engine) else Choice()


def with_solver_met(result: Result, engine: Any, graph: Graph) -> Result:
    if result.solver or not _meets_solvers(engine):
        return result
    return structs.replace(result, solver=engine.solver_met(graph))


def usable(
    engine: Engine, entries: list[Tuned], graph: Graph, target: Target
) -> tuple[list[Tuned], list[str]]:
    """The stored entries that still hold, and a warning for each of the others."""
    names = applicable(engine, graph, target) if entries else []
    kept, warnings = [], []
    for entry in entries:
        if reason := _why_outdated(engine, entry, names, graph, target):
            warnings.append(f"the store's entry for {entry.solver} is passed over: {reason}")
        else:
            kept.append(entry)
    return kept, warnings


def choose(
    engine: Engine, graph: Graph, target: Target, settings: Settings
) -> tuple[Choice | Obstacle, tuple[str, ...]]:
    """The choice, or why the forced solver does not apply; and warnings about the store."""
    forced, store = settings.solver, settings.store
    if forced and not _meets_solvers(engine) and forced not in applicable(engine, graph, target):
        return why_not(engine, forced, graph, target), ()
    if store is None or settings.parameters is not None:
        return Choice(forced, settings.parameters), ()
    entries = [e for e in store.find(engine.name, target, graph) if forced in (None, e.solver)]
    kept, warnings = usable(engine, entries, graph, target)
    if not kept:
        for other in store.engines_like(engine.name, graph):
            warnings.append(f"the store names the engine {other!r} (did you mean {engine.name!r}?)")
        return Choice(forced), tuple(warnings)
    parameters = parse_parameters(kept[0].parameters) if isinstance(engine, SolverEngine) else None
    return Choice(kept[0].solver, parameters), tuple(warnings)


def _why_outdated(
    engine: Engine, entry: Tuned, names: list[str], graph: Graph, target: Target
) -> str | None:
    if reason := why_unknown(engine, entry.solver):
        return reason
    if entry.solver not in names:
        why = why_not(engine, entry.solver, graph, target)
        return ": ".join([why.reason, *why.detail.splitlines()])
    if not isinstance(engine, SolverEngine):
        return "this engine's solvers take no parameters" if entry.parameters else None
    solver = next(solver for solver in engine.all_solvers if solver.name == entry.solver)
    if solver.id != entry.id:
        return f"it has the id {entry.id}, and that solver's is {solver.id}"
    # A solver's own check need not expect a name that is missing, or a tile of 0.
    with suppress(Exception):
        if solver.is_valid(graph, target, parse_parameters(entry.parameters)):
            return None
    return f"its parameters {entry.parameters!r} are not valid"


def candidates(engine: Engine, name: str, graph: Graph, target: Target) -> list[Candidate]:
    """All that is worth timing of one applicable solver, from its default on."""
    if not isinstance(engine, SolverEngine):
        return [Candidate(name)]
    solver = next(solver for solver in engine.all_solvers if solver.name == name)
    others = solver.all_parameters(graph, target)
    valid = (found for found in others if solver.is_valid(graph, target, found))
    texts = map(parameters_text, [solver.default_parameters(graph, target), *valid])
    return [Candidate(name, int(solver.id), text) for text in dict.fromkeys(texts)]
