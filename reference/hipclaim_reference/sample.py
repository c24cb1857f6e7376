"""A small part of a large graph, which NumPy can afford: corners, tails and a random few."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd
from random import Random

import msgspec
import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.util.schema import FrozenMap
from hipclaim_reference.evaluate import reference_of

# For each axis of a tensor, the indices that are kept.
Picks = tuple[NDArray[np.int64], ...]
# A tensor's uid and one of its axes.
_Axis = tuple[int, int]

# In units of `cost`: what NumPy does whole, and the most that it does as a second judge.
CHEAP = 2**25
UNAFFORDABLE = 2**29
_SAMPLE_COST = 2**22
_ELEMENT_COST = 64
_FEWEST_PICKS = 3


@dataclass(frozen=True)
class Sample:
    graph: Graph
    picks: Mapping[int, Picks]  # By uid. A tensor that is not here is whole.

    def indices(self, tensor: Tensor) -> NDArray[np.int64]:
        """For a tensor of the whole graph, the logical index of each element that is kept."""
        if tensor.uid not in self.picks:
            return np.arange(tensor.size).reshape(tensor.dims)
        picks, indices = self.picks[tensor.uid], np.zeros(1, np.int64)
        for along, stride in zip(picks[::-1], strides_for(tensor.dims)[::-1], strict=True):
            indices = np.add.outer(along * stride, indices).ravel()
        return indices.reshape([len(along) for along in picks])


@dataclass(frozen=True)
class _Split:
    """Axes along which the whole graph is `count` separate problems."""

    count: int
    axes: frozenset[_Axis]
    is_for_trade: bool


def cost(graph: Graph) -> int:
    work = sum(reference_of(node).cpu_cost(node) for node in graph.nodes)
    return work + _ELEMENT_COST * sum(tensor.size for tensor in graph.tensors.values())


def sample_of(graph: Graph, seed: int, around: tuple[int, tuple[int, ...]] | None = None) -> Sample:
    """`around` is the uid and the coordinates of an element that the sample must hold."""
    splits = _splits(graph)
    kept, smaller = _traded(graph, splits, *_affordable(graph, splits))
    random = Random(seed)  # NumPy's takes longer to seed than all the rest of this does.
    chosen: dict[_Axis, NDArray[np.int64]] = {}
    for split in kept:
        widths = {(u, axis): graph.tensors[u].dims[axis] // split.count for u, axis in split.axes}
        wanted = [0, split.count - 1]
        if around:
            uid, place = around
            wanted += [place[axis] // width for (u, axis), width in widths.items() if u == uid]
        wanted += random.sample(range(split.count), kept[split])
        parts = np.array(sorted(list(dict.fromkeys(wanted))[: kept[split]]))
        for key, width in widths.items():
            chosen[key] = (parts[:, None] * width + np.arange(width)).ravel()
    return Sample(smaller, _picks(graph, chosen))


def pieces_of(graph: Graph, sample: Sample, count: int) -> list[Sample]:
    """The same elements in about `count` samples that share little work, if there are such."""
    whole_cost = cost(sample.graph)
    if whole_cost <= CHEAP:
        return [sample]
    splits = [
        s for s in _splits(sample.graph) if {t.uid for t in graph.outputs} <= dict(s.axes).keys()
    ]
    costs = {s: cost(_resized(sample.graph, {s: -(-s.count // count)})) for s in splits}
    split = min(costs, key=costs.__getitem__, default=None)
    if split is None or 2 * costs[split] > whole_cost:
        return [sample]
    kept = {(uid, axis): at for uid, picks in sample.picks.items() for axis, at in enumerate(picks)}
    pieces = []
    for parts in np.array_split(np.arange(split.count), min(count, split.count)):
        cut = {}
        for uid, axis in split.axes:
            along = kept.get((uid, axis), np.arange(graph.tensors[uid].dims[axis]))
            cut[uid, axis] = along.reshape(split.count, -1)[parts].ravel()
        pieces.append(
            Sample(_resized(sample.graph, {split: parts.size}), _picks(graph, kept | cut))
        )
    return pieces


def _affordable(graph: Graph, splits: list[_Split]) -> tuple[dict[_Split, int], Graph]:
    """How many of each split to keep, and the graph of those. The widest is quartered in turn."""
    steps = [{split: split.count for split in splits if not split.is_for_trade}]
    while (most := max(steps[-1].values(), default=0)) > _FEWEST_PICKS:
        widest = max(steps[-1], key=steps[-1].__getitem__)
        steps.append(steps[-1] | {widest: max(_FEWEST_PICKS, most // 4)})
    # From the end, since the largest graphs take every step.
    kept = steps.pop()
    smaller = _resized(graph, kept)
    while steps and cost(larger := _resized(graph, steps[-1])) <= _SAMPLE_COST:
        kept, smaller = steps.pop(), larger
    return kept, smaller


def _traded(
    graph: Graph, splits: list[_Split], kept: dict[_Split, int], smaller: Graph
) -> tuple[dict[_Split, int], Graph]:
    """No fewer outputs, from fewer inputs: a quarter of the rows, for four times the filters."""
    outputs = {tensor.uid for tensor in graph.outputs}
    others = [split for split in kept if outputs <= dict(split.axes).keys()]
    least = cost(smaller)
    for split in (split for split in splits if split.is_for_trade):
        if least <= _SAMPLE_COST:
            break
        fewer, before = max(_FEWEST_PICKS, split.count // 4), kept
        for other in others:
            more = -(-before[other] * split.count // fewer)
            if fewer < split.count and more <= other.count:
                offer = before | {split: fewer, other: more}
                if (price := cost(resized := _resized(graph, offer))) < least:
                    kept, smaller, least = offer, resized, price
    return kept, smaller


def _picks(graph: Graph, chosen: Mapping[_Axis, NDArray[np.int64]]) -> dict[int, Picks]:
    return {
        uid: tuple(
            chosen[uid, axis] if (uid, axis) in chosen else np.arange(size)
            for axis, size in enumerate(graph.tensors[uid].dims)
        )
        for uid in {uid for uid, _ in chosen}
    }


def _splits(graph: Graph) -> list[_Split]:
    splits: list[_Split] = []
    entangled: set[_Axis] = set()
    for node in graph.nodes:
        batches = reference_of(node).batches(node)
        free = {pair for batch in batches for pair in batch.axes.items()}
        for port, tensor in node.ports.items():
            axes = range(len(tensor.dims))
            entangled.update((tensor.uid, axis) for axis in axes if (port, axis) not in free)
        for batch in batches:
            own = frozenset((node.ports[port].uid, axis) for port, axis in batch.axes.items())
            joined = [split for split in splits if split.axes & own]
            splits = [split for split in splits if split not in joined]
            count = gcd(batch.count, *(split.count for split in joined))
            is_for_trade = batch.is_for_trade or any(split.is_for_trade for split in joined)
            splits.append(_Split(count, own.union(*(split.axes for split in joined)), is_for_trade))
    return [split for split in splits if split.count > 1 and not split.axes & entangled]


def _resized(graph: Graph, kept: Mapping[_Split, int]) -> Graph:
    dims = {uid: list(tensor.dims) for uid, tensor in graph.tensors.items()}
    for split, count in kept.items():
        for uid, axis in split.axes:
            dims[uid][axis] = dims[uid][axis] // split.count * count
    replace = msgspec.structs.replace
    tensors = {
        uid: replace(tensor, dims=tuple(dims[uid]), strides=strides_for(dims[uid]))
        for uid, tensor in graph.tensors.items()
    }
    nodes = tuple(
        replace(node, ports=FrozenMap((port, tensors[t.uid]) for port, t in node.ports.items()))
        for node in graph.nodes
    )
    return replace(graph, nodes=nodes, tensors=FrozenMap(tensors))
