"""Moves a load into the branch that alone uses its value.

Libraries such as rocPRIM let a whole block read a word that one wave needs and then overwrites. For
the other waves that is no race, since they drop the value. They still must not read out of bounds,
so a probe stays where the load was.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.rewrite.intrinsics import STATE, Treatment, treatment_of
from hipclaim_runner.devices.host.rewrite.memory_instructions import MemoryInstruction
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.syntax import inside
from hipclaim_runner.devices.host.rewrite.values import Values

PROBE = "hipclaim.probe"  # An opcode. The rest is the load's.

_MOST_MOVES = 16  # Each leaves a probe.
_SIGNALS = ("atomic", "volatile")
_PURE = re.compile(
    r"f?(add|sub|mul|neg)|f(div|rem|cmp|p\w+)|[su]itofp|shl|[al]shr|and|x?or|icmp|select|freeze"
    r"|trunc|[sz]ext|\w+cast|ptrtoint|inttoptr|getelementptr|(extract|insert|shuffle)\w+"
)


def sink_loads(flow: Flow, blocks: dict[str, list[Instruction]], values: Values) -> None:
    """Only into the block that the wave runs next, so that no lane can write in between."""
    sinker = _Sinker(flow, blocks, values)
    for label, branch in pairwise(flow.order):
        is_guarded = flow.predecessors[branch] == [label] and len(flow.successors[label]) > 1
        if is_guarded and flow.loops[branch] == flow.loops[label]:
            sinker.sink(label, branch)


class _Sinker:
    def __init__(self, flow: Flow, blocks: dict[str, list[Instruction]], values: Values) -> None:
        self._flow, self._blocks, self._values = flow, blocks, values
        self._homes = {each: label for label in flow.order for each in blocks[label]}
        self._moves: Counter[Instruction] = Counter()

    def sink(self, label: str, branch: str) -> None:
        block, moved = self._blocks[label], set(self._loads_for(label, branch))
        for each in block:
            if each in moved:
                users = self._values.users_of(each.result)
                moved.update(u for u in users if self._homes[u] == label and _is_pure(u))
        self._homes.update(dict.fromkeys(moved, branch))
        self._moves.update(moved)
        start = sum(each.opcode == "phi" for each in self._blocks[branch])
        self._blocks[branch][start:start] = [each for each in block if each in moved]
        block[:] = [
            replace(each, result=None, opcode=PROBE) if each in moved else each
            for each in block
            if each not in moved or each.opcode == "load"
        ]

    def _loads_for(self, label: str, branch: str) -> Iterator[Instruction]:
        """Those at the block's end whose values only the branch uses, and the way to it."""
        is_used: dict[Instruction, bool] = {}  # For each pure instruction that could move.
        for each in reversed(self._blocks[label][:-1]):
            is_load = each.opcode == "load" and not each.text.startswith(_SIGNALS)
            if not (is_load or _is_pure(each) or each.opcode == PROBE):
                return
            users = self._values.users_of(each.result)
            places = (p for u in users if u not in is_used for p in self._places(u, each.result))
            if self._moves[each] == _MOST_MOVES or not self._flow.dominates(branch, places):
                continue
            has_use = any(is_used.get(user, True) for user in users)
            if not is_load:
                is_used[each] = has_use
                continue
            access = MemoryInstruction.of(each) if has_use else None
            if access and not self._values.array_of(access.pointer.value):
                yield each

    def _places(self, user: Instruction, value: str | None) -> list[str]:
        """A `phi` takes its value at the end of the block from which it comes."""
        if user.opcode != "phi":
            return [self._homes[user]]
        pairs = (inside(part[-1]) for part in user.parts())
        return [source[0][1:] for taken, source in pairs if taken == [value]]


def _is_pure(instruction: Instruction) -> bool:
    if instruction.opcode != "call":
        return bool(_PURE.fullmatch(instruction.opcode))
    callee = instruction.call().callee
    return callee in STATE or (callee[:6] == "@llvm." and treatment_of(callee) is Treatment.KEEP)
