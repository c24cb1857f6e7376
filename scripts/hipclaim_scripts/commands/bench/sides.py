"""Taking the samples: each side verifies a case, and then they time it in turns."""

from collections.abc import Sequence
from dataclasses import replace

from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.suite.case import Case
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import first_line, say
from hipclaim_runner.case.requests import Time, Timing
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.worker import Worker
from hipclaim_scripts.commands.bench.saved import SavedTimes, Timed
from hipclaim_scripts.timed_cases import median_of, show_failure


class Side:
    """An engine, and perhaps one of its solvers."""

    def __init__(self, role: str, worker: Worker, settings: Settings, timeout: float | None):
        self._role, self._worker, self._settings, self._timeout = role, worker, settings, timeout
        self._timed: dict[str, Timed] = {}
        self.untimed: dict[str, str] = {}  # Why, by test name.
        self.failures = 0
        self.identity = worker.open()

    def verify(self, case: Case) -> None:
        # Its one sample follows other work, so it is not kept.
        if timing := self._time(case, samples=1):
            say((f"Warning: {case.test}: {warning}" for warning in timing.warnings), err=True)
            timed = Timed(case.test, case.digest(), timing.solver, timing.parameters, [])
            self._timed[case.test] = timed

    def take_turn(self, case: Case, samples: int) -> None:
        if case.test in self._timed and (timing := self._time(case, samples)):
            self._timed[case.test].seconds.append(median_of(timing))

    def as_run(self) -> SavedTimes:
        identity = self.identity
        return SavedTimes(
            engine=identity.engine,
            solver=self._settings.solver,
            device=identity.device,
            arch=identity.device_arch,
            platform=identity.target.platform,
            versions=identity.versions,
            cases=list(self._timed.values()),
            knobs=dict(self._worker.spec.knobs),
        )

    def _time(self, case: Case, samples: int) -> Timing | None:
        """None if the case is not verified. It then loses any times that it had."""
        store = self._settings.store and self._settings.store.about(case.graph)
        request = Time(case, replace(self._settings, store=store), samples)
        if isinstance(answer := self._worker.ask(request, self._timeout), Timing):
            return answer
        if answer.outcome is Outcome.NOT_RUN:
            raise HipclaimError(answer.reason)
        self._timed.pop(case.test, None)
        self.untimed[case.test] = self._account_for(case, answer)
        return None

    def _account_for(self, case: Case, result: Result) -> str:
        if result.outcome is Outcome.DECLINED:
            return "declined"
        if result.outcome is Outcome.SKIPPED:
            return f"skipped: {first_line(result.findings[0].text)}"
        known = self._settings.config.known_failure(case.test, result.solver)
        if known and result.outcome in FAILED_IN_USE:
            return "known to fail"
        self.failures += 1
        show_failure(f"{case.test} on the {self._role}", result)
        return "failed"


def measure(cases: Sequence[Case], sides: Sequence[Side], rounds: int, samples: int) -> None:
    """A round visits every case, so that a busy moment spoils few rounds of any one."""
    for case in cases:
        for side in sides:
            side.verify(case)
    for number in range(rounds):
        for case in cases:
            for side in reversed(sides) if number % 2 else sides:
                side.take_turn(case, samples)
