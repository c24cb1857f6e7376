"""The claims that lane reports and logs show to be broken."""

from collections import defaultdict
from pathlib import Path

from hipclaim.claims.report import Report, Row
from hipclaim.claims.verdict import FAULTS, Verdict
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.lane import Lane
from hipclaim_scripts.claims.reports.listing import Refusal
from hipclaim_scripts.claims.reports.summaries import LogReport
from hipclaim_scripts.commands.retract.held import Held

Kept = dict[Lane, list[tuple[str, Refusal]]]  # Each test's name, with why its claim stays.

_NOT_LISTED = Refusal("its sweep does not list it: see `hipclaim verify`")


def broken_among(
    suite: Suite, chosen: list[Held], reports: list[Report]
) -> tuple[list[Held], Kept]:
    """The claims that the reports break; and those that they fault, but that stay."""
    faults = defaultdict(list)
    for report in reports:
        for row in report.rows:
            if row.verdict in FAULTS:
                case = row.case or Path(row.bundle).stem
                faults[Lane.of(report.run), row.bundle, case].append((row, report))
    faulted = [
        (h, h.bundle, rows)
        for h in chosen
        if h.bundle and (rows := faults.get((h.lane, h.bundle.name, h.claim.case)))
    ]
    entries = {(e.bundle, e.id): e for e in suite.entries({bundle for _, bundle, _ in faulted})}
    broken, kept = [], defaultdict(list)
    for h, bundle, rows in faulted:
        entry = entries.get((bundle, h.claim.case))
        try:
            refusal = _refusal(rows, entry.load().digest()) if entry else _NOT_LISTED
        except FileError as error:
            refusal = Refusal("does not load", str(error))
        if refusal:
            kept[h.lane].append((h.test, refusal))
        else:
            broken.append(h)
    return broken, kept


def _refusal(rows: list[tuple[Row, Report]], digest: str) -> Refusal | None:
    current = [r for r, report in rows if isinstance(report, LogReport) or r.digest == digest]
    if any(row.verdict is Verdict.CLAIM_BROKEN for row in current):
        return None
    if current:
        return Refusal("it failed, and was not declined: mend the engine, or name it by --filter")
    if any(row.digest for row, _ in rows):
        return Refusal("changed since the lane ran: its digest differs")
    return Refusal("the report gives no digest")
