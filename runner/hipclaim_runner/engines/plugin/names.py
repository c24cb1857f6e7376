"""Which of a plug-in's engines is meant, and the name under which its claims are kept."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from hipclaim.engine.naming import engine_id, hex_name, is_hex_name
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.engines.errors import LibraryError

_LAST_WORD = re.compile(rb"(?<![\w:.-])([\w:.-]{1,200}+)\0")


def choose_engine(
    ids: list[int], name_of: Callable[[int], str | None], library: Path, wanted: str | None
) -> tuple[int, str]:
    """Its id and its name. `name_of` asks the plug-in."""
    names: dict[int, str | None] = dict.fromkeys(ids)
    for id in ids:
        with suppress(LibraryError):  # hipDNN drops only that engine.
            names[id] = name_of(id)
    chosen = [id for id in ids if wanted in (None, names[id]) or engine_id(wanted or "") == id]
    if len(chosen) == 1:
        [id] = chosen
        given = None if wanted is None or is_hex_name(wanted) else wanted
        [name] = _named({id: name_of(id) or given}, library)
        if engine_id(name) != id:
            cause = f"the id of {name} is {hex_name(id)}, and not the hash of that name"
            raise LibraryError(f"{cause}, so hipDNN would drop the engine")
        return id, name
    known = _named(names, library)
    if wanted is None:
        cause = f"it has {len(known)} engines, so name one after a colon"
    else:
        cause = f"it has no engine {wanted!r}{did_you_mean(wanted, known)}. It has"
    listed = "".join(f"\n  {name}" for name in known)
    if any(map(is_hex_name, known)):
        listed += "\nAn engine that is shown by its id also answers to the name with that hash."
    raise LibraryError(f"{cause}:{listed}")


def _named(names: dict[int, str | None], library: Path) -> list[str]:
    """A plug-in that gives only ids has most likely hashed texts that are still in its file."""
    words = () if all(names.values()) else _words_in(library)
    found = {engine_id(word): word for word in words if not is_hex_name(word)}
    return [name or found.get(id) or hex_name(id) for id, name in names.items()]


def _words_in(library: Path) -> Iterator[str]:
    from elftools.elf.elffile import ELFFile  # Slow to import.

    with library.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".rodata")
        words = set(_LAST_WORD.findall(section.data())) if section else set()
    for word in words:
        # The linker keeps MY_ENGINE only as the end of FAST_MY_ENGINE, if it has both.
        for start in re.finditer(rb"^|(?<=[_:])(?=.)", word):
            yield word[start.end() :].decode()
