"""Finding the cases of a suite that are exactly a workload's problems."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from hipclaim.authoring.problem import TYPE_RECIPES, Draft
from hipclaim.claims.sidecar import Support
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import problem_key, uids_by_role, wiring
from hipclaim.suite.case import Case
from hipclaim.suite.memory_rules import with_uids
from hipclaim.suite.metadata import InputRecipe
from hipclaim.util.schema import convert
from hipclaim_scripts.claims.survey import LoadedBundle
from hipclaim_scripts.workloads.workload import Problem


@dataclass(frozen=True)
class Existing:
    case: Case
    claims: Mapping[str, Support]  # By engine.


def existing_in(loaded: LoadedBundle) -> Iterator[Existing]:
    by_engine = loaded.sidecar.claims if loaded.sidecar else {}
    for case_id, case in loaded.cases.items():
        if not case.metadata.expected_rejection:
            claims = {e: cases[case_id] for e, cases in by_engine.items() if cases.get(case_id)}
            yield Existing(case, claims)


class Matches:
    """Note every case that may be one of the problems, and then ask."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self._wirings = {wiring(problem.graph) for problem in problems}
        self._by_key: dict[str, list[Existing]] = defaultdict(list)

    def note(self, existing: Existing) -> str | None:
        """Gives the case's wiring, if some problem has it too."""
        if (wired := wiring(existing.case.graph)) not in self._wirings:
            return None
        self._by_key[problem_key(existing.case.graph)].append(existing)
        return wired

    def of(self, problem: Problem) -> list[Existing]:
        alike = self._by_key[problem.key]
        return [one for one in alike if _has_inputs(one.case, problem.draft, problem.graph)]


def _has_inputs(case: Case, draft: Draft, graph: Graph) -> bool:
    """Whether a case of the same problem also has the values and archs that the draft asks for."""
    has_data = draft.data or draft.before
    if draft.metadata.get("seed") not in (None, case.metadata.seed) and not has_data:
        return False
    if set(draft.metadata.get("archs") or ()) != set(case.metadata.archs):
        return False
    uids = dict(zip(uids_by_role(graph), uids_by_role(case.graph), strict=True))
    if with_uids(draft.metadata, uids) != case.metadata.rules_json():
        return False
    recipes = draft.metadata.get("inputs") or {}
    for uid, its_uid in uids.items():
        recipe = recipes.get(str(uid))
        is_special = recipe and recipe != TYPE_RECIPES.get(graph.tensors[uid].dtype)
        if is_special and convert(recipe, InputRecipe) != case.metadata.inputs.get(its_uid):
            return False
        for data, files in ((draft.data, case.golden.files), (draft.before, case.golden.before)):
            file = files.get(its_uid)
            if uid in data and not (file and file.read_bytes() == data[uid]):
                return False
    return True
