"""`pytest bundles/`: pytest selects and drives, and the lane keeps its usual record and rules."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from hipclaim.engine.naming import DEFAULT_ENGINE
from hipclaim.ops.registry import forget_ops, use_ops
from hipclaim.suite.bundle import Entry
from hipclaim.suite.project import Project
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.printing import harmless
from hipclaim.util.time_limits import stages_within
from hipclaim_runner.case.settings import Settings, parse_knobs
from hipclaim_runner.lane.output.paths import refuse_unfit_paths
from hipclaim_runner.lane.output.summary import introduce_device
from hipclaim_runner.lane.output.writer import LaneWriter
from hipclaim_runner.lane.pytest import items, spreading
from hipclaim_runner.lane.pytest.spreading import Assignment
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.rows import CaseRunner
from hipclaim_runner.lane.start import start_lane
from hipclaim_runner.lane.totals import Conclusion
from hipclaim_runner.worker import Spec, Worker

_RUNS_NOTHING = (
    *("cacheshow", "collectonly", "setuponly", "setupplan"),
    *("showfixtures", "show_fixtures_per_test"),
)


def configure(config: pytest.Config, named: Mapping[Path, Path]) -> None:
    """`named` has each path in the bundles that pytest was given, with the root of its suite."""
    with _as_usage_error():
        root, *others = dict.fromkeys(named.values())
        if others:
            raise HipclaimError(f"a run takes one suite, not {shown(root)} and {shown(others[0])}")
        suite = Suite.find(root)
        config.add_cleanup((stack := ExitStack()).close)
        stack.enter_context(stages_within(config.option.hipclaim_timeout))
        if ops := Project(suite.root).ops():
            use_ops(map(Path, ops))
            config.add_cleanup(forget_ops)
        entries = _entries_under(suite, named)
        config.pluginmanager.register(_Collecting(entries, suite.bundles_folder))
        if any(config.getoption(name, False) for name in _RUNS_NOTHING):
            return
        if hasattr(config, "workerinput"):
            _, runner = spreading.join_lane(config)
            items.run_items_with(runner, config)
        else:
            config.pluginmanager.register(_Lane(_request_of(config.option, suite), entries))


def _entries_under(suite: Suite, paths: Iterable[Path]) -> dict[str, Entry]:
    bundles = suite.bundles()
    named = {bundle for path in paths for bundle in bundles if bundle.path.is_relative_to(path)}
    # With their neighbours, since two cases of one name are invalid even if one alone is named.
    prefixes = {bundle.test_prefix for bundle in named}
    listed = items.by_node_id(suite.entries(b for b in bundles if b.test_prefix in prefixes))
    return {name: entry for name, entry in listed.items() if entry.bundle in named}


def _request_of(option: Any, suite: Suite) -> LaneRequest:
    if option.hipclaim_timeout is not None and not option.hipclaim_timeout > 0:
        raise HipclaimError("--hipclaim-timeout takes a positive number of seconds")
    if not 0 <= (option.hipclaim_seed or 0) < 2**63:
        raise HipclaimError("--hipclaim-seed takes a number from 0 to 2^63 - 1")
    if any(spec.rpartition("*")[2] != "popen" for spec in getattr(option, "tx", ())):
        raise HipclaimError("remote workers need `hipclaim run --tx`, which examines them first")
    if getattr(option, "dist", None) == "each":
        raise HipclaimError("a lane has one result for each case, so it cannot take --dist each")
    engine = option.hipclaim_engine or Project(suite.root).engine()
    return LaneRequest(
        suite=suite,
        engine_is_named=engine is not None,
        spec=Spec(
            engine or DEFAULT_ENGINE,
            option.hipclaim_device,
            option.hipclaim_arch,
            platform=option.hipclaim_platform,
            suite=suite.root,
            knobs=parse_knobs(option.hipclaim_knob),
        ),
        tier="",
        dashes="--hipclaim-",
        settings=Settings(seed=option.hipclaim_seed),
        config_file=option.hipclaim_config,
        timeout=option.hipclaim_timeout,
        require_claims=option.hipclaim_require_claims,
        allow_empty=option.hipclaim_allow_empty,
        report=option.hipclaim_report,
    )


class BundleFile(pytest.File):
    entries: Mapping[str, Entry]

    def collect(self) -> Iterator[pytest.Item]:
        for name, entry in self.entries.items():
            yield items.CaseItem.from_parent(self, name=name, entry=entry)


class _Collecting:
    def __init__(self, entries: Mapping[str, Entry], bundles: Path) -> None:
        self._bundles = bundles
        self._by_file: dict[Path, dict[str, Entry]] = defaultdict(dict)
        for name, entry in entries.items():
            self._by_file[entry.bundle.path][name] = entry

    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """pytest would pass over cases in a folder that is called `dist` or `build`."""
        is_ours = collection_path.is_relative_to(self._bundles)
        if is_ours and any(map(collection_path.match, config.getini("norecursedirs"))):
            return False
        return None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> BundleFile | None:
        if file_path not in self._by_file:
            return None
        file = BundleFile.from_parent(parent, path=file_path)
        file.entries = self._by_file[file_path]
        return file


class _Lane:
    """In the process that the user started."""

    def __init__(self, request: LaneRequest, entries: Mapping[str, Entry]) -> None:
        self._request = request
        self._entries = entries
        self._selected: dict[str, Entry] = {}
        self._conclusion: Conclusion | None = None

    @pytest.hookimpl(tryfirst=True)  # Before xdist starts its processes.
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        request, config, started = self._request, session.config, time.monotonic()
        with _as_usage_error():
            refuse_unfit_paths(request)
            self._worker = worker = Worker(request.spec)
            config.add_cleanup(worker.close)
            self._lane = start_lane(request, worker)
            self._writer = LaneWriter(self._lane, started)
        request, claims = self._lane.request, self._lane.claims
        self._recorder = items.Recorder(claims, self._writer.add)
        config.pluginmanager.register(self._recorder)
        if config.pluginmanager.has_plugin("dsession"):
            worker.close()
            assignment = Assignment.of(request, claims.identity, ())
            config.pluginmanager.register(spreading.Spreader(assignment))
        else:
            items.run_items_with(CaseRunner(request, claims, worker), config)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expect(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Iterable[str]) -> None:
        self._expect(ids)

    def _expect(self, node_ids: Iterable[str]) -> None:
        if not self._selected:
            names = map(items.name_in, node_ids)
            self._selected = {name: self._entries[name] for name in names if name in self._entries}
            self._recorder.expect(self._selected)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        request = self._request
        if self._recorder.error:
            return
        try:
            self._recorder.give_up("pytest stopped before it")
            self._writer.end(len(self._selected))
        except FileError as error:
            pytest.exit(f"results cannot be recorded: {error}", pytest.ExitCode.INTERRUPTED)
        if self._entries and not self._selected and not request.require_claims:
            return  # All were deselected. pytest exits 5, unless it ran other tests.
        self._conclusion = self._writer.totals.conclusion(self._writer.account, request)
        if session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = self._conclusion.status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if conclusion := self._conclusion:
            terminalreporter.write_sep("-", "hipclaim")
            terminalreporter.flush()
            introduce_device(
                self._lane.claims.identity, self._worker.passed_over, self._lane.config
            )
            self._writer.publish(conclusion)
            self._writer.summary().show_totals(conclusion)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except HipclaimError as error:
        raise pytest.UsageError(harmless(f"hipclaim: {error}")) from None
