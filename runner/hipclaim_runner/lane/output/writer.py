"""Takes a lane's rows to its report and its totals, under `run` and plain pytest alike."""

import time
from collections.abc import Sequence
from functools import cached_property

from hipclaim.claims.account import Account
from hipclaim.claims.report import ReportWriter, Row
from hipclaim.suite.categories import Categories
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.lane.output import github
from hipclaim_runner.lane.output.account import unchecked_lines
from hipclaim_runner.lane.output.header import header_of
from hipclaim_runner.lane.output.junit import write_junit
from hipclaim_runner.lane.output.paths import default_report_path
from hipclaim_runner.lane.output.summary import Summary
from hipclaim_runner.lane.start import StartedLane
from hipclaim_runner.lane.totals import Conclusion, Totals

UNFINISHED = "the lane did not finish"


class LaneWriter:
    def __init__(self, lane: StartedLane, started: float, tiers: Sequence[Categories] = ()) -> None:
        """This starts the lane's files. `started` is by the monotonic clock."""
        self._request = request = lane.request
        self._claims = claims = lane.claims
        self._tiers = tiers
        self.totals = Totals(offline=claims.identity.kind == OFFLINE)
        self._started = started
        self._header = header_of(request, claims.identity, lane.config.path, lane.commit)
        # A lane that is killed must not leave an earlier lane's results in place.
        self.write_junit(UNFINISHED)
        self._report = request.report or default_report_path(self._header)
        self._rows = ReportWriter(self._report, self._header)

    def add(self, row: Row) -> None:
        self._rows.add(row)
        self.totals.add(row)

    def end(self, selected: int) -> None:
        self._rows.end(selected)

    @cached_property
    def account(self) -> Account:
        """Once every row is in."""
        return Account.of(self._claims.ledger, self._claims.claimant, self.totals.rows, self._tiers)

    def write_junit(self, problem: str | None, unchecked: Sequence[str] = ()) -> None:
        if self._request.junit:
            write_junit(self._request.junit, self._header, self.totals.rows, problem, unchecked)

    def publish(self, conclusion: Conclusion) -> None:
        unchecked = unchecked_lines(self.account) if self._request.require_claims else []
        self.write_junit(conclusion.why if conclusion.status else None, unchecked)
        github.publish(self._request.suite, self._header, self.totals, self.account, conclusion)

    def summary(self, notes: Sequence[str] = ()) -> Summary:
        seconds = time.monotonic() - self._started
        return Summary(
            self._request,
            self._header,
            self._claims,
            self.totals,
            self.account,
            notes,
            self._report,
            seconds,
        )
