import pytest

from hipclaim.claims.verdict import Outcome, judge

IN_USE = ("CLAIM_FAILED_IN_USE", True, None, True)
PASSED = ("CLAIM_CONFIRMED", False, "UNCLAIMED_SUPPORT", False)
TOO_SHALLOW = ("CLAIM_ACCEPTED", True, None, True)
# The verdict, and whether the lane fails: if claimed, then if not.
TABLE = {
    "verified": PASSED,
    "accepted": TOO_SHALLOW,
    "built": TOO_SHALLOW,
    "declined": ("CLAIM_BROKEN", True, None, False),
    "query_error": ("QUERY_ERRORED", True, None, True),
    "wrong": IN_USE,
    "error": IN_USE,
    "crashed": IN_USE,
    "timed_out": IN_USE,
    "unverifiable": ("CLAIM_ACCEPTED", True, None, True),
    "rejected": (None, False, None, False),
    "not_rejected": (None, True, None, True),
    "invalid": (None, True, None, True),
    "not_run": (None, True, None, True),
    "skipped": (None, False, None, False),
}


def both(outcome, level="full", **flags):
    claimed, unclaimed = (judge(Outcome(outcome), c, level, **flags) for c in (True, False))
    return claimed.verdict, claimed.fails_lane, unclaimed.verdict, unclaimed.fails_lane


@pytest.mark.parametrize("outcome", Outcome)
def test_every_pair_of_outcome_and_claim(outcome):
    assert both(outcome) == TABLE[outcome]


@pytest.mark.parametrize("outcome", Outcome)
def test_a_lower_level_changes_only_what_reaches_it(outcome):
    assert both(outcome, "buildable") == (TABLE | {"built": PASSED})[outcome]
    assert (
        both(outcome, "applicability") == (TABLE | {"built": PASSED, "accepted": PASSED})[outcome]
    )


@pytest.mark.parametrize("level", ["applicability", "buildable", "full"])
@pytest.mark.parametrize("outcome", ["accepted", "built"])
def test_an_offline_lane_confirms_nothing(outcome, level):
    assert both(outcome, level, offline=True) == ("CLAIM_ACCEPTED", False, None, False)


@pytest.mark.parametrize("outcome", Outcome)
def test_a_known_failure_excuses_only_an_unclaimed_failure_in_use(outcome):
    changes = {
        IN_USE: ("CLAIM_FAILED_IN_USE", True, None, False),
        PASSED: ("CLAIM_CONFIRMED", True, "UNCLAIMED_SUPPORT", True),
    }
    assert both(outcome, known_failure=True) == changes.get(TABLE[outcome], TABLE[outcome])
