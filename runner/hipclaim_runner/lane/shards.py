"""Splitting a selection by estimated cost. Only the bundles' JSON has a say, never the machine."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hipclaim.graph.graph import Graph
from hipclaim.suite.bundle import Entry
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import read_json

# In multiply-adds. Integers add up alike everywhere.
_COST_OF_ANY_CASE = 2_000_000
_COST_OF_AN_ELEMENT = 20


class Shard(NamedTuple):
    number: int  # From 1.
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


def split(entries: Sequence[Entry], shard: Shard) -> tuple[list[Entry], list[Entry]]:
    """This shard's cases in their order, and all the others from the cheapest up."""
    costs = [cost_of(entry) for entry in entries]
    loads = [(0, number) for number in range(1, min(shard.total, len(entries)) + 1)]
    ours, others = [], []
    for position in sorted(range(len(entries)), key=lambda position: -costs[position]):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + costs[position], number))
        if number == shard.number:
            ours.append(position)
        else:
            others.append(entries[position])
    return [entries[position] for position in sorted(ours)], others[::-1]


def cost_of(entry: Entry) -> int:
    try:
        graph = _graph_of(entry)
    except (HipclaimError, RecursionError):
        return _COST_OF_ANY_CASE
    if graph.contradiction():
        return _COST_OF_ANY_CASE
    work = sum(int(node.op.work(node)) for node in graph.nodes if node.op)
    elements = sum(tensor.size for tensor in graph.tensors.values())
    return _COST_OF_ANY_CASE + work + _COST_OF_AN_ELEMENT * elements


def _graph_of(entry: Entry) -> Graph:
    """Without golden data, which one machine may have whole, another damaged and a third not."""
    if not entry.bundle.is_sweep:
        return parse_graph(read_json(entry.bundle.path))
    if isinstance(entry.document, dict):
        entry = replace(entry, document=entry.document | {"golden": None})
    return entry.load().graph
