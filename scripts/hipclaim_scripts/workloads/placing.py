"""Deciding where each case goes: nowhere if the suite has it, else into a sweep that fits."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from hipclaim.authoring.fitting import fitted
from hipclaim.authoring.problem import Draft
from hipclaim.authoring.sweep import Json, golden_folder, topology
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import uids_by_role, wiring
from hipclaim.suite.bundle import SWEEP_FILE, TEMPLATE_FILE, Bundle, name_piece
from hipclaim.suite.golden import file_name
from hipclaim.suite.suite import Suite
from hipclaim.util.files import is_present, read_json
from hipclaim.util.limits import MAX_SWEEP_CASES
from hipclaim_scripts.claims.survey import LoadedBundle, survey_some
from hipclaim_scripts.workloads.matching import Existing, Matches, existing_in
from hipclaim_scripts.workloads.shortlist import shortlist
from hipclaim_scripts.workloads.workload import Problem

_Options = frozenset[tuple[str, str]]


@dataclass
class Destination:
    bundle: Bundle
    template: Json | None = None  # None for a sweep that has yet to be made.
    names: set[str] = field(default_factory=set)  # Its ids, as test names spell them.
    drafts: list[Draft] = field(default_factory=list)  # The cases to add.

    @property
    def is_full(self) -> bool:
        return len(self.names) >= MAX_SWEEP_CASES


@dataclass(frozen=True)
class Placed:
    problem: Problem
    existing: list[Existing]
    test: str | None = None  # The name that it gets, if no case covers it.


@dataclass(frozen=True)
class _Candidate:
    """A sweep's cases of one wiring."""

    destination: Destination
    sample: Graph
    options: Counter[_Options]  # How many of them make each set of choices.


class Placer:
    def __init__(self, suite: Suite, tier: str, problems: Sequence[Problem]) -> None:
        self._suite, self._tier = suite, tier
        self._matches = Matches(problems)
        self._candidates: dict[str, list[_Candidate]] = defaultdict(list)
        self._new: dict[str, Destination] = {}
        bundles = suite.bundles()
        self._prefixes = {bundle.test_prefix.lower() for bundle in bundles}
        self.faulty: list[Bundle] = []
        self.destinations: list[Destination] = []

        graphs = [problem.graph for problem in problems]
        for loaded in survey_some(suite, bundles, shortlist(bundles, tier, graphs)):
            self._note(loaded)
        self.placed = [self._place(problem) for problem in problems]

    def _note(self, loaded: LoadedBundle) -> None:
        bundle = loaded.bundle
        alike = defaultdict(list)
        for existing in existing_in(loaded):
            if wired := self._matches.note(existing):
                alike[wired].append(existing.case.graph)
        is_whole = len(loaded.cases) == len(loaded.entries)
        # Among such faults is a claim on a lost case, which a new one of that id would inherit.
        if loaded.errors:
            self.faulty.append(bundle)
        elif alike and is_whole and bundle.is_sweep and bundle.tier == self._tier:
            names = {name_piece(case_id).lower() for case_id in loaded.cases}
            destination = Destination(
                bundle, read_json(bundle.path.with_name(TEMPLATE_FILE)), names
            )
            self.destinations.append(destination)
            for wired, graphs in alike.items():
                options = Counter(map(_options, graphs))
                self._candidates[wired].append(_Candidate(destination, graphs[0], options))

    def _place(self, problem: Problem) -> Placed:
        if same := self._matches.of(problem):
            return Placed(problem, same)
        draft, graph = problem.draft, problem.graph
        case_id = _full_id(draft, graph)
        destination, draft = self._fit(draft, graph) or (self._new_sweep(problem), draft)
        draft = replace(draft, id=_free_id(destination, case_id, problem.key))
        destination.names.add(draft.id.lower())
        destination.drafts.append(draft)
        return Placed(problem, [], f"{destination.bundle.test_prefix}.{draft.id}")

    def _fit(self, draft: Draft, graph: Graph) -> tuple[Destination, Draft] | None:
        """Of the sweeps that can hold it, the one whose cases are most like it."""
        options = _options(graph)

        def likeness(candidate: _Candidate) -> float:
            return sum(n / 10.0 ** _distance(options, own) for own, n in candidate.options.items())

        for candidate in sorted(self._candidates[wiring(graph)], key=likeness, reverse=True):
            template = candidate.destination.template
            if template is None or candidate.destination.is_full:
                continue
            if restyled := fitted(draft, template, candidate.sample):
                return candidate.destination, restyled
        return None

    def _new_sweep(self, problem: Problem) -> Destination:
        shape = topology(problem.draft.graph)
        if shape not in self._new or self._new[shape].is_full:
            names = ("Default" if number == 1 else f"Variant{number}" for number in count(1))
            folder = f"{self._tier}/{problem.ops}"
            bundles = (self._suite.bundle(f"{folder}/{name}/{SWEEP_FILE}") for name in names)
            bundle = next(filter(self._is_free, bundles))
            self._prefixes.add(bundle.test_prefix.lower())
            self._new[shape] = Destination(bundle)
            self.destinations.append(self._new[shape])
        return self._new[shape]

    def _is_free(self, bundle: Bundle) -> bool:
        is_on_disk = is_present(bundle.path.parent) or is_present(bundle.sidecar)
        return not is_on_disk and bundle.test_prefix.lower() not in self._prefixes


def golden_files(destination: Destination, draft: Draft) -> dict[Path, bytes]:
    folder = destination.bundle.path.parent / golden_folder(draft.id)
    files = {folder / file_name(uid): content for uid, content in draft.data.items()}
    return files | {folder / file_name(uid, before=True): c for uid, c in draft.before.items()}


def _options(graph: Graph) -> _Options:
    return frozenset(option for node in graph.nodes if node.op for option in node.op.options(node))


def _distance(one: _Options, other: _Options) -> int:
    """Suites tend to part their sweeps by memory, so that counts most."""
    return sum(4 if axis in ("layout", "strides") else 1 for axis, _ in one ^ other)


def _full_id(draft: Draft, graph: Graph) -> str:
    if not (draft.data or draft.before):
        return name_piece(draft.id)
    content = b"".join(
        data.get(uid, b"") for data in (draft.data, draft.before) for uid in uids_by_role(graph)
    )
    return f"{name_piece(draft.id)}_data{hashlib.sha256(content).hexdigest()[:6]}"


def _free_id(destination: Destination, case_id: str, key: str) -> str:
    """Where another problem has its id, the start of its key tells them apart."""
    folder = destination.bundle.path.parent
    ids = (f"{case_id}_{key[: 5 + tries]}" if tries else case_id for tries in count())
    return next(
        free
        for free in ids
        if free.lower() not in destination.names and not is_present(folder / golden_folder(free))
    )
