"""What happened to a case, and what that means for its claim."""

from dataclasses import dataclass
from enum import StrEnum

from hipclaim.suite.metadata import EnforcementLevel


class Outcome(StrEnum):
    VERIFIED = "verified"
    ACCEPTED = "accepted"
    BUILT = "built"
    DECLINED = "declined"
    QUERY_ERROR = "query_error"
    WRONG = "wrong"
    ERROR = "error"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    UNVERIFIABLE = "unverifiable"
    REJECTED = "rejected"
    NOT_REJECTED = "not_rejected"
    INVALID = "invalid"
    NOT_RUN = "not_run"
    SKIPPED = "skipped"


class Verdict(StrEnum):
    CLAIM_CONFIRMED = "CLAIM_CONFIRMED"
    CLAIM_ACCEPTED = "CLAIM_ACCEPTED"
    CLAIM_BROKEN = "CLAIM_BROKEN"
    CLAIM_FAILED_IN_USE = "CLAIM_FAILED_IN_USE"
    QUERY_ERRORED = "QUERY_ERRORED"
    UNCLAIMED_SUPPORT = "UNCLAIMED_SUPPORT"


class Gap(StrEnum):
    """Why a case was skipped, or why a claim on it is not enforced."""

    ARCHITECTURE = "architecture"
    MEMORY = "memory"
    RECIPE = "recipe"
    CONFIGURATION = "configuration"
    SOLVER = "solver"
    TIER = "tier"
    EMULATOR = "emulator"  # It cannot run the case's code.
    # These cases pass, but not by the check that a claim stands for.
    STORED_DATA = "stored_data"
    OVERRIDE = "override"
    WEAKENED = "weakened"
    KNOBS = "knobs"
    NO_KERNEL = "no_kernel"  # Nothing ran on the emulator.
    UNGUARDED = "unguarded"  # A result lay in memory with no guards.
    # No row has these.
    CASE = "case"
    SIDECAR = "sidecar"
    JUDGE = "judge"
    REJECTION = "rejection"
    RESULT = "result"
    LEVEL = "level"
    PROJECT = "project"


FAULTS = frozenset({Verdict.CLAIM_BROKEN, Verdict.CLAIM_FAILED_IN_USE, Verdict.QUERY_ERRORED})
# The engine accepted the graph, and then broke that promise.
FAILED_IN_USE = frozenset({Outcome.WRONG, Outcome.ERROR, Outcome.CRASHED, Outcome.TIMED_OUT})
_DEPTH = {Outcome.ACCEPTED: 1, Outcome.BUILT: 2, Outcome.VERIFIED: 3}
PASSES = frozenset(_DEPTH)
_REQUIRED_DEPTH = {"applicability": 1, "buildable": 2, "full": 3}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None
    fails_lane: bool


def is_deep_enough(outcome: Outcome, level: EnforcementLevel) -> bool:
    """Whether the case passed, as far as its `enforcement_level` asks."""
    return _DEPTH.get(outcome, 0) >= _REQUIRED_DEPTH[level]


def judge(
    outcome: Outcome,
    claimed: bool,
    level: EnforcementLevel = "full",
    *,
    known_failure: bool = False,
    offline: bool = False,
    gap: Gap | None = None,
) -> Judgement:
    def if_claimed(verdict: Verdict) -> Verdict | None:
        return verdict if claimed else None

    if outcome in _DEPTH:
        if offline or not is_deep_enough(outcome, level):
            return Judgement(if_claimed(Verdict.CLAIM_ACCEPTED), not offline)
        if gap:  # Nor does such a pass show that a known failure is gone.
            return Judgement(if_claimed(Verdict.CLAIM_ACCEPTED), False)
        verdict = Verdict.CLAIM_CONFIRMED if claimed else Verdict.UNCLAIMED_SUPPORT
        return Judgement(verdict, known_failure)
    if outcome in FAILED_IN_USE:
        return Judgement(if_claimed(Verdict.CLAIM_FAILED_IN_USE), claimed or not known_failure)
    if outcome is Outcome.DECLINED:
        return Judgement(if_claimed(Verdict.CLAIM_BROKEN), claimed)
    if outcome is Outcome.QUERY_ERROR:
        return Judgement(if_claimed(Verdict.QUERY_ERRORED), True)
    if outcome is Outcome.UNVERIFIABLE:
        return Judgement(if_claimed(Verdict.CLAIM_ACCEPTED), True)
    return Judgement(None, outcome not in (Outcome.REJECTED, Outcome.SKIPPED))
