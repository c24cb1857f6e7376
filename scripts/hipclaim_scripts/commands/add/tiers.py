"""Which tier each problem goes to, and the small relatives of those too large for the host."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from hipclaim.suite.suite import TIERS
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.relatives import GPU_TIER, is_too_large, small_relative
from hipclaim_scripts.workloads.workload import Problem, Workload


@dataclass
class Additions:
    by_tier: dict[str, list[Problem]] = field(default_factory=lambda: defaultdict(list))
    large: list[Problem] = field(default_factory=list)
    relatives: set[Problem] = field(default_factory=set)
    without_relative: dict[Problem, str] = field(default_factory=dict)  # With the reason.

    @classmethod
    def of(cls, workload: Workload, tier: str, *, by_size: bool) -> "Additions":
        additions = cls()
        taken = {problem.identity for problem in workload.problems}
        for problem in workload.problems:
            if by_size and is_too_large(problem.graph):
                additions.large.append(problem)
                additions.by_tier[max(tier, GPU_TIER, key=TIERS.index)].append(_noted(problem))
            else:
                additions.by_tier[tier].append(_noted(problem))
        for problem in additions.large:
            try:
                relative = Problem.of(small_relative(problem.draft), problem.origin)
            except HipclaimError as error:
                additions.without_relative[problem] = str(error)
                continue
            if relative.identity not in taken:
                taken.add(relative.identity)
                additions.relatives.add(relative)
                additions.by_tier[TIERS[0]].append(relative)
        return additions


def _noted(problem: Problem) -> Problem:
    """With what its log or trace tells of it in its metadata."""
    if not problem.origin:
        return problem
    notes = {"occurrences": problem.calls, "assumed": list(problem.assumed)}
    metadata = problem.draft.metadata | {key: note for key, note in notes.items() if note}
    return replace(problem, draft=replace(problem.draft, metadata=metadata))
