"""What an engine's solvers are, and where each stands on a case. Nothing is built or run."""

from collections import Counter
from collections.abc import Iterator

from hipclaim.engine.device import Target
from hipclaim.engine.plan import Engine
from hipclaim.engine.solver import SolverEngine, parameters_text, with_parameters
from hipclaim.engine.tuning import Store, Tuned
from hipclaim.graph.graph import Graph
from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import Declined, HipclaimError
from hipclaim.util.printing import aligned, duration
from hipclaim_runner.case.solving import applicable, usable, why_unknown
from hipclaim_runner.engines.loading import asking_without_device


def require_solvers(engine: Engine) -> None:
    if not hasattr(engine, "solvers"):
        raise HipclaimError(why_unknown(engine, ""))
    if hasattr(engine, "solver_met"):  # A FunctionEngine.
        raise HipclaimError(
            f"the solvers of {engine.name} are Triton's configurations, which show only when its "
            "functions are called: `hipclaim run --solver all` names them in its report"
        )


def asked(engine: Engine, graph: Graph, target: Target) -> tuple[list[str], str | None]:
    """The solvers that apply; or none, and why the engine declines."""
    with asking_without_device(engine):
        try:
            engine.check(graph, target)
        except Declined as declined:
            return [], str(declined) or "no reason given"
        return applicable(engine, graph, target), None


def catalogue(engine: SolverEngine) -> Iterator[str]:
    rows = {
        solver.id: [
            solver.name,
            str(solver.id),
            *("yes" if has else "no" for has in (solver.dynamic, solver.deterministic)),
            "yes" if solver.tunable else "no",
            ", ".join(
                name if value is True else f"{name}={value}"
                for name, value in solver.numerics.declared().items()
            )
            or "plain",
        ]
        for solver in engine.all_solvers
    }
    rows |= {id: [name, str(id), "retired"] for id, name in engine.retired_solvers.items()}
    heads = ["Solver", "Id", "Dynamic", "Deterministic", "Tunable", "Numerics"]
    return aligned([heads, *(rows[id] for id in sorted(rows))])


def met_in(suite: Suite, engine: Engine, target: Target) -> Iterator[str]:
    """For an engine that names its solvers only graph by graph."""
    cases = (entry.load() for entry in suite.entries())
    counts = Counter(name for case in cases for name in asked(engine, case.graph, target)[0])
    rows = ([name, str(count)] for name, count in sorted(counts.items()))
    return aligned([["Solver", f"Cases on {target.arch}"], *rows])


def explanation(engine: Engine, case: Case, target: Target, store: Store | None) -> list[str]:
    graph, lines = case.graph, [f"{case.test}, for {engine.name} on {target.arch}"]
    names, declined = asked(engine, graph, target)
    if declined:
        return [*lines, f"The engine declines it: {declined}"]
    with asking_without_device(engine):
        entries = store.find(engine.name, target, graph) if store else []
        tuned, warnings = usable(engine, entries, graph, target)
        if isinstance(engine, SolverEngine):
            lines += _standings(engine, graph, target, tuned)
        else:
            rows = ([name, _measured(name, tuned)] for name in names)
            lines += aligned([["Applies", "Tuned"], *rows])
    lines += (f"Warning: {warning}" for warning in warnings)
    if tuned:
        chosen = with_parameters(tuned[0].solver, tuned[0].parameters)
        return [*lines, f"Chosen: {chosen}, the fastest in the store"]
    if not names:
        return [*lines, "Chosen: none. The engine computes it without a solver."]
    if isinstance(engine, SolverEngine):
        return [*lines, f"Chosen: {names[0]}, by its estimate"]
    return [*lines, "Chosen: whichever the engine's build takes, which a lane's row names"]


def _standings(
    engine: SolverEngine, graph: Graph, target: Target, tuned: list[Tuned]
) -> Iterator[str]:
    applying, others = [], []
    for standing in engine.standings(graph, target):
        solver = standing.solver
        if standing.estimate is None:
            others.append([solver.name, standing.reason])
            continue
        default = solver.default_parameters(graph, target)
        workspace = f"{solver.workspace_bytes(graph, target, default):,} B"
        figures = [duration(standing.estimate), workspace, parameters_text(default) or "-"]
        applying.append([solver.name, *figures, _measured(solver.name, tuned)])
    if applying:
        yield from aligned([["Applies", "Estimate", "Workspace", "Default", "Tuned"], *applying])
    if others:
        yield from aligned([["Does not apply", "Why"], *others])


def _measured(name: str, tuned: list[Tuned]) -> str:
    own = (with_parameters(duration(e.seconds), e.parameters) for e in tuned if e.solver == name)
    return next(own, "never measured")
