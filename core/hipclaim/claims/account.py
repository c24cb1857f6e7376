"""What became of every claim of one engine on one target, in one lane."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.ledger import Ledger
from hipclaim.claims.obstacles import in_no_tier
from hipclaim.claims.report import Row
from hipclaim.claims.sidecar import Sidecar
from hipclaim.claims.verdict import FAULTS, Gap, Outcome, Verdict
from hipclaim.suite.bundle import UNLISTED, name_piece
from hipclaim.suite.categories import Categories
from hipclaim.util.errors import FileError, shown

_GAPS = {
    Outcome.UNVERIFIABLE: Gap.JUDGE,
    Outcome.REJECTED: Gap.REJECTION,
    Outcome.NOT_REJECTED: Gap.REJECTION,
}


class Fate(StrEnum):
    CONFIRMED = "confirmed"
    TO_LEVEL = "confirmed only to their enforcement_level"
    OFFLINE = "accepted"
    FAILED = "failed"
    NOT_ENFORCED = "not enforced"
    OUTSIDE = "outside this selection"


class ClaimStanding(NamedTuple):
    """One claim's. A claim that is not enforced has a gap and a reason."""

    test: str
    fate: Fate
    gap: Gap | None = None
    reason: str = ""
    row: Row | None = None


@dataclass(frozen=True)
class Account:
    claimant: Claimant
    standings: tuple[ClaimStanding, ...]
    unread: tuple[tuple[Path, str], ...]  # Sidecars whose claims reach no lane, each with why.

    @classmethod
    def of(
        cls, ledger: Ledger, claimant: Claimant, rows: Iterable[Row], tiers: Sequence[Categories]
    ) -> "Account":
        """With no `tiers`, any case could have been selected."""
        by_test = {row.test: row for row in rows}
        standings = (*_of_cases(ledger, claimant, by_test, tiers), *_of_strays(ledger, claimant))
        errors = (each for each in ledger.sidecars.values() if isinstance(each, FileError))
        strays = (stray for stray in ledger.strays if stray.claims is None or stray.claims)
        unread = (
            *((error.path, f"it does not load: {error.cause}") for error in errors),
            *((stray.path, "no bundle has its sidecar under this name") for stray in strays),
        )
        return cls(claimant, tuple(sorted(standings, key=lambda each: each.test)), unread)

    def having(self, fate: Fate) -> list[ClaimStanding]:
        return [standing for standing in self.standings if standing.fate is fate]

    @property
    def applying(self) -> int:
        return len(self.standings) - len(self.having(Fate.OUTSIDE))

    def describe(self, *, offline: bool) -> str:
        counts = Counter(standing.fate for standing in self.standings)
        usual = (Fate.OFFLINE if offline else Fate.CONFIRMED, Fate.FAILED, Fate.NOT_ENFORCED)
        parts = ["none applies"]
        if applying := self.applying:
            parts = [f"{applying} {'applies' if applying == 1 else 'apply'}"]
            shown_fates = (f for f in Fate if f in usual or (f is Fate.TO_LEVEL and counts[f]))
            parts += (f"{counts[fate]} {fate}" for fate in shown_fates)
        outside = f"; {counts[Fate.OUTSIDE]} {Fate.OUTSIDE}" if counts[Fate.OUTSIDE] else ""
        return ", ".join(parts) + outside


def _of_cases(
    ledger: Ledger, claimant: Claimant, rows: dict[str, Row], tiers: Sequence[Categories]
) -> Iterator[ClaimStanding]:
    engine, arch, platform = claimant
    for bundle, ids in ledger.case_ids.items():
        sidecar = ledger.sidecar(bundle)
        assert isinstance(sidecar, Sidecar)
        for case_id, support in sidecar.claims.get(engine, {}).items():
            if (arch, platform) not in support:
                continue
            test = f"{bundle.test_prefix}.{name_piece(case_id)}"
            row = rows.get(test) or rows.get(f"{bundle.test_prefix}.{UNLISTED}")
            if ids is not None and case_id not in ids:
                reason = f"{shown(bundle.path)} has no such case"
                yield ClaimStanding(test, Fate.NOT_ENFORCED, Gap.CASE, reason)
            elif row and row.gap is not Gap.TIER:
                yield _of_row(test, row)
            elif tiers and (obstacle := in_no_tier(tiers, test, arch, platform)):
                yield ClaimStanding(test, Fate.NOT_ENFORCED, obstacle.gap, obstacle.reason, row)
            else:
                yield ClaimStanding(test, Fate.OUTSIDE)


def _of_row(test: str, row: Row) -> ClaimStanding:
    if row.verdict in FAULTS:
        return ClaimStanding(test, Fate.FAILED, row=row)
    if row.verdict is Verdict.CLAIM_CONFIRMED:
        has_run = row.outcome is Outcome.VERIFIED
        return ClaimStanding(test, Fate.CONFIRMED if has_run else Fate.TO_LEVEL, row=row)
    if row.offline and row.outcome in (Outcome.BUILT, Outcome.ACCEPTED):
        return ClaimStanding(test, Fate.OFFLINE, row=row)
    gap = row.gap or _GAPS.get(row.outcome, Gap.RESULT)
    return ClaimStanding(test, Fate.NOT_ENFORCED, gap, row.reason, row)


def _of_strays(ledger: Ledger, claimant: Claimant) -> Iterator[ClaimStanding]:
    for stray in ledger.strays:
        for claim in stray.claims or ():
            if Claimant.of(claim) == claimant:
                reason = f"no case reads {shown(stray.path)}"
                yield ClaimStanding(claim.case, Fate.NOT_ENFORCED, Gap.SIDECAR, reason)
