"""Loads, stores and atomics, taken apart so that they can be made through another pointer."""

from dataclasses import dataclass

from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.syntax import Operand, after, unquoted

_OPCODES = frozenset(("load", "store", "atomicrmw", "cmpxchg"))
_ORDERINGS = frozenset(("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"))
_MARKS = ("atomic", "volatile", "weak")


@dataclass(frozen=True, slots=True)
class MemoryInstruction:
    opcode: str
    pointer: Operand
    type: str
    values: tuple[Operand, ...]  # What is stored; for `cmpxchg`, after what is expected.
    operation: str  # Of `atomicrmw`.
    alignment: int
    is_volatile: bool
    ordering: tuple[str, ...]  # Empty unless it is atomic.
    scope: str

    @staticmethod
    def of(instruction: Instruction) -> "MemoryInstruction | None":
        if (opcode := instruction.opcode) not in _OPCODES:
            return None
        parts = instruction.parts()
        alignment = int(parts.pop()[1]) if parts[-1][0] == "align" else 1
        first, last = parts[0], parts[-1]
        is_volatile, scope = "volatile" in first, scope_of(last)
        while first[0] in _MARKS:
            del first[0]
        operation = first.pop(0) if opcode == "atomicrmw" else ""
        ordering = tuple(word for word in last if word in _ORDERINGS)
        del last[len(last) - len(ordering) - (2 if scope else 0) :]
        pointer = Operand.of(parts.pop(1 if opcode in ("load", "store") else 0))
        values = () if opcode == "load" else tuple(map(Operand.of, parts))
        return MemoryInstruction(
            opcode, pointer, parts[0][0], values, operation, alignment, is_volatile, ordering, scope
        )

    @property
    def stored(self) -> str | None:
        return self.values[-1].value if self.values else None

    def through(self, pointer: str) -> str:
        """Atomics stay atomic, since the host's threads may share the memory."""
        values, ordering = ", ".join(map(str, self.values)), " ".join(self.ordering)
        if self.opcode not in ("load", "store"):
            return f"{self.opcode} {self.operation} ptr {pointer}, {values} {ordering}"
        mark, alignment = ("atomic", self.alignment) if ordering else ("", 1)
        what = values or self.type
        return f"{self.opcode} {mark} {what}, ptr {pointer} {ordering}, align {alignment}"


def scope_of(words: list[str]) -> str:
    """Of a fence or an atomic. It is empty for the whole system."""
    return unquoted((after(words, "syncscope") or "()")[1:-1])


def reaches_grid(scope: str) -> bool:
    return not scope.startswith(("workgroup", "wavefront", "singlethread"))
