"""Reads a module as LLVM prints it. A function's body is taken apart only when it is asked for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from hipclaim_runner.devices.host.rewrite.syntax import (
    NAME,
    Call,
    Operand,
    after,
    parts_of,
    words_of,
)

_DEFINITION = re.compile(rf"([@%!]{NAME}|attributes #\d+) = (.*)")
_LABEL = re.compile(rf"({NAME}):")
_INSTRUCTION = re.compile(rf"\s+(?:(%{NAME}) = )?(?:(?:must|no)?tail )?(\w+) ?(.*)")
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_LOCATION = re.compile(r"!dbg (!\d+)")
_GLOBAL_NAME = re.compile(rf"@{NAME}")
_LOCAL_NAME = re.compile(rf"%{NAME}")
_TARGET = re.compile(rf"label %({NAME})")
_NO_USE = " @llvm.fake.use("  # It only kept a variable from being optimised away.
_FLAGS = ("nuw", "nsw", "exact")


@dataclass(slots=True, eq=False)
class Instruction:
    result: str | None
    opcode: str
    text: str  # What follows the opcode, without metadata.
    location: str | None

    def parts(self) -> list[list[str]]:
        return parts_of(words_of(self.text))

    def call(self) -> Call:
        return Call.of(words_of(self.text))

    def operands(self) -> tuple[Operand, str]:
        """Of arithmetic on two values. The second has the type of the first."""
        first, second = self.parts()
        start = next(at for at, word in enumerate(first) if word not in _FLAGS)
        return Operand.of(first[start:]), " ".join(second)

    def cast(self) -> tuple[Operand, str]:
        """What is cast, and to which type."""
        words = words_of(self.text)
        return Operand.of(words[:-2]), words[-1]

    def inputs(self) -> list[str]:
        """Every local name in it: values, and also labels and types."""
        return _LOCAL_NAME.findall(self.text)

    def targets(self) -> list[str]:
        return _TARGET.findall(self.text)

    def assigning(self, code: str) -> str:
        return f"{self.result} = {code}" if self.result else code

    def __str__(self) -> str:
        return self.assigning(f"{self.opcode} {self.text}")


@dataclass(eq=False)
class Function:
    header: Call
    lines: list[str]

    @property
    def is_kernel(self) -> bool:
        return "amdgpu_kernel" in self.header.prefix

    @cached_property
    def references(self) -> list[str]:
        return list(dict.fromkeys(_GLOBAL_NAME.findall("\n".join(self.lines))))

    def blocks(self) -> dict[str, list[Instruction]]:
        blocks: dict[str, list[Instruction]] = {}
        block = None
        for line in _whole_lines(self.lines):
            if label := _LABEL.match(line):
                block = blocks[label[1]] = []
            elif instruction := instruction_in(line):
                if block is None:  # With no label, it has the number after the parameters'.
                    numbered = sum(each.value[1:].isdigit() for each in self.header.arguments)
                    block = blocks[str(numbered)] = []
                block.append(instruction)
        return blocks


@dataclass(eq=False)
class Variable:
    keywords: list[str]  # Linkage and the like, up to `global`, `constant` or `alias`.
    type: str
    value: str | None  # None if it is only declared.
    alignment: int

    @property
    def address_space(self) -> int:
        return int((after(self.keywords, "addrspace") or "(0)")[1:-1])

    @cached_property
    def references(self) -> list[str]:
        is_text = not self.value or self.value.startswith('c"')
        return [] if is_text else _GLOBAL_NAME.findall(self.value or "")


@dataclass
class Module:
    """Names have their sigils."""

    types: dict[str, str] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)  # Functions that it does not define.
    attributes: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    def attribute(self, function: Function, name: str) -> str | None:
        groups = (self.attributes.get(word, word) for word in function.header.suffix)
        found = re.search(rf'"{name}"(?: ?= ?"([^"]*)")?', " ".join(groups))
        return found and (found[1] or "")


def read_module(text: str) -> Module:
    module, lines = Module(), iter(text.split("\n"))
    for line in lines:
        if line.startswith("define "):
            header = Call.of(words_of(line.removeprefix("define ").removesuffix("{")))
            body = [each for each in iter(lines.__next__, "}") if _NO_USE not in each]
            module.functions[header.callee] = Function(header, body)
        elif line.startswith("declare "):
            module.declared.update(_GLOBAL_NAME.findall(line)[:1])
        elif definition := _DEFINITION.match(line):
            name, rest = definition.groups()
            if name[0] == "!":
                module.metadata[name] = rest
            elif name[0] == "%":
                module.types[name] = rest.removeprefix("type ")
            elif name[0] == "@":
                module.variables[name] = _variable(words_of(rest))
            else:
                module.attributes[name.removeprefix("attributes ")] = rest
    return module


def _variable(words: list[str]) -> Variable:
    first, *rest = parts_of(words)
    end = next(at for at, word in enumerate(first) if word in ("global", "constant", "alias")) + 1
    if first[end - 1] == "alias":
        return Variable(first[:end], first[end], str(Operand.of(rest[0])), 1)
    alignment = next((int(part[1]) for part in rest if part[0] == "align"), 1)
    return Variable(first[:end], first[end], " ".join(first[end + 1 :]) or None, alignment)


def _whole_lines(lines: list[str]) -> Iterator[str]:
    """A switch has a line for each case."""
    rest = iter(lines)
    for line in rest:
        if line.endswith("[") and line.lstrip().startswith("switch "):
            while not (case := next(rest).strip()).startswith("]"):
                line += f" {case}"
            line += f" {case}"
        yield line


def instruction_in(line: str) -> Instruction | None:
    if not (match := _INSTRUCTION.match(line)):
        return None
    result, opcode, text = match.groups()
    if ", !" not in text or not (attached := _ATTACHMENTS.search(text)):
        return Instruction(result, opcode, text, None)
    location = _LOCATION.search(attached[0])
    return Instruction(result, opcode, text[: attached.start()], location[1] if location else None)
