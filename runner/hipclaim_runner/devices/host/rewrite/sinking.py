"""Moves a load into the branch that alone uses its value.

Libraries such as rocPRIM let a whole block read a word that one wave needs and then overwrites. For
the other waves that is no race, since they drop the value. They still must not read out of bounds,
so a probe stays where the load was.
"""

import re
from dataclasses import replace

from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.rewrite.intrinsics import STATE, Treatment, treatment_of
from hipclaim_runner.devices.host.rewrite.memory_instructions import MemoryInstruction
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.syntax import inside
from hipclaim_runner.devices.host.rewrite.values import Values

PROBE = "hipclaim.probe"  # An opcode. The rest is the load's.

_SIGNALS = ("atomic", "volatile")
_PURE = re.compile(
    r"f?(add|sub|mul|neg)|f(div|rem|cmp|p\w+)|[su]itofp|shl|[al]shr|and|x?or|icmp|select|freeze"
    r"|trunc|[sz]ext|\w+cast|ptrtoint|inttoptr|getelementptr|(extract|insert|shuffle)\w+"
)


def sink_loads(flow: Flow, blocks: dict[str, list[Instruction]], values: Values) -> None:
    """Only into the block that the wave runs next, so that no lane can write in between."""
    homes = {instruction: label for label in flow.order for instruction in blocks[label]}
    for label, branch in zip(flow.order, flow.order[1:], strict=False):
        is_guarded = flow.predecessors[branch] == [label] and len(flow.successors[label]) > 1
        if is_guarded and flow.loops[branch] == flow.loops[label]:
            _Sinker(flow, values, homes, label, branch).sink(blocks[label], blocks[branch])


class _Sinker:
    def __init__(
        self, flow: Flow, values: Values, homes: dict[Instruction, str], label: str, branch: str
    ) -> None:
        self._flow, self._values, self._homes = flow, values, homes
        self._label, self._branch = label, branch

    def sink(self, block: list[Instruction], branch: list[Instruction]) -> None:
        moved: set[Instruction] = set()
        for instruction in reversed(block[:-1]):
            if instruction.opcode == "load" and not instruction.text.startswith(_SIGNALS):
                moved.update(self._followers(instruction))
            elif not _is_pure(instruction) and instruction.opcode != PROBE:
                break
        if not moved:
            return
        self._homes.update(dict.fromkeys(moved, self._branch))
        start = sum(each.opcode == "phi" for each in branch)
        branch[start:start] = [each for each in block if each in moved]
        block[:] = [
            replace(each, result=None, opcode=PROBE) if each in moved else each
            for each in block
            if each not in moved or each.opcode == "load"
        ]

    def _followers(self, load: Instruction) -> list[Instruction]:
        """The load, and what the block makes of its value; or none, if they must stay."""
        found, is_used = [load], False
        for each in found:
            for user in self._values.users_of(each.result):
                if self._homes[user] == self._label and _is_pure(user):
                    found += [] if user in found else [user]
                elif self._flow.dominates(self._branch, self._places(user, each.result)):
                    is_used = True
                else:
                    return []
        access = MemoryInstruction.of(load) if is_used else None
        return found if access and not self._values.array_of(access.pointer.value) else []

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
