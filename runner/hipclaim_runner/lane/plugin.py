"""What every lane has in pytest: an item for each case, whose test report carries its row.

In one process or in many, rows reach the recorder through `pytest_runtest_logreport` alone.
"""

import math
import pickle
import socket
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import pytest

from hipclaim.bundle import Entry
from hipclaim.report import Result, Row
from hipclaim.verdict import Outcome
from hipclaim_runner.devices.discovery import Seat
from hipclaim_runner.lane.request import Request
from hipclaim_runner.lane.rows import Claims, fails_as_known, fails_lane, row_of, run_entry
from hipclaim_runner.lane.share import Share
from hipclaim_runner.lane.terminal import harmless
from hipclaim_runner.worker import Worker, processes

ROW_ATTRIBUTE = "hipclaim_row"
_INPUT_KEY = "hipclaim_lane"
_RUNNER = pytest.StashKey["Runner"]()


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

    def runtest(self) -> None:
        self.row = row = self.config.stash[_RUNNER].run(self.entry)
        message = harmless(f"{row.outcome}: {row.reason}")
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


@dataclass(eq=False)
class Runner:
    """Runs this process's cases, in one worker."""

    request: Request
    claims: Claims
    worker: Worker
    deadline: float = math.inf

    def install(self, config: pytest.Config) -> None:
        config.stash[_RUNNER] = self
        config.pluginmanager.register(self)

    def run(self, entry: Entry) -> Row:
        settings, timeout = self.request.settings, self.request.timeout
        return run_entry(entry, self.claims, self.worker, settings, timeout, self.deadline)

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
        return row_of(entry, self._claims, Result(outcome=outcome, reason=reason))


class Spreader:
    """On the controller: gives each xdist process its share and its seat."""

    def __init__(
        self, share: Share, remote_machines: Iterable[str] = (), deadline: float = math.inf
    ) -> None:
        """xdist's local processes come first, and then one for each of `remote_machines`."""
        self._share = share
        self._remote_machines = list(remote_machines)
        self._deadline = deadline

    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        self._specs = specs
        self._local = len(specs) - len(self._remote_machines)
        # xdist would copy our pytest into each remote checkout, over the one installed there.
        _node_manager(config).roots = []

    def pytest_configure_node(self, node: Any) -> None:
        # The process that replaces a lost one has the same spec, and so the same seat.
        position = next(at for at, spec in enumerate(self._specs) if spec is node.gateway.spec)
        machines = [socket.gethostname()] * self._local + self._remote_machines
        machine, request = machines[position], self._share.request
        seat = Seat(machines[:position].count(machine), machines.count(machine))
        request = replace(request, spec=replace(request.spec, shares_cores=True, seat=seat))
        left = self._deadline - time.monotonic()
        share = replace(self._share, request=request, seconds_left=left)
        node.workerinput[_INPUT_KEY] = (pickle.dumps(share), position < self._local)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # xdist would give a process that is in the middle of a case ten seconds more.
        cut_short = session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if cut_short and (manager := _node_manager(session.config)):
            manager.EXIT_TIMEOUT = 0.5


def _node_manager(config: Any) -> Any:
    return config.pluginmanager.getplugin("dsession").nodemanager


def join_lane(config: Any) -> tuple[Share, Runner]:
    """In an xdist process: get ready to run the cases that the controller sends."""
    pickled, is_local = config.workerinput[_INPUT_KEY]
    share: Share = pickle.loads(pickled)
    if is_local:
        processes.die_with_parent()
    else:
        share = share.here()
    worker = Worker(share.request.spec, share.identity)
    config.add_cleanup(worker.close)
    deadline = time.monotonic() + share.seconds_left
    return share, Runner(share.request, Claims(share.identity), worker, deadline)
