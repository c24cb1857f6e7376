"""A graph's sizes, as a few that are free and the rest, which follow from them."""

from collections.abc import Mapping
from math import prod

from hipclaim.authoring.resizing import Knob, Numbers, size_knobs
from hipclaim.graph.graph import Graph
from hipclaim_scripts.workloads.relatives.relations import (
    Extra,
    Least,
    Product,
    Reluctant,
    Same,
    Sum,
    Untiled,
    relations,
)


def lowered(value: int, modulus: int, least: int = 2) -> int:
    """The lowest number with this remainder that is one whole modulus, and `least`, or more."""
    floor = max(modulus, least)
    return value if value <= floor else floor + (value - floor) % modulus


class Sizes:
    def __init__(self, graph: Graph) -> None:
        known = [r for at, node in enumerate(graph.nodes) for r in relations(node, at)]
        self._values = {r.knob: r.value for r in known if isinstance(r, Extra)}
        # From the fastest in memory, since those have the first call on the budget.
        for tensor in graph.tensors.values():
            for knob in sorted(size_knobs(tensor), key=lambda knob: tensor.strides[knob.axis]):
                self._values[knob] = tensor.dims[knob.axis]
        self._leaders: dict[Knob, Knob] = {}
        for one, other in (r for r in known if isinstance(r, Same)):
            if self._values[one] == self._values[other] and self._leader(one) != self._leader(
                other
            ):
                self._leaders[self._leader(other)] = self._leader(one)
        self._rules: dict[Knob, Product | Sum] = {}
        self._least: dict[Knob, int] = {}
        self.reluctant = {self._leader(r.knob) for r in known if isinstance(r, Reluctant)}
        self.untiled = {self._leader(r.knob) for r in known if isinstance(r, Untiled)}
        for relation in known:
            if isinstance(relation, Product | Sum):
                # In a residual block, the sizes of the input and the output follow from each other.
                size = self._leader(relation.size)
                if not any(self._needs(part, size) for part in relation[1]):
                    self._rules.setdefault(size, relation)
            elif isinstance(relation, Least):
                knob = self._leader(relation.knob)
                self._least[knob] = max(relation.value, self._least.get(knob, 2))
        leaders = map(self._leader, self._values)
        self.free = {knob: self._values[knob] for knob in leaders if knob not in self._rules}

    def numbers(self, moduli: Mapping[Knob, int]) -> Numbers:
        """A free size that has no modulus stays as it is."""
        found = {
            knob: lowered(value, moduli.get(knob, value), self._least.get(knob, 2))
            for knob, value in self.free.items()
        }

        def number(knob: Knob) -> int:
            if (leader := self._leader(knob)) not in found:
                rule = self._rules[leader]
                if isinstance(rule, Product):
                    found[leader] = prod(map(number, rule.factors))
                else:
                    falls = (n * (self._values[k] - number(k)) for k, n in rule.terms.items())
                    found[leader] = self._values[leader] - sum(falls)
            return found[leader]

        return {knob: number(knob) for knob in self._values}

    def _leader(self, knob: Knob) -> Knob:
        """One for all the sizes that stay equal."""
        while knob in self._leaders:
            knob = self._leaders[knob]
        return knob

    def _needs(self, knob: Knob, other: Knob) -> bool:
        rule = self._rules.get(knob := self._leader(knob))
        return knob == other or bool(rule and any(self._needs(part, other) for part in rule[1]))
