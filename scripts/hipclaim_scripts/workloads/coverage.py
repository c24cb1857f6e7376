"""What a suite's claims say of a workload, for each engine and target."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.ledger import Ledger
from hipclaim.claims.obstacles import may_apply, obstacles_to
from hipclaim.claims.sidecar import Support
from hipclaim.graph.graph import Graph
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.outline import Outline
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.overrides import laxness, variants
from hipclaim_scripts.claims.rules import SuiteRules
from hipclaim_scripts.claims.survey import Shortlist, survey_some
from hipclaim_scripts.workloads.matching import Matches, existing_in
from hipclaim_scripts.workloads.workload import Problem, Workload

# The types of a graph's nodes, and one thing that it asks of them, or nothing. So what an engine
# claims of single ops says nothing of their fusion.
_Option = tuple[tuple[str, ...], str]


class Standing(StrEnum):
    EXACT = "exact"
    OPTION = "option"  # Each of its options is claimed, but on other problems.
    NONE = "none"


class Answer(NamedTuple):
    standing: Standing
    note: str = ""
    case: str | None = None  # The one that is this very problem.


@dataclass(frozen=True, eq=False)
class LaneCoverage:
    lane: Claimant
    workload: Workload
    answers: dict[Problem, Answer]

    def having(self, standing: Standing) -> list[Problem]:
        return [problem for problem, answer in self.answers.items() if answer.standing is standing]

    @property
    def is_whole(self) -> bool:
        return len(self.having(Standing.EXACT)) == self.workload.size


def kind_of_target(arch: str) -> str:
    if arch.startswith("host-"):
        return "emulated"
    return "cpu" if arch == "cpu" else "gpu"


class Coverage:
    def __init__(self, suite: Suite, workload: Workload) -> None:
        self._workload = workload
        self._rules = SuiteRules.read(suite.root)
        if self._rules.errors:  # The file may have said that a claim does not hold.
            raise self._rules.errors[0]
        ledger = Ledger(suite)
        self.lanes = sorted(ledger.claimants)
        self.faulty = {b.name for b, read in ledger.sidecars.items() if isinstance(read, FileError)}
        self._matches = Matches(workload.problems)
        self._options = {problem: _options(problem.graph) for problem in workload.problems}
        self._claimed: dict[tuple[str, Support], set[_Option]] = defaultdict(set)
        self._laxness = cache(lambda test, config: laxness(self._cases[test], config))
        self._cases: dict[str, Case] = {}
        self._survey(suite)

    def _survey(self, suite: Suite) -> None:
        wanted = {_node_types(problem.graph) for problem in self._workload.problems}
        bundles = suite.bundles()
        alike: Shortlist = {
            bundle.name: None
            for bundle in bundles
            if not (outline := Outline.of(bundle)) or outline.node_types in wanted
        }
        for loaded in survey_some(suite, bundles, alike):
            if loaded.errors:
                self.faulty.add(loaded.bundle.name)
            for existing in existing_in(loaded):
                self._matches.note(existing)
                if existing.claims and existing.case.metadata.enforcement_level == "full":
                    options = _options(existing.case.graph)
                    for claim in existing.claims.items():
                        self._claimed[claim] |= options

    def on(self, lane: Claimant) -> LaneCoverage:
        claimed = {
            option
            for (engine, support), options in self._claimed.items()
            if engine == lane.engine and lane[1:] in support
            for option in options
        }
        config = self._rules.config(lane.engine).keeping(lambda e: may_apply(e, *lane[1:]))
        answers = {p: self._answer(p, lane, config, claimed) for p in self._workload.problems}
        return LaneCoverage(lane, self._workload, answers)

    def _answer(
        self, problem: Problem, lane: Claimant, config: EngineConfig, claimed: set[_Option]
    ) -> Answer:
        matches = self._matches.of(problem)
        for case in (one.case for one in matches):
            if known := config.for_test(case.test).known_failures:
                return Answer(Standing.NONE, f"a known failure: {known[0].reason}", case.test)
        answers = [
            self._worth_of_claim(one.case, lane)
            for one in matches
            if lane[1:] in one.claims.get(lane.engine, ())
        ]
        if answers:
            return min(answers, key=lambda one: (one.standing is not Standing.EXACT, one.note))
        test = matches[0].case.test if matches else None
        lacking = sorted(self._options[problem] - claimed)
        if not lacking:
            return Answer(Standing.OPTION, case=test)
        kind = "op" if len(problem.graph.nodes) == 1 else "fusion"
        if (_node_types(problem.graph), "") in lacking:
            return Answer(Standing.NONE, f"nothing of this {kind} is claimed", test)
        options = ", ".join(option for _, option in lacking)
        return Answer(Standing.NONE, f"no claim of this {kind} has {options}", test)

    def _worth_of_claim(self, case: Case, lane: Claimant) -> Answer:
        """A claim is exact only if a lane holds the engine to right results for it."""
        if reason := next(self._weaknesses(case, lane), None):
            return Answer(Standing.NONE, f"its claim does not count: {reason}", case.test)
        judging = variants(self._rules.config(lane.engine), case.test, *lane[1:])
        labels = ", ".join(dict.fromkeys(entry.label for config in judging for entry in config))
        return Answer(Standing.EXACT, labels and f"judged with {labels}", case.test)

    def _weaknesses(self, case: Case, lane: Claimant) -> Iterator[str]:
        rules = self._rules
        if (level := case.metadata.enforcement_level) != "full":
            yield f"its enforcement_level is {level}, so no result is checked"
        tiers = [rules.categories, *rules.other_categories.values()]
        obstacles = obstacles_to(case, {lane.engine: [lane[1:]]}, rules.configs, tiers)
        yield from (obstacle.reason for _, obstacle in obstacles if obstacle.certain)
        self._cases[case.test] = case
        for config in variants(rules.config(lane.engine), case.test, *lane[1:]):
            if lax := self._laxness(case.test, config):
                yield lax.reason


def _node_types(graph: Graph) -> tuple[str, ...]:
    return tuple(node.type for node in graph.nodes)


def _options(graph: Graph) -> set[_Option]:
    """Those of the support matrix; and the types, since a catalogue does not list them all."""
    named = [option for node in graph.nodes if node.op for option in node.op.options(node)]
    stored = {tensor.type.label for tensor in graph.stored if tensor.value is None}
    named.append(("types", "+".join(sorted(stored))))
    types = _node_types(graph)
    return {(types, ""), *((types, f"{axis}={value}") for axis, value in named)}
