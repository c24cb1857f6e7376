"""Which entries of a lane's configuration do nothing, and so could go."""

from collections import defaultdict
from collections.abc import Sequence

from hipclaim.claims.report import Row
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.config import (
    ConfigEntry,
    EngineConfig,
    KnobSettings,
    ToleranceOverride,
    ValidatorOverride,
)
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import Suite
from hipclaim.util.patterns import matches_any
from hipclaim_runner.case.settings import Settings

# The row of such a case may not say which entries applied to it.
_CUT_SHORT = {
    Outcome.CRASHED,
    Outcome.TIMED_OUT,
    Outcome.UNVERIFIABLE,
    Outcome.INVALID,
    Outcome.NOT_RUN,
}


def idle_entries(suite: Suite, settings: Settings, rows: Sequence[Row]) -> list[str]:
    """A line for each way of being idle. Filters are held against every tier's names."""
    if not (entries := list(settings.config)):
        return []
    names = [entry.test for entry in suite.entries()]
    by_test = {row.test: row for row in rows}
    labels = defaultdict(list)
    for entry in entries:
        matched = [by_test.get(name) for name in names if matches_any(name, entry.filters)]
        if finding := _finding(entry, matched, settings):
            labels[finding].append(entry.label)
    return [f"{finding}: {_joined(found)}" for finding, found in labels.items()]


def _finding(entry: ConfigEntry, matched: Sequence[Row | None], settings: Settings) -> str | None:
    """`matched` has None for each case that the lane did not select."""
    if not matched:
        return "matched nothing in the suite"
    if settings.solver or settings.store:
        return None  # It may be for a solver that did not run, or that the row does not name.
    if isinstance(entry, ValidatorOverride) and entry.only_undoes:
        return None  # It acts by undoing an earlier entry, of which rows keep no record.
    ran = [row for row in matched if row and row.outcome not in _CUT_SHORT]
    saw_all = len(ran) == len(matched)
    applied = [row for row in ran if _applied(entry, row, settings.config)]
    if not applied:
        return "matched test names, but applied to no case" if saw_all else None
    if (
        isinstance(entry, ToleranceOverride | ValidatorOverride)
        and settings.fills == FILLS
        and all(row.outcome is Outcome.VERIFIED and not row.passed_by_override for row in applied)
    ):
        return f"needless{'' if saw_all else ' for the cases run'}, as the derived bound passes"
    return None


def _applied(entry: ConfigEntry, row: Row, config: EngineConfig) -> bool:
    if isinstance(entry, KnobSettings):
        return bool(row.knobs)
    return entry.label in row.overrides or entry is config.known_failure(row.test, row.solver)


def _joined(labels: Sequence[str]) -> str:
    """Such as `test_skips #1, #3; numerics #2`."""
    positions = defaultdict(list)
    for table, position in map(str.split, labels):
        positions[table].append(position)
    return "; ".join(f"{table} {', '.join(listed)}" for table, listed in positions.items())
