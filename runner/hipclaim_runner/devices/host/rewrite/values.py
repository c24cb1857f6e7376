"""Where a function's values come from, and where they go."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from hipclaim_runner.devices.host.rewrite.layout import Layout
from hipclaim_runner.devices.host.rewrite.reader import Instruction, Variable
from hipclaim_runner.devices.host.rewrite.syntax import Operand, inside, words_of

CONSTANT_SPACE = 4

_LAUNCH_DATA = ("@llvm.amdgcn.implicitarg.ptr(", "@llvm.amdgcn.dispatch.ptr(")
_SAME_ARRAY = ("getelementptr", "addrspacecast", "bitcast")
_NO_USE = ("@llvm.lifetime.",)
_LANE_OPERATIONS = (
    "ballot ds.bpermute ds.permute ds.swizzle mov.dpp update.dpp permlane readlane readfirstlane "
    "wave.reduce"
)
_BETWEEN_LANES = tuple(f"@llvm.amdgcn.{name}" for name in _LANE_OPERATIONS.split())
_COPIES = ("@llvm.memcpy", "@llvm.memmove", "@llvm.memset")

_Place = tuple[str, int]
_Test = Callable[[Instruction], bool]


class Storage(Enum):
    LOCAL = auto()
    CONSTANT = auto()
    LAUNCH_DATA = auto()


@dataclass(frozen=True)
class Array:
    """Memory that no other lane can change, and whose extent is known where it is used."""

    name: str
    storage: Storage
    size: int = 0


class Values:
    def __init__(
        self,
        instructions: Iterable[Instruction],
        variables: Mapping[str, Variable],
        layout: Layout,
        local_types: Mapping[str, str],
    ) -> None:
        """`local_types` has the parameters that point to the thread's own copy of something."""
        self._instructions = list(instructions)
        self._variables, self._layout = variables, layout
        self.definitions = {each.result: each for each in self._instructions if each.result}
        self._arrays: dict[str, Array | None] = {
            name: Array(name, Storage.LOCAL, layout[type_].size)
            for name, type_ in local_types.items()
        }
        self._places: dict[str, _Place | None] = {}

    def array_of(self, pointer: str) -> Array | None:
        chain = self._chain(pointer, self._arrays)
        if (root := chain[-1]) not in self._arrays:
            self._arrays[root] = self._array_at(root)
        self._arrays.update(dict.fromkeys(chain, self._arrays[root]))
        return self._arrays[pointer]

    def place_of(self, pointer: str) -> _Place | None:
        """The type of what a pointer leads into, and the offset there, if the code says.

        An array's first element stands for any.
        """
        place = None
        for each in reversed(self._chain(pointer, self._places)):
            if each not in self._places:
                self._places[each] = self._place_after(each, place)
            place = self._places[each]
        return place

    def is_dropped_member(self, value: str | None) -> bool:
        """Whether it is a part of a structure's copy, as LLVM names those, that nothing uses."""
        return ".copyload" in (value or "") and value not in self._kept

    def users_of(self, value: str | None) -> list[Instruction]:
        return self._users.get(value or "", [])

    def escapes(self, local: str) -> bool:
        """Whether a pointer into it can be used where `array_of` does not find it."""
        pointers = [local]
        for pointer in pointers:
            for user in self.users_of(pointer):
                if user.opcode in _SAME_ARRAY and user.result:
                    pointers.append(user.result)
                elif user.opcode == "store":
                    if pointer in user.parts()[0]:
                        return True
                elif user.opcode != "load" and not _calls(user, _COPIES):
                    return True
        return False

    def decides(self, value: str) -> bool:
        """Whether a branch may depend on it. A comparison that only picks a value is none."""
        return value in self._deciding

    @cached_property
    def from_other_lanes(self) -> set[str]:
        """All that is made of what a shuffle, a vote or the like returns."""
        return _closure(
            (each.result or "" for each in self._instructions if _calls(each, _BETWEEN_LANES)),
            lambda value: (u.result or "" for u in self.users_of(value) if u.opcode != "load"),
        )

    @cached_property
    def _deciding(self) -> set[str]:
        return self._taken_by(
            lambda each: (
                each.opcode in ("br", "switch", "ret")
                or (each.opcode in ("icmp", "fcmp") and not self._only_picks(each))
            ),
            through=lambda each: each.opcode != "load",
        )

    @cached_property
    def _kept(self) -> set[str]:
        return self._taken_by(
            lambda each: each.opcode != "insertvalue", through=lambda e: e.opcode == "insertvalue"
        )

    def _taken_by(self, is_wanted: _Test, through: _Test) -> set[str]:
        """The values that go into such instructions, at once or by way of others."""

        def sources(value: str) -> list[str]:
            definition = self.definitions.get(value)
            return definition.inputs() if definition and through(definition) else []

        wanted = filter(is_wanted, self._instructions)
        return _closure((value for each in wanted for value in each.inputs()), sources)

    def _only_picks(self, comparison: Instruction) -> bool:
        return all(user.opcode == "select" for user in self.users_of(comparison.result))

    @cached_property
    def _users(self) -> dict[str, list[Instruction]]:
        users = defaultdict(list)
        for instruction in self._instructions:
            if not _calls(instruction, _NO_USE):
                for name in instruction.inputs():
                    users[name].append(instruction)
        return users

    def _chain(self, pointer: str, known: Container[str]) -> list[str]:
        """The pointer, and those of which it is made in turn, as far as one that is known."""
        chain = [pointer]
        while pointer not in known and (made := self._expression(pointer))[0] in _SAME_ARRAY:
            chain.append(pointer := _source(*made))
        return chain

    def _array_at(self, pointer: str) -> Array | None:
        if variable := self._variables.get(pointer):
            is_constant = variable.address_space == CONSTANT_SPACE and variable.value
            size = self._layout[variable.type].size
            return Array(pointer, Storage.CONSTANT, size) if is_constant else None
        definition = self.definitions.get(pointer)
        if definition and _calls(definition, _LAUNCH_DATA):
            return Array(pointer, Storage.LAUNCH_DATA)
        if definition and definition.opcode == "alloca":
            return Array(pointer, Storage.LOCAL, self._layout[definition.parts()[0][0]].size)
        return None

    def _place_after(self, pointer: str, base: _Place | None) -> _Place | None:
        """`base` is that of the pointer of which it is made."""
        if pointer in self._variables:
            return self._variables[pointer].type, 0
        opcode, parts = self._expression(pointer)
        if opcode != "getelementptr":
            return base
        type_, indices = parts[0][-1], [Operand.of(part).value for part in parts[2:]]
        if type_ == "i8" and len(indices) == 1 and indices[0].isdigit():
            return base and (base[0], base[1] + int(indices[0]))
        return type_, self._layout.offset_of(type_, indices[1:])

    def _expression(self, value: str) -> tuple[str, list[list[str]]]:
        """The opcode and operands of an instruction, or of a constant expression."""
        if definition := self.definitions.get(value):
            return definition.opcode, definition.parts()
        words = words_of(value)
        return (words[0], inside(words[-1])) if len(words) > 1 else ("", [])


def _closure(start: Iterable[str], after: Callable[[str], Iterable[str]]) -> set[str]:
    pending, reached = list(start), set()
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            pending += after(value)
    return reached


def _source(opcode: str, parts: list[list[str]]) -> str:
    return Operand.of(parts[1] if opcode == "getelementptr" else parts[0][:-2]).value


def _calls(instruction: Instruction, callees: tuple[str, ...]) -> bool:
    return instruction.opcode == "call" and any(name in instruction.text for name in callees)
