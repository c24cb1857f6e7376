"""The plug-in of `hipclaim run`, which has selected before pytest starts.

Only the recorder reads these test reports, so each holds its row and nothing else.
"""

import gc
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pytest

from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.bundle import Entry
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.lane.pytest import items, spreading
from hipclaim_runner.lane.rows import CaseRunner, row_of


@dataclass(eq=False)
class Preselected:
    entries: dict[str, Entry]
    runner: CaseRunner

    def pytest_collection(self, session: pytest.Session) -> bool:
        session.items = [
            items.CaseItem.from_parent(session, name=name, nodeid=name, entry=entry)
            for name, entry in self.entries.items()
        ]
        session.testscollected = len(session.items)
        session.config.hook.pytest_collection_finish(session=session)
        # Now, while xdist waits for its other processes. The first case reports any failure.
        with suppress(HipclaimError):
            self.runner.worker.open()
        return True

    def pytest_runtest_protocol(
        self, item: items.CaseItem, nextitem: items.CaseItem | None
    ) -> bool:
        """One report an item. There is nothing to set up, and xdist pays for each message."""
        if nextitem:
            self.runner.load_meanwhile(nextitem.entry)
        try:
            row = self.runner.run(item.entry, is_last=nextitem is None)
        except (Exception, SystemExit):
            result = Result.of(Outcome.NOT_RUN, traceback.format_exc())
            row = row_of(item.entry, self.runner.claims, result)
        item.config.hook.pytest_runtest_logreport(report=_report(item.nodeid, items.encoded(row)))
        return True


def _report(node_id: str, row: str) -> pytest.TestReport:
    report = pytest.TestReport(node_id, ("", None, ""), {}, "passed", None, "call")
    setattr(report, items.ROW_ATTRIBUTE, row)
    return report


def pytest_report_to_serializable(report: pytest.TestReport) -> dict[str, Any] | None:
    row = getattr(report, items.ROW_ATTRIBUTE, None)
    return {"nodeid": report.nodeid, items.ROW_ATTRIBUTE: row} if row else None


def pytest_report_from_serializable(data: dict[str, Any]) -> pytest.TestReport | None:
    row = data.get(items.ROW_ATTRIBUTE)
    return _report(data["nodeid"], row) if row else None


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        gc.set_threshold(100_000)  # As in the command's own process.
        assignment, runner = spreading.join_lane(config)
        config.pluginmanager.register(Preselected(items.by_node_id(assignment.entries()), runner))
        config.add_cleanup(gc.freeze)  # Python would search a whole suite for garbage, only to end.
