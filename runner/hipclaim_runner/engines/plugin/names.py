"""Which of a plug-in's engines is meant, and the name under which its claims are kept."""

from collections.abc import Iterator, Mapping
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


def choose_engine(
    engines: Mapping[int, str | None], wanted: str | None, suite: Path | None
) -> tuple[int, str]:
    """Its id and its name. `engines` has the names that the plug-in gives."""
    chosen = [
        id
        for id, name in engines.items()
        if wanted in (None, name) or engine_id(wanted or "") == id
    ]
    if len(chosen) == 1:
        [id] = chosen
        given = None if wanted is None or is_hex_name(wanted) else wanted
        name = _named({id: engines[id] or given}, suite)[id]
        if engine_id(name) != id:
            cause = f"the id of {name} is {hex_name(id)}, and not the hash of that name"
            raise LibraryError(f"{cause}, so hipDNN would drop the engine")
        return id, name
    names = list(_named(engines, suite).values())
    if wanted is None:
        cause = f"it has {len(names)} engines, so name one after a colon"
    else:
        cause = f"it has no engine {wanted!r}{did_you_mean(wanted, names)}. It has"
    listed = "".join(f"\n  {name}" for name in names)
    if any(map(is_hex_name, names)):
        listed += "\nAn engine that is shown by its id also answers to the name with that hash."
    raise LibraryError(f"{cause}:{listed}")


def _named(engines: Mapping[int, str | None], suite: Path | None) -> dict[int, str]:
    names = dict(engines)
    known = _names_in(suite)
    while not all(names.values()) and (name := next(known, None)) is not None:
        if not is_hex_name(name) and names.get(id := engine_id(name), name) is None:
            names[id] = name
    return {id: name or hex_name(id) for id, name in names.items()}


def _names_in(root: Path | None) -> Iterator[str]:
    if root is None or (suite := Suite.at(root)) is None:
        return
    for path in sorted((root / "config").glob("*.toml")):
        yield from _with_colons(path.stem)
    for bundle in suite.bundles():
        with suppress(FileError):  # The lane reports it.
            yield from Sidecar.read(bundle.sidecar).claims


def _with_colons(stem: str) -> Iterator[str]:
    """The names that a file may be for, since it has an underscore in place of each colon."""
    places = [at for at, letter in enumerate(stem) if letter == "_"][:16]
    for count in range(_MOST_COLONS + 1):
        for colons in combinations(places, count):
            yield "".join(":" if at in colons else letter for at, letter in enumerate(stem))
