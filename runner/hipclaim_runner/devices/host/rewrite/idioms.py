"""Finds accesses that look like races and are not, and those that are worse than they look."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.rewrite.layout import bits_of
from hipclaim_runner.devices.host.rewrite.memory_instructions import MemoryInstruction
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.values import Values

# Done twice, these change a value twice.
_ACCUMULATING = frozenset(
    ["add", "sub", "mul", "xor", "shl", "fadd", "fsub", "fmul", "fdiv", "fma", "fmuladd"]
)
_MERGING = frozenset(
    {"and", "or", "select", "zext", "sext", "trunc", "fpext", "fptrunc", "bitcast", "freeze"}
    | {"smin", "smax", "umin", "umax", "minnum", "maxnum", "minimum", "maximum"}
    | {"minimumnum", "maximumnum"}
)
# A value that only decides something, or that other lanes pass on, is no term of a sum.
_NO_ARITHMETIC = frozenset(["icmp", "fcmp", "amdgcn"])
_DEEPEST_UPDATE, _LONGEST_SUM = 4, 64


@dataclass(frozen=True)
class Update:
    """A store of something made from what was just loaded from the same place."""

    load: Instruction
    accumulates: bool  # As `+=` does. Otherwise it merges, as `|=` or a maximum does.
    # It may be meant to change nothing. A plain sum that happens to, as one of zeros does, is not.
    may_be_idle: bool


class Idioms:
    def __init__(self, flow: Flow, blocks: Mapping[str, list[Instruction]], values: Values) -> None:
        self._flow, self._values = flow, values
        self._homes: dict[Instruction, str] = {}  # The blocks of those that have been seen.
        self.accesses: dict[Instruction, MemoryInstruction] = {}
        self.updates: dict[Instruction, Update] = {}  # By the load, and by the store.
        # Loads that only look before an atomic does the work, as in a compare-and-swap loop.
        self.peeks: set[Instruction] = set()
        loads, loaded = defaultdict(list), set()
        for label, instruction in ((b, each) for b in flow.order for each in blocks[b]):
            self._homes[instruction] = label
            if access := MemoryInstruction.of(instruction):
                self.accesses[instruction] = access
                pointer = access.pointer.value
                if instruction.opcode == "load":
                    loads[pointer].append(instruction)
                    loaded.add(pointer)
                elif access.ordering:
                    self.peeks.update(loads.pop(pointer, ()))
                elif bits_of(access.type) and not self._is_the_waves(access):
                    self._note_update(instruction, access)
                    if pointer in loaded and instruction not in self.updates:
                        self._note_long_sum(instruction, access)
            elif instruction.opcode == "call" and ".s.barrier" in instruction.text:
                loads.clear()

    def _is_the_waves(self, store: MemoryInstruction) -> bool:
        """Every lane may add what the wave has worked out together, meaning to add it once."""
        return not store.is_volatile and store.stored in self._values.from_other_lanes

    def _comes_before(self, one: Instruction, other: Instruction) -> bool:
        """On every path."""
        return one in self._homes and self._flow.dominates(self._homes[one], [self._homes[other]])

    def _note_update(self, store: Instruction, access: MemoryInstruction) -> None:
        paths = [(access.stored or "", False)]
        for _ in range(_DEEPEST_UPDATE + 1):
            sources = []
            for value, accumulates in paths:
                if (source := self._values.definitions.get(value)) is None:
                    continue
                if load := self.accesses.get(source):
                    is_same = (
                        load.pointer.value == access.pointer.value and load.type == access.type
                    )
                    if is_same and not load.ordering:
                        is_idle = not accumulates or self._is_chosen(access.stored or "")
                        update = Update(source, accumulates, is_idle)
                        self.updates[store] = self.updates[source] = update
                        return
                elif (name := _operation_of(source)) in _ACCUMULATING or name in _MERGING:
                    sources += [(v, accumulates or name in _ACCUMULATING) for v in source.inputs()]
            paths = sources

    def _note_long_sum(self, store: Instruction, access: MemoryInstruction) -> None:
        """One that goes through other arithmetic or a loop, as a sum of bfloat16 does."""
        paths = [(access.stored or "", False)]
        for value, accumulates in islice(paths, _LONGEST_SUM):
            if (source := self._values.definitions.get(value)) is None:
                continue
            if load := self.accesses.get(source):
                is_plain = not (load.ordering or load.is_volatile)
                is_same = load.pointer.value == access.pointer.value
                if accumulates and is_plain and is_same and self._comes_before(source, store):
                    self.updates[store] = Update(source, True, load.type == access.type)
                    return
            elif (name := _operation_of(source)) and name not in _NO_ARITHMETIC:
                found = ((v, accumulates or name in _ACCUMULATING) for v in source.inputs())
                paths += [path for path in found if path not in paths]

    def _is_chosen(self, value: str, depth: int = _DEEPEST_UPDATE) -> bool:
        """Whether a condition goes into it, as in `x += is_inside ? y : 0`."""
        source = self._values.definitions.get(value)
        if source is None or source in self.accesses or depth < 0:
            return False
        is_choice = source.opcode in ("select", "phi", "icmp", "fcmp")
        return is_choice or any(self._is_chosen(each, depth - 1) for each in source.inputs())


def _operation_of(instruction: Instruction) -> str:
    if instruction.opcode != "call":
        return instruction.opcode
    return instruction.text.partition("@llvm.")[2].partition(".")[0]
