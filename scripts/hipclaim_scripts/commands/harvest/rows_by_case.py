"""Sorting the rows of many reports by bundle, case and lane."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from hipclaim.claims.report import Report, Row
from hipclaim.claims.verdict import FAILED_IN_USE
from hipclaim.engine.architectures import PLATFORMS
from hipclaim.suite.bundle import Bundle, Entry
from hipclaim.suite.config import EngineConfig, config_path
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, shown
from hipclaim_scripts.claims.lane import Lane
from hipclaim_scripts.claims.reports.summaries import UNNAMED, LogReport
from hipclaim_scripts.commands.harvest.evidence import PASSES, RowSource, objection_to

# What the reports say of one case, by lane.
RowsByLane = dict[Lane, list[tuple[Row, RowSource]]]
# What one report says of one bundle.
_Excerpt = tuple[Lane, RowSource, list[Row]]


def rows_by_bundle(
    suite: Suite, bundles: Iterable[Bundle], reports: Sequence[Report]
) -> Iterator[tuple[str, dict[str | None, RowsByLane]]]:
    """Each bundle's name as the reports give it, with what they say by case id."""
    by_test = _failed_by_name(suite, bundles, reports)
    for name, excerpts in _excerpts(suite, reports, by_test).items():
        yield name, _by_case(excerpts)


def _failed_by_name(
    suite: Suite, bundles: Iterable[Bundle], reports: Iterable[Report]
) -> dict[str, Entry]:
    """The cases that a log's rows may mean, where they give only a test's name."""
    rows = (row for report in reports for row in report.rows if row.bundle == UNNAMED)
    prefixes = {row.test.partition(".")[0] for row in rows}
    entries = suite.entries(b for b in bundles if b.test_prefix in prefixes)
    return {entry.test: entry for entry in entries}


def _excerpts(
    suite: Suite, reports: Iterable[Report], by_test: dict[str, Entry]
) -> dict[str, list[_Excerpt]]:
    """By bundle."""
    excerpts = defaultdict(list)
    for report in reports:
        run, lane = report.run, _checked_lane(report)
        # With no id, reports that have the same header count as one run.
        run_id = run.id or msgspec.json.encode(run, order="sorted").decode()
        is_log = isinstance(report, LogReport)
        path = config_path(suite.root, run.engine)
        config = EngineConfig.read(path) if path else EngineConfig()
        config = config.for_target(f"{run.arch}\n{run.device}", run.platform)
        source = RowSource(shown(report.path), run_id, not objection_to(run), is_log, config)
        by_bundle = defaultdict(list)
        for row in _admitted_rows(report, config):
            if not is_log or row.bundle != UNNAMED:
                by_bundle[row.bundle].append(row)
            elif entry := by_test.get(row.test):  # Upstream also has tests that are no bundle's.
                by_bundle[entry.bundle.name].append(msgspec.structs.replace(row, case=entry.id))
        for bundle, rows in by_bundle.items():
            excerpts[bundle].append((lane, source, rows))
    return excerpts


def _by_case(excerpts: Iterable[_Excerpt]) -> dict[str | None, RowsByLane]:
    """By case id."""
    by_case: dict[str | None, RowsByLane] = defaultdict(dict)
    for lane, source, rows in excerpts:
        for row in rows:
            by_case[row.case].setdefault(lane, []).append((row, source))
    return by_case


def _admitted_rows(report: Report, config: EngineConfig) -> Iterator[Row]:
    """With the known failures that the suite has now, which the lane may not have read."""
    for row in () if report.run.is_stand_in else report.rows:
        # A weakened lane's passes and declines are not those of the engine as it is.
        if report.run.weakened and row.outcome not in FAILED_IN_USE:
            continue
        known = config.known_failures and config.known_failure(row.test, row.solver)
        if known and row.known_failure is None and row.outcome in PASSES:
            yield msgspec.structs.replace(row, known_failure=known.reason)
        else:
            yield row


def _checked_lane(report: Report) -> Lane:
    lane = Lane.of(report.run)
    if not lane.engine.strip():
        raise FileError(report.path, "run.engine: is empty")
    if not lane.arch.strip() or ":" in lane.arch:
        cause = f"{lane.arch!r} is no architecture: give it up to the first colon"
        raise FileError(report.path, f"run.arch: {cause}")
    if lane.platform not in PLATFORMS:
        cause = f"a claim is for {' or '.join(PLATFORMS)}, not {lane.platform!r}"
        raise FileError(report.path, f"run.platform: {cause}")
    return lane
