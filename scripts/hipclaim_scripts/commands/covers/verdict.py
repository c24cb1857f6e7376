"""The answer of `covers`, in one sentence and as JSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hipclaim.claims.claimant import Claimant
from hipclaim.util.printing import counted
from hipclaim_scripts.workloads.coverage import kind_of_target
from hipclaim_scripts.workloads.workload import Problem, Workload

Json = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    is_covered: bool
    why: str
    details: list[str]
    lanes: list[Json]

    def sentence(self, workload: Workload) -> str:
        if not self.is_covered:
            return f"NOT COVERED: {self.why}"
        assumed, left_out = len(workload.assumed), workload.left_out.total()
        limits = [f"given the {counted(assumed, 'assumption')} above"] if assumed else []
        limits += [f"with {counted(left_out, 'call')} left out"] if left_out else []
        return ", ".join([f"COVERED: {self.why}", *limits])


def lane_json(
    lane: Claimant,
    counts: dict[str, int],
    results: dict[Problem, Json],
    *,
    covered: bool,
    judged: bool,
) -> Json:
    return lane._asdict() | {
        "kind": kind_of_target(lane.arch),
        "covered": covered,
        "judged": judged,
        "counts": counts,
        "results": [_named(problem) | results[problem] for problem in _by_frequency(results)],
    }


def _named(problem: Problem) -> Json:
    return {"op": problem.ops, "id": problem.draft.id, "key": problem.key, "calls": problem.calls}


def _by_frequency(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: -problem.calls)


def document(workload: Workload, verdict: Verdict) -> Json:
    problems = [
        _named(one) | {"origin": one.origin, "names": [*one.calls_by_name], "assumed": one.assumed}
        for one in _by_frequency(workload.problems)
    ]
    return {
        "version": 1,
        "covered": verdict.is_covered,
        "why": verdict.why,
        "calls": workload.calls,
        "problems": problems,
        "not_converted": [one._asdict() for one in workload.unconverted],
        "ignored": [one._asdict() for one in workload.ignored],
        "left_out": workload.left_out,
        "lanes": verdict.lanes,
    }
