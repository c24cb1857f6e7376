"""Which of a plug-in's engines is meant, and the name under which its claims are kept."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from hipclaim.claims.sidecar import Sidecar
from hipclaim.engine.naming import engine_id, hex_name, is_hex_name
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.engines.errors import LibraryError

_MOST_COLONS = 3
_LAST_WORD = re.compile(rb"(?<![\w:.-])([\w:.-]{1,200}+)\0")


def choose_engine(
    ids: list[int], name_of: Callable[[int], str | None], likely: Iterable[str], wanted: str | None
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
        [name] = _named({id: name_of(id) or given}, likely)
        if engine_id(name) != id:
            cause = f"the id of {name} is {hex_name(id)}, and not the hash of that name"
            raise LibraryError(f"{cause}, so hipDNN would drop the engine")
        return id, name
    known = _named(names, likely)
    if wanted is None:
        cause = f"it has {len(known)} engines, so name one after a colon"
    else:
        cause = f"it has no engine {wanted!r}{did_you_mean(wanted, known)}. It has"
    listed = "".join(f"\n  {name}" for name in known)
    if any(map(is_hex_name, known)):
        listed += "\nAn engine that is shown by its id also answers to the name with that hash."
    raise LibraryError(f"{cause}:{listed}")


def likely_names(library: Path, root: Path | None) -> Iterator[str]:
    """What a plug-in that gives only ids may have hashed. Its compiler may have left no text."""
    yield from _words_in(library)
    if root is None or (suite := Suite.at(root)) is None:
        return
    for path in sorted((root / "config").glob("*.toml")):
        yield from _with_colons(path.stem)
    for bundle in suite.bundles():
        with suppress(FileError):  # The lane reports it.
            yield from Sidecar.read(bundle.sidecar).claims


def _named(names: dict[int, str | None], likely: Iterable[str]) -> list[str]:
    words = () if all(names.values()) else likely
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


def _with_colons(stem: str) -> Iterator[str]:
    """The names that a file may be for, since it has an underscore in place of each colon."""
    places = [at for at, letter in enumerate(stem) if letter == "_"][:16]
    for count in range(_MOST_COLONS + 1):
        for colons in combinations(places, count):
            yield "".join(":" if at in colons else letter for at, letter in enumerate(stem))
