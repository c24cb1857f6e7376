"""The order in which a wave goes through a function's blocks, and the loops among them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce


class Flow:
    """Blocks are known by their labels. Those that cannot be reached are left out."""

    def __init__(self, successors: Mapping[str, Sequence[str]]) -> None:
        """The first block is the entry."""
        self.successors = successors
        self.predecessors: dict[str, list[str]] = {block: [] for block in successors}
        rank = self._rank = {block: at for at, block in enumerate(self._reverse_postorder())}
        # The heads of the loops around each block, outermost first.
        self.loops: dict[str, tuple[str, ...]] = dict.fromkeys(rank, ())
        for head in rank:
            for block in self._loop_at(head):
                self.loops[block] += (head,)
        # A wave finishes a loop before any lane goes on from it, so its blocks lie together.
        self.order = sorted(rank, key=lambda b: [rank[x] for x in (*self.loops[b], b)])
        self.place = {block: at for at, block in enumerate(self.order)}
        self.loop_end = {head: self.place[b] + 1 for b in self.order for head in self.loops[b]}

    def entered(self, block: str, successor: str) -> list[str]:
        """The heads of the loops into which an edge leads."""
        return [head for head in self.loops[successor] if head not in self.loops[block]]

    def passed_over(self, block: str, successor: str) -> range:
        """The places of the blocks that other lanes may run while one takes this edge."""
        left = self.entered(successor, block)
        start = self.place[left[0]] if left else self.place[block] + 1
        is_back = self.place[successor] <= self.place[block]
        return range(start, self.loop_end[successor] if is_back else self.place[successor])

    def dominates(self, block: str, others: Iterable[str]) -> bool:
        """Whether every way to those leads through it."""
        spans = self._dominated
        return all(other in spans and spans[other].start in spans[block] for other in others)

    @cached_property
    def _dominated(self) -> dict[str, range]:
        """Numbers the blocks so that those which one dominates come straight after it."""
        entry, *rest = self._rank
        parents, sizes = self._immediate_dominators(), dict.fromkeys(self._rank, 1)
        for block in reversed(rest):
            sizes[parents[block]] += sizes[block]
        spans, free = {entry: range(sizes[entry])}, {entry: 1}
        for block in rest:
            start = free[parents[block]]
            spans[block] = range(start, start + sizes[block])
            free[parents[block]], free[block] = start + sizes[block], start + 1
        return spans

    def _immediate_dominators(self) -> dict[str, str]:
        rank = self._rank
        entry, *rest = rank
        parents, before = {entry: entry}, None

        def common(one: str, other: str) -> str:
            while one != other:
                one, other = (parents[one], other) if rank[one] > rank[other] else (other, one)
            return one

        while parents != before:
            before = dict(parents)
            for block in rest:
                known = (each for each in self.predecessors[block] if each in parents)
                parents[block] = reduce(common, sorted(known, key=rank.__getitem__, reverse=True))
        return parents

    def _reverse_postorder(self) -> Iterator[str]:
        entry = next(iter(self.successors))
        # Backwards, so that in the end a branch's first target comes first.
        finished, stack = [], [(entry, reversed(self.successors[entry]))]
        while stack:
            block, rest = stack[-1]
            if (successor := next(rest, None)) is None:
                finished.append(stack.pop()[0])
                continue
            if not self.predecessors[successor]:
                stack.append((successor, reversed(self.successors[successor])))
            self.predecessors[successor].append(block)
        return reversed(finished)

    def _loop_at(self, head: str) -> set[str]:
        rank = self._rank
        body: set[str] = set()
        pending = [block for block in self.predecessors[head] if rank[block] >= rank[head]]
        if pending:
            body.add(head)
        while pending:
            if (block := pending.pop()) not in body and rank[block] > rank[head]:
                body.add(block)
                pending += self.predecessors[block]
        return body
