"""What lane reports say of each case: which rows count, and what each is called on the page."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report, ReportHeader, Row
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.engine.solver import with_parameters
from hipclaim_scripts.commands.render.page import failures

CaseKey = tuple[str, str | None]  # A bundle's name and a case's id.
Form = tuple[str, str | None]  # A case's digest and its formula's fingerprint.

_FAILURES = FAILED_IN_USE | {
    Outcome.QUERY_ERROR,
    Outcome.UNVERIFIABLE,
    Outcome.NOT_REJECTED,
    Outcome.INVALID,
}
_LABELS = {outcome: outcome.replace("_", " ") for outcome in Outcome} | {
    Outcome.BUILT: "builds",
    Outcome.ACCEPTED: "builds",
}
_UNRUN = {Outcome.BUILT: "Built, and not run.", Outcome.ACCEPTED: "Accepted; nothing was compiled."}


class ShownRow(NamedTuple):
    """A row as the page shows it, less its share of the bound. Many cases have equal ones."""

    report: int
    outcome: str
    caveat: str  # Why it says nothing of the case as it is: "stale" or "weakened". Or "".
    failed: bool
    notes: tuple[str, ...]
    evidence: str
    unmeasured: str = ""  # What stands for a share that is no number.
    # Only a failure has these.
    solver: str = ""
    pictures: tuple[failures.ShownPicture, ...] = ()
    undrawn: str = ""
    known: bool = False  # The configuration lists it, and it breaks no claim.


class Results:
    def __init__(self, reports: Sequence[Report]) -> None:
        self.reports = sorted(reports, key=lambda report: _start(report.run), reverse=True)
        self.lanes = [Claimant.of(report.run) for report in self.reports]
        self._sources = [failures.source_of(report) for report in self.reports]
        self._starts = [_start(report.run).timestamp() for report in self.reports]
        self._rows: dict[CaseKey, list[tuple[int, Row]]] = defaultdict(list)
        for position, report in enumerate(self.reports):
            for row in report.rows:
                self._rows[row.bundle, row.case].append((position, row))

    def take(self, keys: Sequence[CaseKey]) -> dict[Claimant, list[tuple[int, Row]]]:
        """One case's rows, each with its report's position."""
        by_lane = defaultdict(list)
        for key in keys:
            for listed in self._rows.pop(key, ()):
                by_lane[self.lanes[listed[0]]].append(listed)
        return by_lane

    def strays(self) -> list[list[bool]]:
        """For each report, whether each row that no case has taken is a failure."""
        failed: list[list[bool]] = [[] for _ in self.reports]
        for rows in self._rows.values():
            for position, row in rows:
                failed[position].append(_is_failure(row, row.claimed))
        return failed

    def latest(
        self, rows: list[tuple[int, Row]], form: Form, claimed: bool
    ) -> list[tuple[ShownRow, float | None]]:
        """The latest row from each sort of lane, with the one that speaks for the case first.

        The sorts are kept apart so that an offline or weakened pass never hides a real result.
        """
        readings = [(self._read(at, row, form, claimed), _share(row)) for at, row in rows]
        if len(readings) == 1:
            return readings
        by_sort: dict[tuple[bool, bool], tuple[ShownRow, float | None]] = {}
        for pair in sorted(readings, key=lambda pair: self._age(pair[0])):
            by_sort.setdefault(self._sort(pair[0]), pair)
        return sorted(by_sort.values(), key=lambda pair: self._rank(pair[0]))

    def _sort(self, reading: ShownRow) -> tuple[bool, bool]:
        run = self.reports[reading.report].run
        return bool(run.weakened), run.kind == "offline"

    def _age(self, reading: ShownRow) -> tuple[bool, float, bool]:
        return reading.caveat == "stale", -self._starts[reading.report], not reading.failed

    def _rank(self, reading: ShownRow) -> tuple[bool, bool, tuple[bool, bool]]:
        return bool(reading.caveat), not reading.failed, self._sort(reading)

    def _read(self, position: int, row: Row, form: Form, claimed: bool) -> ShownRow:
        proves_nothing = row.gap and row.outcome is Outcome.VERIFIED
        is_weakened = self.reports[position].run.weakened or proves_nothing
        pairs = zip((row.digest, row.formula), form, strict=True)
        is_stale = any(then and now and then != now for then, now in pairs)
        caveat = "stale" if is_stale else "weakened" if is_weakened else ""
        failed = _is_failure(row, claimed)
        evidence = failures.evidence_of(row, self._sources[position])
        unmeasured = failures.off_scale_words(row) if failures.is_off_scale(row) else ""
        label = _LABELS[row.outcome]
        shown = ShownRow(position, label, caveat, failed, _notes(row), evidence, unmeasured)
        if not failed:
            return shown
        return shown._replace(
            solver=with_parameters(row.solver, row.parameters) if row.solver else "",
            pictures=failures.pictures_of(row),
            undrawn=failures.why_undrawn(row),
            known=row.known_failure is not None and row.outcome in FAILED_IN_USE and not claimed,
        )


def _is_failure(row: Row, claimed: bool) -> bool:
    """An emulated lane also fails if it declines what is claimed for its GPU."""
    is_promised = claimed or row.claimed_for is not None
    return row.outcome in _FAILURES or (is_promised and row.outcome is Outcome.DECLINED)


def _share(row: Row) -> float | None:
    return None if failures.is_off_scale(row) else row.bound_used


def _notes(row: Row) -> tuple[str, ...]:
    notes = (
        row.reason or _UNRUN.get(row.outcome),
        row.known_failure is not None and f"Known failure: {row.known_failure}",
        row.passed_by_override and f"Passed only by an override: {', '.join(row.overrides)}",
        not row.digest and "No digest: the case may have changed since.",
        *row.warnings,
    )
    return tuple(note for note in notes if note)


def _start(run: ReportHeader) -> datetime:
    """A lane that does not say when it ran is older than any that does."""
    try:
        start = datetime.fromisoformat(run.started)
    except ValueError:
        return datetime.min.replace(tzinfo=UTC)
    return start if start.tzinfo else start.replace(tzinfo=UTC)
