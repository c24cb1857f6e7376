"""Pointers to shared and to private memory, which have 32 bits on a GPU and 64 here.

Clang has laid out every structure by the GPU's sizes. So in memory, and in an aggregate, such a
pointer is kept as its low 32 bits; and an integer that is cast to one gets the rest back.
"""

import re
from itertools import count

from hipclaim_runner.devices.host.rewrite.layout import Layout, element_of
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.reader import Instruction, instruction_in
from hipclaim_runner.devices.host.rewrite.syntax import NAME
from hipclaim_runner.devices.host.rewrite.variables import DYNAMIC_SHARED

_SHARED = "ptr addrspace(3)"
NARROW = (_SHARED, "ptr addrspace(5)")

_POINTER = r"ptr addrspace\([35]\)"
# As the type of a field, an element or a variable, or of what is loaded or indexed.
_AS_TYPE = rf"{_POINTER}(?<!to {_POINTER})(?=,| \}}|\])"
_STORED = re.compile(rf"(store (?:atomic )?(?:volatile )?)({_POINTER} .*?)(, ptr .*)")
_NULL = re.compile(rf"addrspacecast \(ptr null to {_POINTER}\)")
_TOKEN = re.compile(rf'"[^"]*"|[][(){{}}]|(?P<pointer>{_POINTER}) (?P<value>@{NAME}|\w+)')
_TYPE = re.compile(rf"^(%{NAME}) = type (.*)", re.MULTILINE)


def widened(instruction: Instruction, output: Output) -> list[str]:
    """In place of an `inttoptr`."""
    (source, type_), name = instruction.cast(), output.fresh()
    width = int(source.type[1:])
    resize = "trunc" if width > 32 else "zext" if width < 32 else "bitcast"
    anchor = f"bitcast ptr {DYNAMIC_SHARED} to ptr"
    return [
        f"{name}.low = {resize} {source} to i32",
        f"{name}.near = {anchor if type_ == _SHARED else 'call ptr @llvm.frameaddress(i32 0)'}",
        instruction.assigning(f"call ptr @hipclaim.widen(i32 {name}.low, ptr {name}.near)"),
    ]


def with_narrow_memory(text: str) -> str:
    """The same module, still a GPU's, with integers where it kept such pointers. Few keep any."""
    if not re.search(_AS_TYPE, text) and not _STORED.search(text):
        return text
    narrower = _Narrower(Layout(dict(_TYPE.findall(text))))
    lines = _NULL.sub("null", text).split("\n")
    return "\n".join(line for old in lines for line in narrower.lines_for(old))


class _Narrower:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._names = (f"%hipclaim.narrow.{number}" for number in count())

    def lines_for(self, line: str) -> list[str]:
        instruction = instruction_in(line)
        lines = self._converting(instruction, line) if instruction else [line]
        return [_in_aggregates(each) if "addrspace" in each else each for each in lines]

    def _converting(self, instruction: Instruction, line: str) -> list[str]:
        if instruction.opcode == "store" and (stored := _STORED.match(line.lstrip())):
            low = next(self._names)
            return [f"  {low} = ptrtoint {stored[2]} to i32", f"  {stored[1]}i32 {low}{stored[3]}"]
        if instruction.opcode == "insertvalue" and (field := instruction.parts()[1])[0] in NARROW:
            low, pointer = next(self._names), " ".join(field)
            start, _, end = line.rpartition(f", {pointer},")
            return [f"  {low} = ptrtoint {pointer} to i32", f"{start}, i32 {low},{end}"]
        if (type_ := self._type_taken(instruction)) in NARROW:
            low = next(self._names)
            taken = line.replace(f"{instruction.result} = ", f"{low} = ", 1)
            return [taken, f"  {instruction.result} = inttoptr i32 {low} to {type_}"]
        return [line]

    def _type_taken(self, instruction: Instruction) -> str | None:
        """From memory, or from an aggregate."""
        if instruction.opcode == "load":
            return instruction.parts()[0][-1]
        if instruction.opcode != "extractvalue":
            return None
        (type_, *_), *indices = instruction.parts()
        for (index,) in indices:
            is_array = type_[0] == "["
            type_ = element_of(type_)[1] if is_array else self._layout.fields(type_)[int(index)]
        return type_


def _in_aggregates(line: str) -> str:
    opened = ["("]

    def narrowed(token: re.Match[str]) -> str:
        if token[0] in "([{":
            opened.append(token[0])
        elif token[0] in ")]}":
            opened.pop()
        elif token["pointer"] and opened[-1] != "(":  # A constant's field or element.
            is_address = token["value"][0] == "@"
            return f"i32 ptrtoint ({token[0]} to i32)" if is_address else f"i32 {token['value']}"
        return token[0]

    line = re.sub(rf"{_AS_TYPE}|(?<=global ){_POINTER}|(?<=constant ){_POINTER}", "i32", line)
    return _TOKEN.sub(narrowed, line)
