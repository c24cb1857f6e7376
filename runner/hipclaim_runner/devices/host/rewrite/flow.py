"""The order in which a wave goes through a function's blocks, and the loops among them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence


class Flow:
    """Blocks are known by their labels. Those that cannot be reached are left out."""

    def __init__(self, successors: Mapping[str, Sequence[str]]) -> None:
        """The first block is the entry."""
        self.successors = successors
        self.predecessors: dict[str, list[str]] = {block: [] for block in successors}
        rank = {block: at for at, block in enumerate(self._reverse_postorder())}
        # The heads of the loops around each block, outermost first.
        self.loops: dict[str, tuple[str, ...]] = dict.fromkeys(rank, ())
        for head in rank:
            for block in self._loop_at(head, rank):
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
        pending = [other for other in others if other != block]
        seen = {block, *pending}
        while pending:
            if self.place.get(other := pending.pop(), -1) < self.place[block]:
                return False
            before = set(self.predecessors[other]) - seen
            seen |= before
            pending += before
        return True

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

    def _loop_at(self, head: str, rank: Mapping[str, int]) -> set[str]:
        body: set[str] = set()
        pending = [block for block in self.predecessors[head] if rank[block] >= rank[head]]
        if pending:
            body.add(head)
        while pending:
            if (block := pending.pop()) not in body and rank[block] > rank[head]:
                body.add(block)
                pending += self.predecessors[block]
        return body
