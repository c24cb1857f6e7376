"""The few cases of a large suite that `add` has to load."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Dims
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.outline import Outline
from hipclaim_scripts.claims.survey import Shortlist

# Of each sequence of ops, to choose a sweep for a new case. A larger sweep gets no more.
CASES_COMPARED = 1_500
_CASES_PER_SWEEP = 5  # What opening one costs.


class _Home(NamedTuple):
    """A sweep that might take a new case."""

    size: int
    name: str
    template: bytes


class _Shapes:
    """The dims of the wanted graphs that have one sequence of ops."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self._by_first: dict[Dims, set[frozenset[Dims]]] = defaultdict(set)
        for graph in graphs:
            dims = frozenset(tensor.dims for tensor in graph.tensors.values())
            self._by_first[max(dims, default=())].add(dims)

    def any_within(self, dims: frozenset[Dims]) -> bool:
        if self._by_first.keys().isdisjoint(dims):
            return () in self._by_first  # A graph may have no tensor.
        return any(own <= dims for one in (*dims, ()) for own in self._by_first.get(one, ()))


def shortlist(bundles: Iterable[Bundle], tier: str, graphs: Sequence[Graph]) -> Shortlist:
    """Every case that may have one of these problems, and whole sweeps that might take them."""
    by_ops = defaultdict(list)
    for graph in graphs:
        by_ops[tuple(node.type for node in graph.nodes)].append(graph)
    shapes = {ops: _Shapes(alike) for ops, alike in by_ops.items()}
    chosen: Shortlist = {}
    homes = defaultdict(list)
    for bundle in bundles:
        outline = Outline.of(bundle)
        if outline and outline.node_types not in shapes:
            continue
        if outline is None or (cases := outline.cases()) is None:
            chosen[bundle.name] = None
            continue
        wanted, listed = shapes[outline.node_types], list(cases)
        if ids := {case_id for case_id, dims in listed if wanted.any_within(dims)}:
            chosen[bundle.name] = ids
        if bundle.is_sweep and bundle.tier == tier:
            homes[outline.node_types].append(_Home(len(listed), bundle.name, outline.template))
    return chosen | {name: None for alike in homes.values() for name in _compared(alike)}


def _compared(homes: list[_Home]) -> Iterator[str]:
    """All, if they are few. Else one of each template first, and small ones before large."""
    seen: Counter[bytes] = Counter()
    ranked = []
    for home in sorted(homes):
        ranked.append((seen[home.template], home))
        seen[home.template] += 1
    left = CASES_COMPARED
    for _, home in sorted(ranked):
        if home.size <= left:
            left -= home.size + _CASES_PER_SWEEP
            yield home.name
