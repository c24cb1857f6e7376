"""A workload: its distinct problems, and the calls that gave none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from hipclaim.authoring.problem import Draft
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import problem_key, uids_by_role
from hipclaim.suite.bundle import name_piece
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.memory_rules import with_uids
from hipclaim.util.patterns import matches_any
from hipclaim_scripts.workloads.wanted import Conversion, Ignored, Unconverted, Wanted


@dataclass(eq=False)
class Problem:
    draft: Draft
    graph: Graph
    key: str  # Its graph's `problem_key`.
    origin: str = ""
    calls_by_name: Counter[str] = field(default_factory=Counter)
    assumed: tuple[str, ...] = ()

    @classmethod
    def of(cls, draft: Draft, origin: str = "") -> "Problem":
        graph = parse_graph(draft.graph)
        return cls(draft, graph, problem_key(graph), origin)

    @property
    def identity(self) -> tuple[str, str]:
        roles = {uid: role for role, uid in enumerate(uids_by_role(self.graph))}
        return self.key, repr(with_uids(self.draft.metadata, roles))

    @property
    def calls(self) -> int:
        return self.calls_by_name.total()

    @property
    def ops(self) -> str:
        names = (node.op_name for node in self.graph.nodes)
        return name_piece("".join(name for name, _ in groupby(names)))[:100] or "Graph"

    @property
    def subject(self) -> str:
        return f"{self.ops} {self.draft.id}"


@dataclass(frozen=True)
class Workload:
    problems: list[Problem]
    unconverted: list[Unconverted]
    ignored: list[Ignored]
    left_out: Counter[str]  # The calls of each op that the user does not ask about.

    @classmethod
    def of(cls, conversions: Iterable[Conversion], leave_out: Sequence[str] = ()) -> "Workload":
        """`leave_out` has patterns for the names of ops."""
        problems: dict[tuple[str, str], Problem] = {}
        unconverted, ignored, left_out = [], [], Counter[str]()
        for one in conversions:
            if isinstance(one, Ignored):
                ignored.append(one)
            elif one.name and matches_any(one.name, tuple(leave_out)):
                left_out[one.name] += one.calls
            elif isinstance(one, Wanted):
                new = Problem.of(one.draft, one.origin)
                problem = problems.setdefault(new.identity, new)
                problem.calls_by_name[one.name or problem.ops] += one.calls
                problem.assumed = tuple(dict.fromkeys([*problem.assumed, *one.assumed]))
            else:
                unconverted.append(one)
        return cls(list(problems.values()), unconverted, ignored, left_out)

    @property
    def size(self) -> int:
        """How many problems it poses, converted or not."""
        return len(self.problems) + len(self.unconverted)

    @property
    def calls(self) -> int:
        return sum(p.calls for p in self.problems) + sum(u.calls for u in self.unconverted)

    @property
    def assumed(self) -> Counter[str]:
        """Of how many problems each thing is."""
        return Counter(clause for problem in self.problems for clause in problem.assumed)
