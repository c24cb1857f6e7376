"""The search: big steps first, and each kept only if it is simpler and still fails."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import gcd, prod

from hipclaim.authoring.resizing import Knob
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import channels_first
from hipclaim_scripts.commands.shrink.repair import is_valid, repaired
from hipclaim_scripts.commands.shrink.sketch import Sketch

_SMALL = 4  # Every value up to this is tried.
_LARGEST_DIVISOR = 64

Together = Sequence[Knob]


class Search:
    """It may be interrupted anywhere: `steps` then ends with the best so far."""

    def __init__(self, graph: Graph, fails: Callable[[Graph], bool]) -> None:
        self._best = Sketch.of(graph)
        self._fails = fails
        self._tried = {graph.document}
        self.steps = [graph]

    def run(self) -> None:
        # A fault that every case shows then takes one run, which matters when it is a time-out.
        simplest = Search(self._best.graph, lambda _: True)
        simplest._descend()
        self._attempt(simplest._best)
        self._descend()

    def _descend(self) -> None:
        steps = 0
        while steps < len(self.steps):
            steps = len(self.steps)
            self._drop_nodes()
            self._plain_memory()
            for knobs in self._groups("size", "attribute"):
                self._lower(knobs)
            for pair in combinations(self._best.knobs("size", "attribute"), 2):
                if pair[0].kind == pair[1].kind and all(map(self._is_free, pair)):
                    self._lower(pair)
            self._merge_dims()
            if steps == len(self.steps):  # A gap may take thirty runs, so those come last.
                for knobs in self._groups("gap"):
                    self._lower(knobs)

    def _attempt(self, sketch: Sketch | None) -> bool:
        if sketch is None or sketch.complexity >= self._best.complexity:
            return False
        graph = sketch.graph
        if graph.document == self.steps[-1].document:  # A plainer account of the same strides.
            self._best = sketch
            return True
        if graph.document in self._tried or not is_valid(graph):
            return False
        self._tried.add(graph.document)
        if not self._fails(graph):
            return False
        self._best = sketch
        self.steps.append(graph)
        return True

    def _drop_nodes(self) -> None:
        while (count := len(self._best.graph.nodes)) > 1:
            alone = ([position] for position in range(count))
            graphs = map(self._best.keeping, (*alone, *combinations(range(count), count - 1)))
            if not any(self._attempt(Sketch.of(graph)) for graph in graphs if is_valid(graph)):
                return

    def _plain_memory(self) -> None:
        every = tuple(self._best.orders)
        for uids in (every, *((uid,) for uid in every)):
            gaps = {knob: 0 for knob in self._best.knobs("gap") if knob.owner in uids}
            self._attempt(self._best.changed(gaps))
            orders = {uid: channels_first(len(self._best.orders[uid])) for uid in uids}
            self._attempt(replace(self._best, orders={**self._best.orders, **orders}))

    def _merge_dims(self) -> None:
        """Where a fault needs so many elements, one long dim can come closer than several."""
        for outer, inner in combinations(self._best.knobs("size"), 2):
            sizes = self._best.numbers[outer], self._best.numbers[inner]
            if outer.owner == inner.owner and min(sizes) > 1 and self._is_free(outer):
                self._attempt(repaired(self._best, {outer: 1, inner: prod(sizes)}))

    def _groups(self, *kinds: str) -> Iterator[Together]:
        """Equal numbers, then equal ones on one axis, then each alone. The largest come first."""
        ways: tuple[Callable[[Knob], Hashable], ...] = (lambda _: 0, lambda k: k.axis, lambda k: k)
        for way in ways:
            numbers, groups = self._best.numbers, defaultdict(list)
            for knob in sorted(self._best.knobs(*kinds), key=lambda knob: -numbers[knob]):
                groups[knob.kind, numbers[knob], way(knob)].append(knob)
            yield from groups.values()

    def _is_free(self, knob: Knob) -> bool:
        return knob.kind != "size" or knob.owner not in self._best.derived

    def _lower(self, knobs: Together) -> None:
        """Lower their common factor, which keeps equal sizes equal and multiples multiples."""
        factor = gcd(*(self._best.numbers[knob] for knob in knobs))
        if factor == 0:
            return
        multiples = {knob: self._best.numbers[knob] // factor for knob in knobs}
        least = int(knobs[0].kind == "size")

        def succeeds(value: int) -> bool:
            changes = {knob: value * multiple for knob, multiple in multiples.items()}
            return self._attempt(repaired(self._best, changes))

        factor = next(filter(succeeds, _leaps(factor, least)), factor)
        # Steps that are powers of two bisect, and keep a size's remainder for as long as they can.
        for step in (2**power for power in reversed(range(factor.bit_length()))):
            if factor - step >= least and succeeds(factor - step):
                factor -= step


def _leaps(value: int, least: int) -> Iterable[int]:
    candidates = range(least, min(value, _LARGEST_DIVISOR + 1))
    return (number for number in candidates if number <= _SMALL or value % number == 0)
