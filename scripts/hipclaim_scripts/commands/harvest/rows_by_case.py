"""The rows of many reports, by bundle, case and lane, in little memory.

Most rows differ only in the case that they name and in what they measured. So each row is parted
into its names and the rest, and each of those is held once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report, Row
from hipclaim.claims.verdict import FAILED_IN_USE, PASSES
from hipclaim.engine.architectures import PLATFORMS
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.config import EngineConfig, config_path
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, shown
from hipclaim_scripts.claims.reports.summaries import UNNAMED, LogReport
from hipclaim_scripts.commands.harvest.evidence import RowSource, objection_to

# What the reports say of one case, by lane.
RowsByLane = dict[Claimant, list[tuple[Row, RowSource]]]


class _Origin(NamedTuple):
    lane: Claimant
    source: RowSource


class CaseRows:
    """What the reports say of one case."""

    __slots__ = ("_parts",)

    def __init__(self) -> None:
        self._parts: list[Any] = []  # Three for each row, since a tuple would take 64 bytes more.

    def add(self, names: tuple[str, str | None], rest: Row, origin: _Origin) -> None:
        self._parts += names, rest, origin

    def extend(self, other: "CaseRows") -> None:
        self._parts += other._parts

    def by_lane(self) -> RowsByLane:
        """The rows have no `bundle` or `case`, and no measurements."""
        by_lane: RowsByLane = defaultdict(list)
        parts = iter(self._parts)
        for (test, digest), rest, (lane, source) in zip(parts, parts, parts, strict=True):
            by_lane[lane].append((replace(rest, test=test, digest=digest), source))
        return by_lane


class GatheredRows:
    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        # By each bundle's name as the reports give it, and by case id.
        self.by_bundle: dict[str, dict[str | None, CaseRows]] = defaultdict(
            lambda: defaultdict(CaseRows)
        )
        self._names: dict[tuple[str, str | None], tuple[str, str | None]] = {}
        self._rests: dict[bytes, Row] = {}

    @cached_property
    def bundles(self) -> list[Bundle]:
        return self.suite.bundles()

    def add(self, report: Report) -> None:
        origin = _origin(self.suite, report)
        rows = _admitted_rows(report, origin.source.config)
        is_log = origin.source.is_log
        for row in self._with_bundles(list(rows)) if is_log else rows:
            names = row.test, row.digest
            rest = row if is_log else self._rest(row)
            self.by_bundle[row.bundle][row.case].add(
                self._names.setdefault(names, names), rest, origin
            )

    def _rest(self, row: Row) -> Row:
        rest = replace(
            row, test="", bundle="", case=None, digest=None, seconds=0.0, bound_used=None,
            not_judged=0, kernels=(), warnings=(),
        )  # fmt: skip
        return self._rests.setdefault(msgspec.msgpack.encode(rest), rest)

    def _with_bundles(self, rows: list[Row]) -> Iterable[Row]:
        """A log's row may give only a test's name."""
        prefixes = {row.test.partition(".")[0] for row in rows if row.bundle == UNNAMED}
        entries = self.suite.entries(b for b in self.bundles if b.test_prefix in prefixes)
        by_test = {entry.test: entry for entry in entries}
        for row in rows:
            if row.bundle != UNNAMED:
                yield row
            elif entry := by_test.get(row.test):  # Upstream also has tests that are no bundle's.
                yield replace(row, bundle=entry.bundle.name, case=entry.id)


def _origin(suite: Suite, report: Report) -> _Origin:
    run, lane = report.run, _checked_lane(report)
    # With no id, reports that have the same header count as one run.
    run_id = run.id or msgspec.json.encode(run, order="sorted").decode()
    path = config_path(suite.root, run.engine)
    config = EngineConfig.read(path) if path else EngineConfig()
    config = config.for_target(f"{run.arch}\n{run.device}", run.platform)
    is_log = isinstance(report, LogReport)
    return _Origin(
        lane, RowSource(shown(report.path), run_id, not objection_to(run), is_log, config)
    )


def _admitted_rows(report: Report, config: EngineConfig) -> Iterator[Row]:
    """With the known failures that the suite has now, which the lane may not have read."""
    for row in () if report.run.is_stand_in else report.rows:
        # A weakened lane's passes and declines are not those of the engine as it is.
        if report.run.weakened and row.outcome not in FAILED_IN_USE:
            continue
        known = config.known_failures and config.known_failure(row.test, row.solver)
        if known and row.known_failure is None and row.outcome in PASSES:
            yield replace(row, known_failure=known.reason)
        else:
            yield row


def _checked_lane(report: Report) -> Claimant:
    lane = Claimant.of(report.run)
    if not lane.engine.strip():
        raise FileError(report.path, "run.engine: is empty")
    if not lane.arch.strip() or ":" in lane.arch:
        cause = f"{lane.arch!r} is no architecture: give it up to the first colon"
        raise FileError(report.path, f"run.arch: {cause}")
    if lane.platform not in PLATFORMS:
        cause = f"a claim is for {' or '.join(PLATFORMS)}, not {lane.platform!r}"
        raise FileError(report.path, f"run.platform: {cause}")
    return lane
