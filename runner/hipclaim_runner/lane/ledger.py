"""The record of one lane, whether `hipclaim run` or plain pytest drives it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from hipclaim.report import ReportWriter, Row
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.lane import github, reporting
from hipclaim_runner.lane.configuration import Configuration
from hipclaim_runner.lane.junit import write_junit
from hipclaim_runner.lane.request import Request
from hipclaim_runner.lane.rows import Claims
from hipclaim_runner.lane.summary import Summary
from hipclaim_runner.lane.tally import Conclusion, Tally


class Ledger:
    def __init__(
        self,
        request: Request,
        claims: Claims,
        config: Configuration,
        commit: str | None,
        started: float,
    ) -> None:
        """This starts the lane's files. `started` is by the monotonic clock."""
        self.request = replace(request, settings=replace(request.settings, config=config.entries))
        self.claims = claims
        self.tally = Tally(offline=claims.identity.kind == OFFLINE)
        self._started = started
        reporting.make_folder_for_failures(request)
        self._header = reporting.header_of(request, claims.identity, config.path, commit)
        # A lane that is killed must not leave an earlier lane's results in place.
        self.write_junit("the lane did not finish")
        self._report = request.report or reporting.default_report_path(self._header)
        self._writer = ReportWriter(self._report, self._header)

    def add(self, row: Row) -> None:
        self._writer.add(row)
        self.tally.add(row)

    def end(self, selected: int) -> None:
        self._writer.end(selected)

    def write_junit(self, problem: str | None) -> None:
        if self.request.junit:
            write_junit(self.request.junit, self._header, self.tally.rows, problem)

    def publish(self, conclusion: Conclusion) -> None:
        self.write_junit(conclusion.why if conclusion.status else None)
        github.publish(self.request.suite, self._header, self.tally, conclusion)

    def summary(self, notes: Sequence[str] = ()) -> Summary:
        seconds = time.monotonic() - self._started
        return Summary(
            self.request, self._header, self.claims, self.tally, notes, self._report, seconds
        )
