"""What a lane's rows add up to, and its exit status."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from hipclaim.claims.account import Account, Fate
from hipclaim.claims.report import Row
from hipclaim.claims.verdict import Gap, Outcome, Verdict
from hipclaim.util.printing import counted
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.rows import (
    belies_hardware_claim,
    fails_as_known,
    fails_lane,
    passes_offline,
)


class Conclusion(NamedTuple):
    status: int
    why: str

    @property
    def headline(self) -> str:
        return ("PASSED", "FAILED", "INCONCLUSIVE")[self.status]


@dataclass
class Totals:
    offline: bool = False
    rows: list[Row] = field(default_factory=list)
    failures: list[Row] = field(default_factory=list)
    outcomes: Counter[Outcome] = field(default_factory=Counter)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self.outcomes[row.outcome] += 1
        if fails_lane(row):
            self.failures.append(row)

    @property
    def goal(self) -> Outcome:
        """As far as this lane can take a case."""
        return Outcome.BUILT if self.offline else Outcome.VERIFIED

    def reaches_goal(self, row: Row) -> bool:
        """A pass does not count if nobody chose to do without a part of its check."""
        return row.outcome is self.goal and row.gap not in (Gap.NO_KERNEL, Gap.UNGUARDED)

    def with_verdict(self, verdict: Verdict) -> list[Row]:
        return [row for row in self.rows if row.verdict is verdict]

    def describe_cases(self) -> str:
        return ", ".join(f"{self.outcomes[o]} {o}" for o in Outcome if self.outcomes[o]) or "none"

    def describe_not_judged(self) -> str | None:
        if counts := [row.not_judged for row in self.rows if row.not_judged]:
            return f"{counted(sum(counts), 'output element')} in {counted(len(counts), 'case')}"
        return None

    def describe_emulated(self, gpu: str | None) -> str | None:
        """What an emulated lane saw of the cases that are claimed for its GPU."""
        if gpu is None:
            return None
        claimed = [row for row in self.rows if row.claimed_for]
        failed = sum(map(belies_hardware_claim, claimed))
        passed = sum(row.outcome is Outcome.VERIFIED and not row.gap for row in claimed)
        counts = f"{passed} passed, {failed} failed, {len(claimed) - passed - failed} not checked"
        seen = f"; of {counted(len(claimed), 'case')} claimed for it, {counts}" if claimed else ""
        return f"Emulated, so no evidence about a real {gpu}{seen}"

    def conclusion(
        self,
        account: Account,
        request: LaneRequest,
        *,
        claimed_elsewhere: bool = False,
        witness: Callable[[], str | None] = lambda: None,
    ) -> Conclusion:
        """The last two speak of the other shards: a claim applies there; a case that passes."""
        require_claims, dashes = request.require_claims, request.dashes
        # A sidecar that is not read may be the very one that holds the claims.
        if require_claims and not (account.applying or claimed_elsewhere or account.unread):
            return Conclusion(
                2, f"no claim applies to this lane, and {dashes}require-claims was given"
            )
        if self.failures:
            return Conclusion(1, f"{len(self.failures):,} of {counted(len(self.rows), 'case')}")
        if require_claims and (what := _unchecked(account)):
            return Conclusion(1, f"{what}, and {dashes}require-claims was given")
        known = sum(map(fails_as_known, self.rows))
        beside = f", with {counted(known, 'known failure')}" if known else ""
        reached = self.outcomes[self.goal]
        passed = f"{reached:,} of {counted(len(self.rows), 'case')} {self.goal}"
        if any(map(passes_offline, self.rows)):
            accepted = self.outcomes[Outcome.ACCEPTED]
            others = f" and {accepted} accepted with nothing to compile" if accepted else ""
            return Conclusion(0, f"{passed}{others}{beside}; nothing was run")
        if any(map(self.reaches_goal, self.rows)):
            return Conclusion(0, f"{passed}{beside}")
        where = " by a kernel on the emulator" if reached else ""
        if any(row.gap is Gap.UNGUARDED for row in self.rows):
            where = " in guarded memory"
        what = f"no case was {self.goal}{where}{beside}" if self.rows else "no case is selected"
        if request.allow_empty:
            return Conclusion(0, f"{what}, which {dashes}allow-empty permits")
        if test := witness():
            return Conclusion(0, f"{what} in this shard, but {test} of another passes here")
        return Conclusion(2, f"{what}; pass {dashes}allow-empty if that is expected")


def _unchecked(account: Account) -> str:
    claims, sidecars = len(account.having(Fate.NOT_ENFORCED)), len(account.unread)
    parts = [f"{counted(claims, 'claim')} not enforced"] if claims else []
    return " and ".join(parts + ([f"{counted(sidecars, 'sidecar')} not read"] if sidecars else []))
