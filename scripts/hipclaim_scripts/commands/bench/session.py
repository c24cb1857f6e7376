"""A benchmark from start to end."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from hipclaim.claims.verdict import Outcome
from hipclaim.engine.solver import DISABLED_VARIABLE, ONLY_VARIABLE
from hipclaim.suite.case import Case
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.printing import counted, say
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.lane.interruption import signals_as_interrupt
from hipclaim_runner.lane.start import Configuration
from hipclaim_runner.worker import Worker
from hipclaim_scripts.commands.bench.comparison import BaselineComparison, times_line
from hipclaim_scripts.commands.bench.saved import SAVED_RUN, SavedTimes
from hipclaim_scripts.commands.bench.sides import Side, measure
from hipclaim_scripts.lane_options import read_store
from hipclaim_scripts.timed_cases import TimingRequest, cases_to_time


@dataclass(frozen=True)
class BenchRequest(TimingRequest):
    solver: str | None
    store: Path | None
    baseline_engine: str | None
    baseline_solver: str | None
    baseline_run: Path | None
    save: Path | None
    threshold: float
    drift: float
    rounds: int

    @property
    def has_live_baseline(self) -> bool:
        return self.baseline_engine is not None or self.baseline_solver is not None


@signals_as_interrupt()
def bench(request: BenchRequest) -> int:
    """Returns the exit status."""
    try:
        return _bench(request)
    except KeyboardInterrupt:
        raise HipclaimError("interrupted") from None


def _bench(request: BenchRequest) -> int:
    selection = request.select()
    saved = SavedTimes.read(request.baseline_run) if request.baseline_run else None
    if request.save:
        _check_destination(request.save, request.baseline_run)
    with ExitStack() as workers:
        sides = _open_sides(request, workers)
        candidate = sides[0]
        _introduce(request, candidate.as_run(), saved or _live_baseline(sides))
        left_out: Counter[str] = Counter()
        cases = list(cases_to_time(selection, candidate.identity, left_out))
        measure(cases, sides, request.rounds, request.samples)
    left_out.update(candidate.untimed.values())
    failures = left_out[Outcome.INVALID] + sum(side.failures for side in sides)
    baseline = saved or _live_baseline(sides)
    return _conclude(request, cases, candidate, baseline, left_out, failures)


def _check_destination(path: Path, baseline: Path | None) -> None:
    SAVED_RUN.check(path, "--save")
    if baseline and path.exists() and path.samefile(baseline):
        raise FileError(path, "is the baseline, which a slower run must not replace")


def _open_sides(request: BenchRequest, workers: ExitStack) -> list[Side]:
    """The candidate, and then any baseline that runs now."""
    store = read_store(request.store) if request.store else None
    ours = theirs = workers.enter_context(Worker(request.spec))
    if request.baseline_engine is not None:
        spec = replace(request.spec, engine=request.baseline_engine, knobs=())
        theirs = workers.enter_context(Worker(spec))

    def side(role: str, worker: Worker, solver: str | None) -> Side:
        identity = worker.open()
        given = request.config_file if identity.engine == ours.open().engine else None
        config = Configuration.find(request.suite, given, identity).entries
        settings = Settings(config=config, solver=solver, store=store)
        say((f"Warning: the {role} is weakened: {why}" for why in identity.weakened), err=True)
        return Side(role, worker, settings, request.timeout)

    sides = [side("candidate", ours, request.solver)]
    if request.has_live_baseline:
        sides.append(side("baseline", theirs, request.baseline_solver))
    return sides


def _live_baseline(sides: list[Side]) -> SavedTimes | None:
    return sides[1].as_run() if len(sides) > 1 else None


def _introduce(request: BenchRequest, ours: SavedTimes, theirs: SavedTimes | None) -> None:
    against = ""
    if theirs:
        source = f" in {shown(request.baseline_run)}" if request.baseline_run else ""
        against = f" against {theirs.label}{source}"
        if theirs.place != ours.place:
            raise HipclaimError(f"the baseline{source} is of {theirs.place}, not {ours.place}")
        unset = dict.fromkeys((DISABLED_VARIABLE, ONLY_VARIABLE), "unset")
        for name, now in (unset | ours.versions).items():
            if (then := (unset | theirs.versions).get(name, now)) != now:
                say(f"Warning: the baseline's {name} is {then}, not {now}", err=True)
    say(f"Timing {ours.label}{against} on {ours.place}, in {request.rounds} rounds.")


def _conclude(
    request: BenchRequest,
    cases: list[Case],
    candidate: Side,
    baseline: SavedTimes | None,
    left_out: Counter[str],
    failures: int,
) -> int:
    run, slower, lost, compared = candidate.as_run(), False, False, True
    if baseline:
        comparison = BaselineComparison(cases, run, baseline)
        drift = request.drift if request.baseline_run else None
        slower = comparison.show_times(request.threshold, drift)
        lost, compared = comparison.show_gaps(candidate.untimed), bool(comparison.compared)
    else:
        by_test = {case.test: case for case in cases}
        for timed in run.cases:
            say([timed.test, times_line("median", by_test[timed.test], timed)])
    say(f"{counted(n, 'case')} not timed: {why}" for why, n in left_out.items())
    failed = f"; {counted(failures, 'failure')}" if failures else ""
    say(f"Timed {counted(len(run.cases), 'case')}{failed}.")
    if request.save and run.cases:
        run.write(request.save)
        say(f"Saved in {shown(request.save)}.")
    if failures or slower or lost:
        return 1
    if not run.cases:
        raise HipclaimError("nothing was timed")
    if not compared:
        raise HipclaimError("nothing was compared: the baseline has a time for none of these cases")
    return 0
