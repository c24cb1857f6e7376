"""Puts a check before each access to memory."""

from itertools import groupby
from typing import NamedTuple

from hipclaim_runner.devices.host.rewrite import steps
from hipclaim_runner.devices.host.rewrite.idioms import Idioms
from hipclaim_runner.devices.host.rewrite.layout import Layout, bits_of
from hipclaim_runner.devices.host.rewrite.memory_instructions import (
    MemoryInstruction,
    reaches_grid,
)
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.steps import SITE, Step, Steps
from hipclaim_runner.devices.host.rewrite.syntax import Call, Operand, address_space
from hipclaim_runner.devices.host.rewrite.values import Array, Storage, Values

# The kinds of access in runtime/checks/shadow.hpp.
READS, WRITES, ATOMIC, ACCUMULATES = 1, 2, 4, 8
ACQUIRES, MERGES, AS_DATA, MAY_STRAY, HAS_PADDING, FOR_BLOCK = 64, 128, 256, 512, 1024, 2048

_MEMORY_BY_SPACE = {1: steps.GLOBAL, 3: steps.SHARED, 4: 0, 5: 0}
_LARGEST_STAGED_COPY = 256


class _Check(NamedTuple):
    pointer: Operand
    size: str
    alignment: int
    kind: int
    location: str | None
    given_kind: str | None = None  # A value to pass in place of the kind.

    @staticmethod
    def of(argument: Operand, size: str, kind: int, call: Instruction) -> "_Check":
        return _Check(argument, size, int(argument.attribute("align") or 1), kind, call.location)


class Accesses:
    """Those of one function."""

    def __init__(self, output: Output, layout: Layout, values: Values, idioms: Idioms) -> None:
        self._output, self._layout, self._values, self._idioms = output, layout, values, idioms
        self.prologue: list[str] = []

    def instruction(self, instruction: Instruction, access: MemoryInstruction) -> Steps:
        code: Steps = []
        kind = self._kind_of(instruction, access)
        if kind & WRITES and access.ordering[:1] in (("release",), ("acq_rel",), ("seq_cst",)):
            release = f"call void @hipclaim_release(i1 {str(reaches_grid(access.scope)).lower()})"
            code.append(Step(release, instruction.location, steps.ANY))
        size, given = str(self._layout[access.type].stored), None
        update = self._idioms.updates.get(instruction)
        if update and update.may_be_idle and kind & WRITES and not kind & ATOMIC:
            given = self._unless_unchanged(code, access, update.load, kind)
        check = _Check(access.pointer, size, access.alignment, kind, instruction.location, given)
        pointer = self._checked(code, check)
        return [*code, instruction.assigning(access.through(pointer))]

    def probe(self, load: Instruction) -> Steps:
        """Checks its address alone."""
        code: Steps = []
        if access := MemoryInstruction.of(load):
            size = str(self._layout[access.type].stored)
            self._checked(code, _Check(access.pointer, size, access.alignment, 0, load.location))
        return code

    def fill(self, instruction: Instruction, call: Call) -> Steps:
        code: Steps = []
        to, byte, size = call.arguments[0], call.arguments[1], self._size_of(code, call)
        pointer = self._checked(code, _Check.of(to, size, WRITES, instruction))
        return [
            *code,
            f"call void @llvm.memset.p0.i64(ptr {pointer}, {byte}, i64 {size}, i1 false)",
        ]

    def copy(self, instruction: Instruction, call: Call) -> Steps:
        code: Steps = []
        to, source, size = call.arguments[0], call.arguments[1], self._size_of(code, call)
        kind = READS
        if (members := self._between_padding(source, size)) is not None:
            kind |= HAS_PADDING
            for member in members:
                part = Operand(source.type, self._output.fresh())
                code.append(f"{part.value} = getelementptr i8, {source}, i64 {member.start}")
                self._checked(code, _Check(part, str(len(member)), 1, READS, instruction.location))
        bytes_ = self._checked(code, _Check.of(source, size, kind, instruction))
        # In lockstep every lane has read before any writes.
        may_overlap = self._memory_of(to) & self._memory_of(source)
        if may_overlap and size.isdigit() and int(size) <= _LARGEST_STAGED_COPY:
            staged = self._output.fresh()
            self.prologue.append(f"{staged} = alloca [{size} x i8], align 16")
            code.append(_move(staged, bytes_, size))
            bytes_ = staged
        pointer = self._checked(code, _Check.of(to, size, WRITES, instruction))
        return [*code, _move(pointer, bytes_, size)]

    def _kind_of(self, instruction: Instruction, access: MemoryInstruction) -> int:
        update = self._idioms.updates.get(instruction)
        if instruction.opcode == "store":
            is_signal = access.ordering or access.is_volatile
            accumulates = update and update.accumulates
            return WRITES | (ATOMIC if is_signal else 0) | (ACCUMULATES if accumulates else 0)
        if instruction.opcode != "load":
            is_used = self._values.users_of(instruction.result)
            scope = 0 if reaches_grid(access.scope) else FOR_BLOCK
            return READS | WRITES | ATOMIC | scope | (ACQUIRES if is_used else 0)
        if access.ordering:
            return READS | ATOMIC | ACQUIRES
        if access.is_volatile and not (update and update.accumulates):
            is_flag = self._values.decides(instruction.result or "")
            return READS | MAY_STRAY | ATOMIC | ACQUIRES | (0 if is_flag else AS_DATA)
        if instruction in self._idioms.peeks:
            return READS | ATOMIC
        if self._values.is_dropped_member(instruction.result) and not access.is_volatile:
            return 0
        size = str(self._layout[access.type].stored)
        if self._between_padding(access.pointer, size) is not None:
            return READS | HAS_PADDING
        merges = update and not update.accumulates
        return READS | (MERGES if merges else 0) | (MAY_STRAY if access.is_volatile else 0)

    def _between_padding(self, pointer: Operand, size: str) -> list[range] | None:
        """If a read of shared memory takes in padding, the bytes that are sure to be members."""
        place = self._memory_of(pointer) & steps.SHARED and self._values.place_of(pointer.value)
        if not place or not self._layout[place[0]].has_padding:
            return None
        if not size.isdigit() or int(size) > _LARGEST_STAGED_COPY:
            return []
        type_, offset = place
        runs = groupby(range(int(size)), lambda at: self._layout.is_padding(type_, offset + at))
        members = [list(run) for is_padding, run in runs if not is_padding]
        if sum(map(len, members)) == int(size):
            return None
        return [range(member[0], member[-1] + 1) for member in members]

    def _unless_unchanged(
        self, code: Steps, store: MemoryInstruction, load: Instruction, kind: int
    ) -> str:
        """To write back what was there is no write, as far as races go."""
        name, bits = self._output.fresh(), f"i{bits_of(store.type)}"
        code += [
            f"{name}.old = bitcast {store.type} {load.result} to {bits}",
            f"{name}.new = bitcast {store.type} {store.stored} to {bits}",
            f"{name}.same = icmp eq {bits} {name}.old, {name}.new",
            f"{name} = select i1 {name}.same, i32 0, i32 {kind}",
        ]
        return name

    def _checked(self, code: Steps, check: _Check) -> str:
        """Returns the pointer through which to make the access."""
        pointer, writes = check.pointer.value, check.kind & WRITES
        array = self._values.array_of(pointer)
        if array and (array.storage is Storage.LOCAL or not writes):
            if array.storage is not Storage.LAUNCH_DATA:
                code.append(_within(array, check))
            return pointer
        name = self._output.fresh()
        operands = f"ptr {pointer}, i64 {check.size}, i64 {check.alignment}, ptr {SITE}"
        if check.kind != READS:
            hook = f"@hipclaim_access({operands}, i32 {check.given_kind or check.kind})"
        elif (check.size, check.alignment) == ("4", 4):
            hook = f"@hipclaim_read_word(ptr {pointer}, ptr {SITE})"
        else:
            hook = f"@hipclaim_read({operands})"
        touches = self._memory_of(check.pointer) & (steps.WRITES if writes else steps.READS)
        code.append(Step(f"{name} = call ptr {hook}", check.location, touches))
        return name

    def _memory_of(self, pointer: Operand) -> int:
        if self._values.array_of(pointer.value):
            return 0
        return _MEMORY_BY_SPACE.get(address_space(pointer.type), steps.ANY)

    def _size_of(self, code: Steps, call: Call) -> str:
        size = call.arguments[2]
        if size.type == "i64" or size.value.isdigit():
            return size.value
        name = self._output.fresh()
        code.append(f"{name} = zext {size} to i64")
        return name


def _within(array: Array, check: _Check) -> Step:
    # `Stray` in runtime/ir/hooks.cpp.
    what = 2 if array.storage is Storage.CONSTANT else 1 if check.kind & WRITES else 0
    access = f"ptr {check.pointer.value}, i64 {check.size}"
    bounds = f"ptr {array.name}, i64 {array.size}, i32 {what}"
    return Step(f"call void @hipclaim.within({access}, {bounds}, ptr {SITE})", check.location)


def _move(to: str, source: str, size: str) -> str:
    return f"call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {source}, i64 {size}, i1 false)"
