"""What `add` says of each problem."""

from collections.abc import Iterator, Sequence

from hipclaim.util.printing import counted
from hipclaim_scripts.commands.add.tiers import Additions
from hipclaim_scripts.workloads.matching import Existing
from hipclaim_scripts.workloads.placing import Placed
from hipclaim_scripts.workloads.relatives import RELATIVE_OF
from hipclaim_scripts.workloads.tally import times


def list_additions(placed: Sequence[Placed]) -> Iterator[str]:
    for one in placed:
        if one.test:
            yield f"+ {one.test}{_calls(one)}"
        else:
            there = f"is there already, as {_name(one.existing[0])}"
            yield f"= {one.problem.subject} {there}{_calls(one)}"


def list_support(placed: Sequence[Placed]) -> Iterator[str]:
    for one in placed:
        problem = one.problem
        kin = "a small relative for " if RELATIVE_OF in problem.draft.metadata else ""
        origin = f"  ({kin}{problem.origin})" if problem.origin else ""
        yield f"{problem.subject}{origin}{_calls(one)}"
        if one.test:
            yield f"    has no case; add would write {one.test}"
        for existing in one.existing:
            if not existing.claims:
                yield f"    has a case, but no claim: {_name(existing)}"
            for engine, support in sorted(existing.claims.items()):
                targets = ", ".join(f"{arch} ({platform})" for arch, platform in sorted(support))
                yield f"    claimed by {engine} on {targets}: {_name(existing)}"


def sum_of_support(placed: Sequence[Placed]) -> str:
    claimed = sum(any(existing.claims for existing in one.existing) for one in placed)
    missing = sum(bool(one.test) for one in placed)
    return (
        f"{counted(len(placed), 'problem')}: {claimed:,} claimed, "
        f"{len(placed) - claimed - missing:,} with a case but no claim, {missing:,} with no case. "
        "Nothing was written."
    )


def sum_of_additions(placed: Sequence[Placed], dry_run: bool) -> str:
    added = sum(bool(one.test) for one in placed)
    cases = f"{counted(added, 'case')}; {len(placed) - added:,} there already."
    return f"Would add {cases} Nothing was written." if dry_run else f"Added {cases}"


def list_large(additions: Additions) -> Iterator[str]:
    if additions.large:
        yield (
            "Too large for the host, and kept whole for lanes on GPUs: "
            f"{counted(len(additions.large), 'problem')}, with "
            f"{counted(len(additions.relatives), 'small relative')} in quick."
        )
    for problem, reason in additions.without_relative.items():
        yield f"  {problem.subject} has no relative: {reason}"


def _calls(one: Placed) -> str:
    """Only a log or a trace has calls. Two settings of `--op` may just give one problem."""
    return times(one.problem.calls) if one.problem.origin else ""


def _name(existing: Existing) -> str:
    case = existing.case
    level = case.metadata.enforcement_level
    return case.test if level == "full" else f"{case.test} (enforcement_level: {level})"
