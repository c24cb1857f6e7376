"""Solvers: several ways to compute one problem, and an engine that chooses among them."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar

from hipclaim.engine.device import Device, Target
from hipclaim.engine.plan import Numerics, Plan, Run
from hipclaim.graph.graph import Graph
from hipclaim.util.errors import Declined, HipclaimError
from hipclaim.util.spelling import did_you_mean

# Names, separated by commas.
DISABLED_VARIABLE = "HIPCLAIM_DISABLE_SOLVERS"
ONLY_VARIABLE = "HIPCLAIM_ONLY_SOLVER"

Parameters = Mapping[str, int]


class Solver(ABC):
    """Stateless. Its name and id never change, since tuning stores hold them."""

    name: ClassVar[str]
    id: ClassVar[int]
    dynamic: ClassVar[bool] = True  # One compiled kernel serves every shape.
    deterministic: ClassVar[bool] = True
    numerics: ClassVar[Numerics] = Numerics()

    @property
    def tunable(self) -> bool:
        """Whether it has parameters to search. A base class that forwards them overrides this."""
        return type(self).all_parameters is not Solver.all_parameters

    @abstractmethod
    def check(self, graph: Graph, target: Target) -> None:
        """Raise `Declined`, or promise a correct result with any valid parameters."""

    @abstractmethod
    def estimate(self, graph: Graph, target: Target) -> float:
        """Seconds. Where nothing has been measured, the lowest estimate wins."""

    @abstractmethod
    def build(self, graph: Graph, device: Device, parameters: Parameters) -> Run:
        """What a `Plan` would run."""

    def workspace_bytes(self, graph: Graph, target: Target, parameters: Parameters) -> int:
        return 0

    def default_parameters(self, graph: Graph, target: Target) -> Parameters:
        return {}

    def all_parameters(self, graph: Graph, target: Target) -> Iterable[Parameters]:
        """The sets that are worth timing."""
        return [self.default_parameters(graph, target)]

    def is_valid(self, graph: Graph, target: Target, parameters: Parameters) -> bool:
        known = (self.default_parameters(graph, target), *self.all_parameters(graph, target))
        return any(dict(parameters) == dict(other) for other in known)


def switches() -> dict[str, str]:
    """Those of the variables that switch solvers off in this process."""
    values = {name: os.environ.get(name, "") for name in (DISABLED_VARIABLE, ONLY_VARIABLE)}
    return {name: value for name, value in values.items() if value.strip(", ")}


def parameters_text(parameters: Parameters) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(parameters.items()))


def with_parameters(solver: str, parameters: str) -> str:
    return f"{solver} ({parameters})" if parameters else solver


def parse_parameters(text: str) -> Parameters:
    pairs = [re.fullmatch(r"(\w+)=(-?\d{1,18})", pair) for pair in text.split(",") if text]
    if not all(pairs):
        raise HipclaimError(f"{text!r} is no set of parameters, such as tile=64,splits=2")
    return {pair[1]: int(pair[2]) for pair in pairs if pair}


@dataclass(frozen=True)
class Standing:
    """Where a solver stands on one graph: it has an estimate, or a reason not to apply."""

    solver: Solver
    estimate: float | None = None
    reason: str = ""


class SolverEngine:
    """An engine made of solvers. A subclass gives `name` and `all_solvers`."""

    name: str
    all_solvers: Sequence[Solver] = ()
    # Names by id. Neither may be used again, as old stores and reports still hold them.
    retired_solvers: ClassVar[Mapping[int, str]] = {}

    _checked_solvers: tuple[Solver, ...] | None = None
    # The last question to `standings`, and its answer: a case is ranked, and then built.
    _last_ranking: tuple[Graph, object, list[Standing]] | None = None

    def __init__(self) -> None:
        self._check_solvers()
        for variable in switches():
            self._named_by(variable)  # So that a typo stops the engine from loading.

    def standings(self, graph: Graph, target: Target) -> list[Standing]:
        """Every solver: those that apply first, from the fastest by its estimate."""
        self._check_solvers()
        conditions = (target, self._checked_solvers, switches())
        last = self._last_ranking
        if last is None or last[0] is not graph or last[1] != conditions:
            last = self._last_ranking = graph, conditions, self._ranked(graph, target)
        return list(last[2])

    def solvers(self, graph: Graph, target: Target) -> list[str]:
        return [s.solver.name for s in self.standings(graph, target) if s.estimate is not None]

    def check(self, graph: Graph, target: Target) -> None:
        reasons = []
        for _, reason in self._objections(graph, target):
            if reason is None:
                return
            reasons.append(reason)
        raise Declined(f"no solver applies: {'; '.join(dict.fromkeys(reasons))}")

    def build(
        self,
        graph: Graph,
        device: Device,
        solver: str | None = None,
        parameters: Parameters | None = None,
    ) -> Plan:
        """With the named solver, or the first of `solvers`; and its defaults, unless told."""
        target = device.target
        name = solver or next(iter(self.solvers(graph, target)), None)
        named = self._objections(graph, target, lambda candidate: candidate.name == name)
        chosen = next((candidate for candidate, reason in named if reason is None), None)
        if chosen is None:
            raise Declined(f"the solver {name} does not apply" if name else "no solver applies")
        if parameters is None:
            parameters = chosen.default_parameters(graph, target)
        elif not chosen.is_valid(graph, target, parameters):
            raise Declined(f"{parameters_text(parameters)} is not valid for {name} here")
        return Plan(
            chosen.build(graph, device, parameters),
            chosen.workspace_bytes(graph, target, parameters),
            chosen.name,
            chosen.deterministic,
            chosen.numerics,
        )

    def _ranked(self, graph: Graph, target: Target) -> list[Standing]:
        standings = [
            Standing(solver, _estimate(solver, graph, target))
            if reason is None
            else Standing(solver, reason=reason)
            for solver, reason in self._objections(graph, target)
        ]
        return sorted(standings, key=lambda s: (s.estimate is None, s.estimate or 0, s.solver.id))

    def _objections(
        self, graph: Graph, target: Target, wanted: Callable[[Solver], bool] | None = None
    ) -> Iterator[tuple[Solver, str | None]]:
        """Each solver, and why it does not apply. None is asked before its turn."""
        self._check_solvers()  # A subclass's __init__ may have passed ours by.
        disabled, only = self._named_by(DISABLED_VARIABLE), self._named_by(ONLY_VARIABLE)
        for solver in filter(wanted, self.all_solvers):
            if solver.name in disabled:
                yield solver, f"switched off by {DISABLED_VARIABLE}"
            elif only and solver.name not in only:
                yield solver, f"switched off by {ONLY_VARIABLE}"
            else:
                yield solver, _objection(solver, graph, target)

    def _check_solvers(self) -> None:
        """Of two with one name, only one would ever be verified."""
        if not isinstance(self.all_solvers, Sequence):
            raise HipclaimError("all_solvers must be a list or a tuple")
        if tuple(self.all_solvers) == self._checked_solvers:
            return
        taken: set[int | str] = {*self.retired_solvers, *self.retired_solvers.values()}
        for solver in self.all_solvers:
            for key in _keys(solver):
                if key in taken:
                    raise HipclaimError(f"two solvers, in use or retired, share {key!r}")
                taken.add(key)
        self._checked_solvers = tuple(self.all_solvers)

    def _named_by(self, variable: str) -> set[str]:
        names = {name.strip() for name in os.environ.get(variable, "").split(",")} - {""}
        if not names:
            return names
        known = [solver.name for solver in self.all_solvers]
        if unknown := names - {*known, *self.retired_solvers.values()}:
            name = min(unknown)
            raise HipclaimError(f"{variable}: no solver is {name!r}{did_you_mean(name, known)}")
        return names


def _keys(solver: object) -> tuple[int, str]:
    if not isinstance(solver, Solver):
        raise HipclaimError(f"all_solvers holds instances of Solver, not {solver!r}")
    id, name, kind = getattr(solver, "id", None), getattr(solver, "name", ""), type(solver).__name__
    if not isinstance(id, Integral):
        raise HipclaimError(f"the solver {kind} needs an integer as its id, not {id!r}")
    if not isinstance(name, str) or not re.fullmatch(r"[^\s,]+", name) or name == "all":
        cause = "needs a name with no comma or space, and other than 'all'"
        raise HipclaimError(f"the solver {kind} {cause}, not {name!r}")
    return int(id), name


def _objection(solver: Solver, graph: Graph, target: Target) -> str | None:
    try:
        if solver.check(graph, target) is False:
            raise TypeError(f"{solver.name}: check returned False; raise Declined(reason)")
    except Declined as declined:
        return str(declined) or "no reason given"
    return None


def _estimate(solver: Solver, graph: Graph, target: Target) -> float:
    """A solver that applies must not drop out of the list for want of an estimate."""
    try:
        seconds: object = solver.estimate(graph, target)
    except Declined as declined:
        raise TypeError(f"{solver.name}: only check may decline, not estimate") from declined
    if not isinstance(seconds, Real) or not float(seconds) >= 0:
        raise TypeError(f"{solver.name}: estimate must return seconds, not {seconds!r}")
    return float(seconds)
