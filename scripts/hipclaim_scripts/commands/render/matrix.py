"""Counting what a suite tests and claims. It knows nothing of how that is shown."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from hipclaim.claims.sidecar import Sidecar, Support
from hipclaim.engine.emulation import CLAIMABLE
from hipclaim.graph.node import Node, Op
from hipclaim.ops.registry import known_ops
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.case import Case

Option = tuple[str, str]  # An axis of an op's catalogue, and a value on it.
TargetName = tuple[str, str]  # Architecture and platform.


def in_order(targets: Collection[TargetName]) -> list[TargetName]:
    rank = {arch: position for position, arch in enumerate(CLAIMABLE)}
    return sorted(targets, key=lambda target: (rank.get(target[0], len(rank)), target))


class Profile(NamedTuple):
    """All that the matrix keeps of a case. A fused graph counts for each node type in it."""

    types: frozenset[str]
    options: frozenset[tuple[str, Option]]  # Each with its node type.

    @classmethod
    def of(cls, case: Case) -> "Profile":
        return _profile(*[(_counted_as(node), _exercised(node)) for node in case.graph.nodes])


def _counted_as(node: Node) -> str:
    """Not by its own type: that may be CustomOp, or a stock op's though a user's is meant."""
    return node.op.type if node.op else node.op_name


def _exercised(node: Node) -> tuple[Option, ...]:
    """Its options, less a type that it only passes between nodes, as fp32 in an fp16 fusion."""
    options = tuple(node.op.options(node)) if node.op else ()
    tensors = node.ports.values()
    if passed := {("dtype", tensor.type.label) for tensor in tensors if tensor.virtual}:
        passed -= {("dtype", tensor.type.label) for tensor in tensors if tensor.in_memory}
        return tuple(option for option in options if option not in passed)
    return options


# These two give one object for equal values, so that counting them compares no sets.
@lru_cache(maxsize=2**14)
def _profile(*nodes: tuple[str, tuple[Option, ...]]) -> Profile:
    options = [(node_type, option) for node_type, options in nodes for option in options]
    return Profile(frozenset(node_type for node_type, _ in nodes), frozenset(options))


@lru_cache(maxsize=2**14)
def _union(one: Support, other: Support) -> Support:
    return one | other


@dataclass
class Tally:
    """What a set of cases exercises."""

    total: int = 0
    cases: Counter[str] = field(default_factory=Counter)  # By node type.
    options: set[tuple[str, Option]] = field(default_factory=set)

    def add(self, profile: Profile, count: int) -> None:
        self.total += count
        self.options |= profile.options
        for node_type in profile.types:
            self.cases[node_type] += count

    def merge(self, other: "Tally") -> None:
        self.total += other.total
        self.options |= other.options
        self.cases.update(other.cases)


class ClaimedCases:
    """The cases that one engine claims, or that any does. Add them all before reading."""

    def __init__(self) -> None:
        # Thousands of cases share a few sets of targets.
        self.by_support: dict[Support, Tally] = defaultdict(Tally)
        # By unknown node type and bundle: the targets on which all such cases are claimed.
        self.whole: dict[tuple[str, str], Support] = {}

    @cached_property
    def by_target(self) -> dict[TargetName, Tally]:
        by_target: dict[TargetName, Tally] = defaultdict(Tally)
        for support, tally in self.by_support.items():
            for target in support:
                by_target[target].merge(tally)
        return dict(by_target)

    @cached_property
    def anywhere(self) -> Tally:
        anywhere = Tally()
        for tally in self.by_support.values():
            anywhere.merge(tally)
        return anywhere


class Matrix:
    def __init__(self) -> None:
        self.tested = Tally()
        self.engines: dict[str, ClaimedCases] = defaultdict(ClaimedCases)
        self.pooled = ClaimedCases()
        self.bundles: dict[str, set[str]] = defaultdict(set)  # Names, by unknown node type.
        self.incomplete: list[str] = []  # The bundles that could not be read whole.

    def add(self, bundle: Bundle, cases: Mapping[str, Case], sidecar: Sidecar) -> None:
        # A graph that is invalid on purpose tests no option, and may not even have any.
        profiles = {
            case_id: Profile.of(case)
            for case_id, case in cases.items()
            if not case.metadata.expected_rejection
        }
        for profile, count in Counter(profiles.values()).items():
            self.tested.add(profile, count)
        unknown, known = defaultdict(list), frozenset(known_ops())
        for case_id, profile in profiles.items():
            for node_type in profile.types - known:
                unknown[node_type].append(case_id)
                self.bundles[node_type].add(bundle.name)
        pooled: dict[str, Support] = defaultdict(frozenset)
        for engine, supports in sidecar.claims.items():
            claimed = {case_id: support for case_id, support in supports.items() if support}
            if claimed:
                _count(self.engines[engine], claimed, profiles)
                _note_whole(self.engines[engine], claimed, bundle, unknown)
            for case_id, support in claimed.items():
                pooled[case_id] = _union(pooled[case_id], support)
        _count(self.pooled, pooled, profiles)
        _note_whole(self.pooled, pooled, bundle, unknown)


def _count(
    claims: ClaimedCases, claimed: Mapping[str, Support], profiles: Mapping[str, Profile]
) -> None:
    alike = Counter((support, profiles[case_id]) for case_id, support in claimed.items())
    for (support, profile), count in alike.items():
        claims.by_support[support].add(profile, count)


def _note_whole(
    claims: ClaimedCases,
    claimed: Mapping[str, Support],
    bundle: Bundle,
    ids: Mapping[str, list[str]],
) -> None:
    for node_type, listed in ids.items():
        first, *others = {claimed.get(case_id, frozenset()) for case_id in listed}
        claims.whole[node_type, bundle.name] = first.intersection(*others)


def sorted_ops() -> list[Op]:
    return sorted(known_ops().values(), key=lambda op: (op.group, op.name))


def op_groups() -> list[tuple[str, list[Op]]]:
    return [(group, list(ops)) for group, ops in groupby(sorted_ops(), lambda op: op.group)]


def options_of(op: Op) -> list[Option]:
    return [(axis, value) for axis, values in op.catalogue.items() for value in values]


def count_offered(ops: Iterable[Op]) -> int:
    return sum(len(options_of(op)) for op in ops)


def options_used(tally: Tally, op: Op) -> set[Option]:
    node_type = op.type
    return {option for option in options_of(op) if (node_type, option) in tally.options}


def count_used(tally: Tally, ops: Iterable[Op]) -> int:
    return sum(len(options_used(tally, op)) for op in ops)


def types_without_op(tally: Tally) -> list[str]:
    return sorted(tally.cases.keys() - known_ops().keys())
