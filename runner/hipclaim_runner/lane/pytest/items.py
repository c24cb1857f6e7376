"""What every lane has in pytest: an item for each case, whose test report carries its row.

In one process or in many, rows reach the recorder through `pytest_runtest_logreport` alone.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import pytest

from hipclaim.claims.report import Result, Row
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.bundle import Entry
from hipclaim.util.printing import harmless
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.rows import CaseRunner, fails_as_known, fails_lane, outcome_words, row_of

ROW_ATTRIBUTE = "hipclaim_row"
_RUNNER = pytest.StashKey[CaseRunner]()


def by_node_id(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Cases under their test names, numbered where a faulty suite repeats one."""
    seen: Counter[str] = Counter()
    named = {}
    for entry in entries:
        seen[entry.test] += 1
        named[entry.test + (f"[{seen[entry.test]}]" if seen[entry.test] > 1 else "")] = entry
    return named


def name_in(node_id: str) -> str:
    return node_id.rpartition("::")[2]


def encoded(row: Row) -> str:
    return msgspec.json.encode(row).decode()


class CaseItem(pytest.Item):
    def __init__(self, *, entry: Entry, **node: Any) -> None:
        super().__init__(**node)
        self.entry = entry
        self.row: Row | None = None
        self.is_last = False

    def runtest(self) -> None:
        self.row = row = self.config.stash[_RUNNER].run(self.entry, is_last=self.is_last)
        message = harmless(f"{outcome_words(row)}: {row.reason}")
        if fails_lane(row):
            pytest.fail(f"{row.verdict}, {message}" if row.verdict else message, pytrace=False)
        if fails_as_known(row):
            pytest.xfail(harmless(f"a known failure: {row.known_failure}"))
        if row.outcome in (Outcome.DECLINED, Outcome.SKIPPED):
            raise pytest.skip.Exception(message, _use_item_location=True)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if self.row else excinfo.getrepr(style="native")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"case {self.name}"


def run_items_with(runner: CaseRunner, config: pytest.Config) -> None:
    """For pytest's usual way of running an item, with set-up, capture and the user's plug-ins."""
    config.stash[_RUNNER] = runner
    config.pluginmanager.register(_RowOnReport())


class _RowOnReport:
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: object) -> None:
        if isinstance(item, CaseItem):
            item.is_last = not isinstance(nextitem, CaseItem)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and item.row and report.when == "call":
            setattr(report, ROW_ATTRIBUTE, encoded(item.row))
        return report


class Recorder:
    """Calls `record` once for each case that it expects, whatever becomes of it."""

    def __init__(self, claims: Claims, record: Callable[[Row], None]) -> None:
        self._awaited: dict[str, Entry] = {}
        self._claims = claims
        self._record = record
        self.error: Exception | None = None

    def expect(self, entries: Mapping[str, Entry]) -> None:
        self._awaited.update(entries)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name, text = name_in(report.nodeid), getattr(report, ROW_ATTRIBUTE, None)
        if name not in self._awaited or (report.passed and not text):
            return
        if text:
            row = msgspec.json.decode(text, type=Row)
        else:
            outcome = Outcome.SKIPPED if report.skipped else Outcome.NOT_RUN
            row = self._row(self._awaited[name], outcome, report.longreprtext)
        try:
            self._record(row)
        except Exception as error:  # A full disk or a closed pipe is no fault of pytest's.
            self.error = error
            pytest.exit(f"results cannot be recorded: {error}")
        del self._awaited[name]  # Last, so that Ctrl-C cannot lose a case.

    def give_up(self, reason: str) -> None:
        for entry in self._awaited.values():
            self._record(self._row(entry, Outcome.NOT_RUN, reason))

    def _row(self, entry: Entry, outcome: Outcome, reason: str) -> Row:
        return row_of(entry, self._claims, Result.of(outcome, reason))
