"""A lane's account of its claims, in words."""

import shlex
from collections.abc import Iterator

from hipclaim.claims.account import Account, ClaimStanding, Fate
from hipclaim.claims.verdict import PASSES, Gap
from hipclaim.util.errors import shown
from hipclaim.util.printing import first_line


def unchecked_lines(account: Account) -> list[str]:
    """One for each sidecar that was not read, and each claim that was not enforced."""
    unread = [f"not read: {shown(path)}: {first_line(why)}" for path, why in account.unread]
    return unread + [
        f"not enforced: {each.test} ({label_of(each)}): {first_line(each.reason)}"
        for each in account.having(Fate.NOT_ENFORCED)
    ]


def label_of(standing: ClaimStanding) -> str:
    """The case's outcome, unless it has none or passed."""
    row = standing.row
    return row.outcome if row and row.outcome not in PASSES else str(standing.gap)


def ways_out(account: Account, suite_words: list[str]) -> Iterator[str]:
    """For a lane that `--require-claims` fails."""
    unenforced = account.having(Fate.NOT_ENFORCED)
    if account.unread:
        yield "Mend each such sidecar, move it to where its bundle reads it, or delete it."
    if any(each.gap is Gap.CASE for each in unenforced):
        yield "Restore each claim's case, or retract the claim with `hipclaim retract --stale`."
    if any(each.gap is Gap.WEAKENED for each in unenforced):
        yield "A weakened lane confirms no claim: do not weaken it, or leave out --require-claims."
    advised = (Gap.SIDECAR, Gap.CASE, Gap.WEAKENED)
    if tests := [each.test for each in unenforced if each.gap not in advised]:
        engine, arch, platform = account.claimant
        words = ["--engine", engine, "--arch", arch, "--platform", platform, "--filter", tests[0]]
        yield "If a claim cannot be checked, keep the case to another tier, or retract the claim:"
        yield f"  {shlex.join(['hipclaim', 'retract', *suite_words, *words, '--write'])}"
