"""Just enough of 64-bit little-endian ELF to read, and edit in place, what a compiler wrote."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_SECTION = np.dtype(
    [
        ("name", "<u4"),
        ("type", "<u4"),
        ("flags", "<u8"),
        ("address", "<u8"),
        ("offset", "<u8"),
        ("size", "<u8"),
        ("link", "<u4"),
        ("info", "<u4"),
        ("alignment", "<u8"),
        ("entry_size", "<u8"),
    ]
)
_SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("visibility", "u1"),
        ("section", "<u2"),
        ("value", "<u8"),
        ("size", "<u8"),
    ]
)
_RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_SYMBOL_TABLE, _RELOCATIONS = 2, 4

# Kinds of symbol.
VARIABLE, FUNCTION, THREAD_LOCAL = 1, 2, 6


class Elf:
    """`sections` and `symbols` are views: assigning to their fields changes `content`."""

    def __init__(self, content: bytes) -> None:
        self.content = bytearray(content)
        table = int.from_bytes(content[0x28:0x30], "little")
        count, self._section_names = np.frombuffer(content, "<u2", 2, 0x3C).tolist()
        self.sections = np.frombuffer(self.content, _SECTION, count, table)
        (symbol_table,) = self.sections[self.sections["type"] == _SYMBOL_TABLE]
        self.symbols = self._entries(symbol_table, _SYMBOL)
        self._symbol_names = int(symbol_table["link"])

    def named(self, kind: int) -> dict[str, np.void]:
        """The symbols of one kind, by name."""
        places = np.flatnonzero(self.symbols["info"] & 0xF == kind)
        starts = self.symbols["name"][places].tolist()
        names = (self._text(self._symbol_names, start) for start in starts)
        return {name: self.symbols[place] for name, place in zip(names, places, strict=True)}

    def section_name(self, section: int) -> str:
        return self._text(self._section_names, int(self.sections[section]["name"]))

    def references(self) -> Iterator[tuple[int, set[int]]]:
        """For each section of an object file, the sections to which it refers."""
        for table in self.sections[self.sections["type"] == _RELOCATIONS]:
            symbols = self._entries(table, _RELOCATION)["symbol"]
            yield int(table["info"]), set(self.symbols["section"][symbols].tolist())

    def users_of(self, undefined: str) -> set[int]:
        """The sections of an object file that refer to a symbol from elsewhere."""
        places = np.flatnonzero(self.symbols["section"] == 0)
        starts = self.symbols["name"][places].tolist()
        wanted = places[[self._text(self._symbol_names, start) == undefined for start in starts]]
        return {
            int(table["info"])
            for table in (
                self.sections[self.sections["type"] == _RELOCATIONS] if wanted.size else ()
            )
            if wanted[0] in self._entries(table, _RELOCATION)["symbol"]
        }

    def _entries(self, section: np.void, layout: np.dtype[np.void]) -> NDArray[np.void]:
        count = int(section["size"]) // layout.itemsize
        return np.frombuffer(self.content, layout, count, int(section["offset"]))

    def _text(self, table: int, start: int) -> str:
        start += int(self.sections[table]["offset"])
        return self.content[start : self.content.index(0, start)].decode(errors="replace")
