"""Which tier each problem goes to, and the small relatives of those too large for the host."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from hipclaim.suite.suite import TIERS, Suite
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.placing import Placed, Placer
from hipclaim_scripts.workloads.relatives import GPU_TIER, is_too_large, small_relative
from hipclaim_scripts.workloads.workload import Problem, Workload

_QUICK = TIERS[0]
_OCCURRENCES = "occurrences"


@dataclass
class Additions:
    placers: list[Placer] = field(default_factory=list)
    large: list[Placed] = field(default_factory=list)
    relatives: list[Problem] = field(default_factory=list)
    without_relative: dict[Problem, str] = field(default_factory=dict)  # With the reason.

    @classmethod
    def of(cls, suite: Suite, workload: Workload, tier: str, *, by_size: bool) -> "Additions":
        by_tier, large = defaultdict(list), set()
        for problem in map(_noted, workload.problems):
            if by_size and is_too_large(problem.graph):
                large.add(problem)
                by_tier[max(tier, GPU_TIER, key=TIERS.index)].append(problem)
            else:
                by_tier[tier].append(problem)
        quick = by_tier.pop(_QUICK, [])
        additions = cls([Placer(suite, name, problems) for name, problems in by_tier.items()])
        additions.large = [one for one in additions.placed if one.problem in large]
        additions._find_relatives({problem.identity for problem in workload.problems})
        if quick := quick + additions.relatives:
            additions.placers.insert(0, Placer(suite, _QUICK, quick))
        return additions

    @property
    def placed(self) -> list[Placed]:
        return [one for placer in self.placers for one in placer.placed]

    def _find_relatives(self, taken: set[tuple[str, str]]) -> None:
        for one in self.large:
            if any(existing.case.test.startswith(f"{_QUICK}_") for existing in one.existing):
                continue
            try:
                relative = Problem.of(small_relative(one.problem.draft), one.problem.origin)
            except HipclaimError as error:
                self.without_relative[one.problem] = str(error)
                continue
            if relative.identity not in taken:
                taken.add(relative.identity)
                metadata = {k: v for k, v in relative.draft.metadata.items() if k != _OCCURRENCES}
                relative.draft = replace(relative.draft, metadata=metadata)
                self.relatives.append(relative)


def _noted(problem: Problem) -> Problem:
    """With what its log or trace tells of it in its metadata."""
    if not problem.origin:
        return problem
    notes = {_OCCURRENCES: problem.calls, "assumed": list(problem.assumed)}
    metadata = problem.draft.metadata | {key: note for key, note in notes.items() if note}
    return replace(problem, draft=replace(problem.draft, metadata=metadata))
