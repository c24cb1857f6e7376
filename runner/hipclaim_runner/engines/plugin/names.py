"""Which of a plug-in's engines is meant, and the name under which its claims are kept."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from hipclaim.claims.sidecar import Sidecar
from hipclaim.engine.naming import engine_id, hex_name, is_hex_name
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.engines.errors import LibraryError


def choose_engine(
    engines: Mapping[int, str | None], wanted: str | None, suite: Path | None
) -> tuple[int, str]:
    """Its id and its name. `engines` has the names that the plug-in gives."""
    chosen = [id for id, name in engines.items() if wanted is None or wanted == name]
    if wanted and not chosen and (id := engine_id(wanted)) in engines:
        if not is_hex_name(wanted):
            return id, engines[id] or wanted
        chosen = [id]
    if len(chosen) == 1:
        return next(iter(_named({chosen[0]: engines[chosen[0]]}, suite).items()))
    names = list(_named(engines, suite).values())
    if wanted is None:
        cause = f"it has {len(names)} engines, so name one after a colon"
    elif chosen:
        cause = f"{len(chosen)} of its engines have that name, so give an id"
        names = list(map(hex_name, chosen))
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
    yield from (path.stem for path in sorted((root / "config").glob("*.toml")))
    for bundle in suite.bundles():
        with suppress(FileError):  # The lane reports it.
            yield from Sidecar.read(bundle.sidecar).claims
