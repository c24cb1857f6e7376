"""Whether one lane's rows prove a claim on one case. In doubt, the case stays unclaimed."""

from functools import lru_cache
from typing import NamedTuple

from hipclaim.case import DIGEST_VERSION, Case
from hipclaim.report import Row, Run
from hipclaim.verdict import Outcome, is_deep_enough
from hipclaim_scripts._wording import counted

PASSES = frozenset({Outcome.VERIFIED, Outcome.BUILT, Outcome.ACCEPTED})
# Any other outcome is a veto, so that one which is added later errs on the safe side.
_HARMLESS = PASSES | {Outcome.SKIPPED, Outcome.NOT_RUN}


class Source(NamedTuple):
    name: str  # Its path, as messages give it.
    run_id: str
    can_prove: bool
    is_log: bool

    def speaks_of(self, row: Row, digest: str) -> bool:
        """Whether its row is of the case as it is now. A log has no digest, and is trusted."""
        return self.is_log or row.digest == digest


class Refusal(NamedTuple):
    reason: str  # Shared by many cases.
    detail: str = ""


def objection_to(run: Run) -> str | None:
    """Why this lane can prove no claim, if so."""
    if run.weakened:
        return f"the lane was weakened ({'; '.join(run.weakened)}), though its failures still veto"
    if run.kind == "offline":
        return "an offline lane runs nothing, though its failures and declines still veto"
    return None


def refusal_of(
    case: Case, digest: str, rows: list[tuple[Row, Source]], min_runs: int
) -> Refusal | None:
    """Why these rows, all of one lane, do not prove a claim on the case; None if they do."""
    if case.metadata.expected_rejection:
        return Refusal("an expected_rejection is never claimed")
    if veto := veto_in(digest, rows):
        return veto
    level = case.metadata.enforcement_level  # The suite's, whatever a row says.
    runs = {
        source.run_id
        for row, source in rows
        if source.can_prove and source.speaks_of(row, digest) and is_deep_enough(row.outcome, level)
    }
    if len(runs) >= min_runs:
        return None
    if runs:
        return Refusal(f"passed in {counted(len(runs), 'run')}, and --min-runs is {min_runs}")
    row, source = next(((r, s) for r, s in rows if s.speaks_of(r, digest)), rows[0])
    if row.outcome in (Outcome.SKIPPED, Outcome.NOT_RUN):
        return Refusal(row.outcome.replace("_", " "), row.reason)
    if not source.speaks_of(row, digest):
        changed = "changed since the lane ran: its digest differs"
        return Refusal(changed if row.digest else "the report gives no digest")
    if not source.can_prove:
        return Refusal("only an offline lane took it")
    return Refusal(f"only {row.outcome}, and its enforcement_level is {level}")


def veto_in(digest: str, rows: list[tuple[Row, Source]]) -> Refusal | None:
    for row, source in rows:
        if row.outcome in _HARMLESS and row.known_failure is None:
            continue
        # A failure is set aside only if it is known to be that of another form of the case.
        if row.digest != digest and (row.digest or "").startswith(f"{DIGEST_VERSION}:"):
            continue
        return _vetoed(row.outcome, row.known_failure, row.reason, source.name)
    return None


@lru_cache(maxsize=2**10)  # Thousands of cases are declined for one reason.
def _vetoed(outcome: Outcome, known_failure: str | None, reason: str, source: str) -> Refusal:
    what = outcome if known_failure is None else "known failure"
    why = (known_failure or reason).partition("\n")[0]
    detail = f"{what} in {source}" + (f": {why}" if why else "")
    return Refusal("declined" if what is Outcome.DECLINED else "vetoed by a failure", detail)


def override_remark(digest: str, rows: list[tuple[Row, Source]]) -> str:
    judged = [r for r, _ in rows if (r.overrides or r.passed_by_override) and r.digest == digest]
    if not judged:
        return ""
    names = ", ".join(sorted({name for row in judged for name in row.overrides}))
    if any(row.passed_by_override for row in judged):
        return f"rests on an override: {names}".removesuffix(": ")
    return f"judged by an override that it does not need: {names}"
