"""Deciding where each case goes: nowhere if the suite has it, else into a sweep that fits."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from pathlib import Path

from hipclaim.authoring.fitting import fitted
from hipclaim.authoring.problem import TYPE_RECIPES, Draft
from hipclaim.authoring.sweep import Json, golden_folder, topology
from hipclaim.claims.sidecar import Support
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import problem_key, uids_by_role, wiring
from hipclaim.suite.bundle import SWEEP_FILE, TEMPLATE_FILE, Bundle, name_piece
from hipclaim.suite.case import Case
from hipclaim.suite.golden import file_name
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.memory_rules import with_uids
from hipclaim.suite.metadata import InputRecipe
from hipclaim.suite.suite import Suite
from hipclaim.util.files import is_present, read_json
from hipclaim.util.limits import MAX_SWEEP_CASES
from hipclaim.util.schema import convert
from hipclaim_scripts.claims.survey import LoadedBundle, survey_some
from hipclaim_scripts.commands.add.shortlist import shortlist
from hipclaim_scripts.workloads.wanted import Wanted

_Options = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Existing:
    case: Case
    claims: Mapping[str, Support]  # By engine.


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
    wanted: Wanted
    subject: str  # Its ops and its id.
    existing: list[Existing]
    test: str | None = None  # The name that it gets, if no case covers it.


@dataclass(frozen=True)
class _Candidate:
    """A sweep's cases of one wiring."""

    destination: Destination
    sample: Graph
    options: Counter[_Options]  # How many of them make each set of choices.


class Placer:
    def __init__(self, suite: Suite, tier: str, wanted: Iterable[Wanted]) -> None:
        self._suite, self._tier = suite, tier
        self._existing: dict[str, list[Existing]] = defaultdict(list)
        self._candidates: dict[str, list[_Candidate]] = defaultdict(list)
        self._new: dict[str, Destination] = {}
        bundles = suite.bundles()
        self._prefixes = {bundle.test_prefix.lower() for bundle in bundles}
        self.faulty: list[Bundle] = []
        self.destinations: list[Destination] = []

        problems: dict[tuple[str, str], tuple[Wanted, Graph]] = {}
        for one in wanted:
            graph = parse_graph(one.draft.graph)
            roles = {uid: role for role, uid in enumerate(uids_by_role(graph))}
            rules = repr(with_uids(one.draft.metadata, roles))
            problems.setdefault((problem_key(graph), rules), (one, graph))
        graphs = [graph for _, graph in problems.values()]
        wirings = set(map(wiring, graphs))
        for loaded in survey_some(suite, bundles, shortlist(bundles, tier, graphs)):
            self._note(loaded, wirings)
        self.placed = [self._place(key, *problem) for (key, _), problem in problems.items()]

    def _note(self, loaded: LoadedBundle, wirings: set[str]) -> None:
        bundle = loaded.bundle
        by_engine = loaded.sidecar.claims if loaded.sidecar else {}
        alike = defaultdict(list)
        for case_id, case in loaded.cases.items():
            if not case.metadata.expected_rejection and (wired := wiring(case.graph)) in wirings:
                claims = {e: cases[case_id] for e, cases in by_engine.items() if cases.get(case_id)}
                self._existing[problem_key(case.graph)].append(Existing(case, claims))
                alike[wired].append(case.graph)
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

    def _place(self, key: str, wanted: Wanted, graph: Graph) -> Placed:
        draft = wanted.draft
        subject = f"{_op_names(graph)} {draft.id}"
        if same := [one for one in self._existing[key] if _has_inputs(one.case, draft, graph)]:
            return Placed(wanted, subject, same)
        destination, draft = self._fit(draft, graph) or (self._new_sweep(draft, graph), draft)
        draft = replace(draft, id=_free_id(destination, _full_id(wanted.draft, graph), key))
        destination.names.add(draft.id.lower())
        destination.drafts.append(draft)
        return Placed(wanted, subject, [], f"{destination.bundle.test_prefix}.{draft.id}")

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

    def _new_sweep(self, draft: Draft, graph: Graph) -> Destination:
        if (shape := topology(draft.graph)) not in self._new or self._new[shape].is_full:
            names = ("Default" if number == 1 else f"Variant{number}" for number in count(1))
            folder = f"{self._tier}/{_op_names(graph)}"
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


def _op_names(graph: Graph) -> str:
    names = (n.op.name if n.op else n.type.removesuffix("Attributes") for n in graph.nodes)
    return name_piece("".join(name for name, _ in groupby(names)))[:100] or "Graph"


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
