"""Tuning from start to end. Each problem is stored as soon as it is done."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hipclaim.claims.report import Result, names_stand_in
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.engine.solver import switches, with_parameters
from hipclaim.engine.tuning import TUNING_STORE, Store, Tuned, update
from hipclaim.graph.identity import problem_text
from hipclaim.suite.case import Case
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.printing import counted, duration, first_line, say
from hipclaim_runner.case.requests import Candidate, ListSolvers, Time
from hipclaim_runner.case.settings import ALL_SOLVERS, Settings
from hipclaim_runner.lane.claims import weaknesses
from hipclaim_runner.lane.interruption import signals_as_interrupt
from hipclaim_runner.lane.selection import Selection
from hipclaim_runner.lane.start import Configuration
from hipclaim_runner.worker import Worker
from hipclaim_scripts.commands.tune.search import CandidateSearch
from hipclaim_scripts.lane_options import read_store
from hipclaim_scripts.timed_cases import TimingRequest, cases_to_time, show_failure

_NO_SOLVER = "no solver applies"


@dataclass(frozen=True)
class TuneRequest(TimingRequest):
    solver: str
    store: Path
    budget: float


@signals_as_interrupt()
def tune(request: TuneRequest) -> int:
    """Returns the exit status."""
    tuned: set[str] = set()
    try:
        selection = request.select()
        store = read_store(request.store, may_be_absent=True)
        TUNING_STORE.check(request.store, "--store")
        with Worker(request.spec) as worker:
            return _Session(request, worker, store, tuned).tune(selection)
    except KeyboardInterrupt:
        raise HipclaimError(f"interrupted, with {counted(len(tuned), 'problem')} stored") from None


class _Session:
    def __init__(self, request: TuneRequest, worker: Worker, store: Store, tuned: set[str]) -> None:
        """`tuned` gets each problem as it is stored."""
        self._request, self._worker, self._store = request, worker, store
        self._identity = identity = worker.open()
        # The store would pass them on to lanes on the real GPU.
        if identity.emulates or names_stand_in(identity.weakened):
            raise HipclaimError(
                f"the emulator's times say nothing of a {identity.target.arch}: tune on one"
            )
        config = Configuration.find(request.suite, request.config_file, identity).entries
        solver = None if request.solver == ALL_SOLVERS else request.solver
        self._settings = Settings(config=config, solver=solver)
        self._searched: set[str] = set()
        self._left_out: Counter[str] = Counter()
        self._faults = 0
        self._tuned = tuned
        say(f"Tuning {identity.engine} on {identity.target.arch} ({identity.device}).")
        doubts = weaknesses(identity, Settings())
        say((f"Warning: the search is weakened: {why}" for why in doubts), err=True)

    def tune(self, selection: Selection) -> int:
        for case in cases_to_time(selection, self._identity, self._left_out):
            if problem_text(case.graph) in self._searched:
                self._left_out["the same problem as another"] += 1
            else:
                self._search(case)
        self._faults += self._left_out.pop(Outcome.INVALID, 0)
        left_out = [f"{counted(n, 'case')} left out: {why}" for why, n in self._left_out.items()]
        if not self._tuned and not self._faults:
            raise HipclaimError("\n  ".join(["there is nothing to tune:", *left_out]))
        stored = f"Stored {counted(len(self._tuned), 'problem')} in {shown(self._request.store)}"
        faults = f"; {counted(self._faults, 'failure')}" if self._faults else ""
        say([*left_out, f"{stored}{faults}."])
        return int(bool(self._faults))

    def _search(self, case: Case) -> None:
        request, worker = self._request, self._worker
        listed = worker.ask(
            ListSolvers(case, self._settings, with_candidates=True), request.timeout
        )
        if isinstance(listed, Result):
            self._leave_out(case, listed)
            return
        stored = self._store.find(self._identity.engine, self._identity.target, case.graph)
        ask = partial(worker.ask, timeout=request.timeout)
        search = CandidateSearch(ask, Time(case, self._settings, request.samples), request.budget)
        search.search(listed.candidates, {(old.solver, old.parameters) for old in stored})
        if search.best or search.faults:
            self._save(case, search, listed.names)
            self._show(case, search)
        else:
            self._left_out["every solver was skipped" if listed.names else _NO_SOLVER] += 1

    def _leave_out(self, case: Case, result: Result) -> None:
        if result.outcome is Outcome.NOT_RUN:
            raise HipclaimError(result.reason)
        if result.outcome is Outcome.SKIPPED:
            self._left_out[first_line(result.findings[0].text)] += 1
        elif result.outcome is Outcome.DECLINED:
            self._left_out[_NO_SOLVER] += 1
        else:
            self._fault(case.test, result)

    def _save(self, case: Case, search: CandidateSearch, applicable: tuple[str, ...]) -> None:
        identity, problem = self._identity, problem_text(case.graph)
        place = (identity.engine, identity.target.arch, identity.target.platform, problem)
        found = [Tuned(*place, c.solver, c.id, c.parameters, s) for c, s in search.best.items()]
        # A solver that now fails loses its entry. One that could not be judged keeps it.
        failed = (one for one, result in search.faults.items() if result.outcome in FAILED_IN_USE)
        judged = {candidate.solver for candidate in (*search.best, *failed)}
        saw_all = self._settings.solver is None and not switches()

        def is_superseded(old: Tuned) -> bool:
            is_outdated = saw_all and old.solver not in applicable
            return old.place == place and (old.solver in judged or is_outdated)

        update(self._request.store, is_superseded, found)
        self._searched.add(problem)
        if found:
            self._tuned.add(problem)

    def _show(self, case: Case, search: CandidateSearch) -> None:
        untried = f", {search.untried:,} beyond the budget" if search.untried else ""
        say(f"{case.test}: {counted(len(search.timed), 'candidate')} timed{untried}")
        for candidate, seconds in sorted(search.best.items(), key=lambda pair: pair[1]):
            say(f"  {duration(seconds):>10}  {_named(candidate)}")
        for candidate, notes in search.notes.items():
            say(f"  {_named(candidate)}: {note}" for note in notes)
        for candidate, result in search.faults.items():
            known = self._settings.config.known_failure(case.test, candidate.solver)
            if known and result.outcome in FAILED_IN_USE:
                say(f"  {_named(candidate)} fails as known: {known.reason}")
            else:
                self._fault(f"{case.test} with {_named(candidate)}", result)

    def _fault(self, what: str, result: Result) -> None:
        self._faults += 1
        show_failure(what, result)


def _named(candidate: Candidate) -> str:
    return with_parameters(candidate.solver, candidate.parameters)
