"""What `add` says of each problem."""

from collections.abc import Iterator, Sequence

from hipclaim.util.printing import counted
from hipclaim_scripts.commands.add.placing import Existing, Placed
from hipclaim_scripts.commands.add.wanted import Refusal


def list_additions(placed: Sequence[Placed]) -> Iterator[str]:
    for one in placed:
        if one.test:
            yield f"+ {one.test}"
        else:
            yield f"= {one.subject} is there already, as {_name(one.existing[0])}"
    added = sum(bool(one.test) for one in placed)
    yield f"Added {counted(added, 'case')}; {len(placed) - added:,} there already."


def list_support(placed: Sequence[Placed]) -> Iterator[str]:
    for one in placed:
        yield f"{one.subject}  ({one.wanted.origin})" if one.wanted.origin else one.subject
        if one.test:
            yield f"    no case covers it; add would write {one.test}"
        for existing in one.existing:
            if not existing.claims:
                yield f"    covered, with no claim: {_name(existing)}"
            for engine, support in sorted(existing.claims.items()):
                targets = ", ".join(f"{arch} ({platform})" for arch, platform in sorted(support))
                yield f"    claimed by {engine} on {targets}: {_name(existing)}"
    claimed = sum(any(existing.claims for existing in one.existing) for one in placed)
    uncovered = sum(bool(one.test) for one in placed)
    yield (
        f"{counted(len(placed), 'problem')}: {claimed:,} claimed, "
        f"{len(placed) - claimed - uncovered:,} covered with no claim, {uncovered:,} not covered. "
        "Nothing was written."
    )


def list_refusals(refusals: Sequence[Refusal]) -> Iterator[str]:
    if refusals:
        yield f"Could not convert {len(refusals):,}:"
    for refusal in refusals:
        yield f"  {refusal.origin}"
        yield f"      {refusal.reason}"


def _name(existing: Existing) -> str:
    case = existing.case
    level = case.metadata.enforcement_level
    return case.test if level == "full" else f"{case.test} (enforcement_level: {level})"
