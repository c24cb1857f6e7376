"""The sizes of types in memory. Only an integer of over 64 bits is aligned otherwise on a GPU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from hipclaim_runner.devices.host.rewrite.syntax import address_space, inside

BUFFER_RESOURCE = 8  # The address space whose "pointers" are 128 bits that describe a buffer.

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128, "x86_fp80": 80}


@dataclass(frozen=True)
class Shape:
    stored: int  # The bytes that a load or a store takes.
    alignment: int
    has_padding: bool = False

    @property
    def size(self) -> int:
        return rounded_up(self.stored, self.alignment)


def rounded_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def element_of(type_: str) -> tuple[int, str]:
    """How many elements a vector or an array has, and their type. Any other type is one."""
    if type_[0] in "<[" and type_[1].isdigit():
        count, _, element = type_[1:-1].partition(" x ")
        return int(count), element
    return 1, type_


def with_element(type_: str, element: str) -> str:
    """A vector of as many of those; or one, if the type is no vector."""
    return f"<{element_of(type_)[0]} x {element}>" if type_[0] == "<" else element


def bits_of(type_: str) -> int | None:
    """Of a number, or of a vector of numbers."""
    count, element = element_of(type_) if type_[0] == "<" else (1, type_)
    bits = int(element[1:]) if element[0] == "i" else _FLOAT_BITS.get(element)
    return bits and count * bits


class Layout:
    def __init__(self, named_types: Mapping[str, str], integer_alignment: int = 16) -> None:
        self._named, self._integer_alignment = named_types, integer_alignment
        self._shapes = {"void": Shape(0, 1), "opaque": Shape(0, 1)}
        self.fields, self._members = cache(self._fields), cache(self._laid_out)

    def __getitem__(self, type_: str) -> Shape:
        if type_ not in self._shapes:
            self._shapes[type_] = self._shape(self._named.get(type_, type_))
        return self._shapes[type_]

    def _fields(self, type_: str) -> list[str]:
        """Of a structure. Any other type is its own one field."""
        body = self._named.get(type_, type_)
        body = body[1:-1] if body.startswith("<{") else body
        return [part[0] for part in inside(body)] if body[0] == "{" else [type_]

    def unlike_the_gpus(self) -> list[str]:
        """The named types whose size or offsets differ there."""
        gpu = Layout(self._named, integer_alignment=8)
        return [
            name
            for name in self._named
            if (self[name].size, self._members(name)) != (gpu[name].size, gpu._members(name))
        ]

    def offset_of(self, type_: str, indices: Sequence[str]) -> int:
        """Of a member, as `getelementptr` names it; but of the first element of each array."""
        offset = 0
        for index in indices:
            if members := self._members(type_):
                start, type_ = members[int(index)]
                offset += start
            else:
                type_ = element_of(type_)[1]
        return offset

    def is_padding(self, type_: str, offset: int) -> bool:
        """Of a byte in an array of that type."""
        if type_[0] == "[":
            return self.is_padding(element_of(type_)[1], offset)
        shape = self[type_]
        if not shape.has_padding or not shape.size:
            return False
        offset %= shape.size
        if not (members := self._members(type_)):
            return offset >= shape.stored
        if _ends_in_padding(self.fields(type_)):
            members = members[:-1]
        return all(
            self.is_padding(member, offset - start)
            for start, member in members
            if 0 <= offset - start < self[member].size
        )

    def _laid_out(self, type_: str) -> list[tuple[int, str]]:
        """The offset and type of each, if it is a structure."""
        body = self._named.get(type_, type_)
        members, end = [], 0
        for field in self.fields(type_) if body.startswith(("{", "<{")) else ():
            start = rounded_up(end, 1 if body[0] == "<" else self[field].alignment)
            members.append((start, field))
            end = start + self[field].size
        return members

    def _shape(self, type_: str) -> Shape:
        if type_ in self._shapes:
            return self._shapes[type_]
        if type_.startswith(("{", "<{")):
            return self._structure(type_)
        count, element = element_of(type_)
        if type_[0] == "[":
            each = self[element]
            return Shape(count * each.size, each.alignment, each.has_padding)
        if element.startswith("ptr"):
            size = count * (16 if address_space(element) == BUFFER_RESOURCE else 8)
        else:
            size = -(-(bits_of(type_) or 0) // 8)
        alignment = 1 << (size - 1).bit_length()
        most = self._integer_alignment if type_[0] == "i" else alignment
        return Shape(size, min(alignment, most), size != alignment)

    def _structure(self, type_: str) -> Shape:
        members = self._members(type_)
        shapes = [self[field] for _, field in members]
        alignment = 1 if type_[0] == "<" else max((shape.alignment for shape in shapes), default=1)
        size = rounded_up(members[-1][0] + shapes[-1].size if members else 0, alignment)
        gaps = size != sum(shape.size for shape in shapes) or _ends_in_padding(self.fields(type_))
        return Shape(size, alignment, gaps or any(shape.has_padding for shape in shapes))


def _ends_in_padding(fields: list[str]) -> bool:
    """Clang spells out the padding at the end of a class, or of one that is over-aligned."""
    return len(fields) > 1 and fields[-1].endswith(" x i8]")
