"""The search on one problem: time the candidates, then verify each solver's from the fastest."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.engine.solver import parse_parameters
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import first_line
from hipclaim_runner.case.requests import Candidate, Time, Timing
from hipclaim_runner.lane.solvers import as_forced
from hipclaim_scripts.timed_cases import median_of

# Once the budget is spent, a solver with this many wrong candidates gets no more tries.
_MOST_FAULTS = 3


@dataclass
class CandidateSearch:
    ask: Callable[[Time], Timing | Result]
    request: Time  # For any candidate.
    budget: float
    timed: dict[Candidate, float] = field(default_factory=dict)  # Unverified.
    best: dict[Candidate, float] = field(default_factory=dict)  # Verified: one for each solver.
    faults: dict[Candidate, Result] = field(default_factory=dict)
    notes: dict[Candidate, tuple[str, ...]] = field(default_factory=dict)  # Warnings, or a skip.
    untried: int = 0

    def search(self, candidates: Sequence[Candidate], stored: Collection[tuple[str, str]]) -> None:
        """Each solver's default is its first candidate. `stored` has solvers and parameters."""
        deadline = time.monotonic() + self.budget
        by_solver: dict[str, list[Candidate]] = {}
        for candidate in candidates:
            by_solver.setdefault(candidate.solver, []).append(candidate)
        # With the stored ones among them, a short search cannot undo a long one.
        always = [own[0] for own in by_solver.values()]
        always += [one for one in candidates if (one.solver, one.parameters) in stored]
        in_turns = filter(None, chain.from_iterable(zip_longest(*by_solver.values())))
        for candidate in dict.fromkeys([*always, *in_turns]):
            if candidate not in always and time.monotonic() >= deadline:
                self.untried += 1
            elif seconds := self._measure(candidate, unverified=True):
                self.timed[candidate] = seconds
        for own in by_solver.values():
            self._verify([one for one in own if one in self.timed], deadline)

    def _verify(self, candidates: list[Candidate], deadline: float) -> None:
        for tried, candidate in enumerate(sorted(candidates, key=self.timed.__getitem__)):
            if tried >= _MOST_FAULTS and time.monotonic() >= deadline:
                return
            if seconds := self._measure(candidate, unverified=False):
                self.best[candidate] = seconds
                return

    def _measure(self, candidate: Candidate, *, unverified: bool) -> float | None:
        parameters = None if candidate.id is None else parse_parameters(candidate.parameters)
        settings = replace(self.request.settings, solver=candidate.solver, parameters=parameters)
        answer = self.ask(replace(self.request, settings=settings, unverified=unverified))
        if isinstance(answer, Timing):
            self.notes[candidate] = answer.warnings
            return float(f"{median_of(answer):.4g}")
        result = as_forced(answer)
        if result.outcome is Outcome.NOT_RUN:
            raise HipclaimError(result.reason)
        if result.outcome is Outcome.SKIPPED:
            self.notes[candidate] = (f"skipped: {first_line(result.findings[0].text)}",)
        else:
            self.faults[candidate] = result
        return None
