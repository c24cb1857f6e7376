"""The claims that a suite holds: those that outlived their case, and those that lanes broke."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report, Row
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.claims.verdict import FAULTS, Verdict
from hipclaim.suite.bundle import UNLISTED, Bundle, name_piece
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.reports.listing import Refusal, Refusals
from hipclaim_scripts.claims.reports.summaries import LogReport


@dataclass(frozen=True, slots=True)
class Held:
    """A claim, and where it stands."""

    claim: Claim
    test: str
    sidecar: Path
    bundle: Bundle | None  # None in an orphaned sidecar.

    @property
    def lane(self) -> Claimant:
        return Claimant.of(self.claim)


def held_claims(suite: Suite, bundles: list[Bundle], orphans: list[Path]) -> Iterator[Held]:
    owners: dict[Path, Bundle | None] = {bundle.sidecar: bundle for bundle in bundles}
    for path, bundle in (owners | dict.fromkeys(orphans)).items():
        prefix = "_".join(map(name_piece, path.parent.relative_to(suite.sidecars_folder).parts))
        for claim in Sidecar.read(path):
            yield Held(claim, f"{prefix}.{name_piece(claim.case)}", path, bundle)


def stale_among(chosen: list[Held]) -> list[Held]:
    ids: dict[Bundle | None, set[str]] = {None: set()}
    for bundle in {h.bundle for h in chosen if h.bundle}:
        entries = bundle.entries()
        for entry in entries:
            if entry.id == UNLISTED and entry.problem:
                raise entry.problem  # Its cases may well exist.
        ids[bundle] = {entry.id for entry in entries}
    return [h for h in chosen if h.claim.case not in ids[h.bundle]]


Kept = dict[Claimant, Refusals]  # Why claims stay.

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
                faults[Claimant.of(report.run), row.bundle, case].append((row, report))
    faulted = [
        (h, h.bundle, rows)
        for h in chosen
        if h.bundle and (rows := faults.get((h.lane, h.bundle.name, h.claim.case)))
    ]
    entries = {(e.bundle, e.id): e for e in suite.entries({bundle for _, bundle, _ in faulted})}
    broken = []
    kept: Kept = defaultdict(Refusals)
    for h, bundle, rows in faulted:
        entry = entries.get((bundle, h.claim.case))
        try:
            refusal = _refusal(rows, entry.load().digest()) if entry else _NOT_LISTED
        except FileError as error:
            refusal = Refusal("does not load", str(error))
        if refusal:
            kept[h.lane].add(h.test, refusal)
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
