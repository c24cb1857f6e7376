"""A suite's defaults for the command line: `hipclaim.toml`."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from hipclaim.engine.naming import file_in
from hipclaim.suite.categories import Categories
from hipclaim.suite.suite import PROJECT_FILE, TIERS
from hipclaim.util.errors import FieldError, FileError, in_file, shown
from hipclaim.util.files import is_present, read_toml
from hipclaim.util.schema import convert
from hipclaim.util.spelling import did_you_mean, mistyped

Word = Annotated[str, msgspec.Meta(min_length=1)]


class _Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: int | None = None
    engine: Word | None = None
    tier: Word | None = None
    ops: tuple[Word, ...] = ()


class Project:
    """What the file in this suite's top folder sets; nothing, if there is none."""

    def __init__(self, root: Path) -> None:
        self._path = root / PROJECT_FILE
        self._document = _read(self._path) if is_present(self._path) else _Document(1)

    def tier(self) -> str | None:
        return self._document.tier

    def refuse_misspelt_tier(self) -> None:
        """One that resembles none of the suite's may be of a file that `--categories` gives."""
        if (tier := self.tier()) is None or tier in TIERS:
            return
        tiers = Categories.find(self._path.parent).tiers
        if tier not in tiers and (meant := mistyped(tier, tiers)):
            cause = f"tier: no tier is called {tier!r} (did you mean {meant!r}?)"
            raise FileError(self._path, cause)

    def engine(self) -> str | None:
        """As `--engine` would give it from the current folder."""
        if (file := self.engine_file()) is None:
            return self._document.engine
        name, member = file
        return self._file("engine", name) + (f":{member}" if member else "")

    def engine_file(self) -> tuple[str, str | None] | None:
        """If the engine is a file: its path from the suite, and the member that is named."""
        return file_in(self._document.engine or "", self._path.parent)

    def ops_as_written(self) -> tuple[str, ...]:
        return self._document.ops

    def ops(self) -> list[str]:
        return [self._file("ops", name) for name in self._document.ops]

    def _file(self, key: str, name: str) -> str:
        path = self._path.parent / name
        if not is_present(path):
            others = (p.name for p in path.parent.glob("*")) if is_present(path.parent) else ()
            cause = f"{key}: there is no file {name!r}{did_you_mean(path.name, others)}"
            raise FileError(self._path, f"{cause}; paths start from this file's folder")
        text = shown(path)
        return f"./{text}" if text.startswith("-") else text


def _read(path: Path) -> _Document:
    with in_file(path):
        return _parse(read_toml(path))


def _parse(document: dict[str, Any]) -> _Document:
    version = document.get("version", 1)
    if isinstance(version, int) and version != 1:
        raise FieldError("version", f"is {version!r}, and this hipclaim reads only version 1")
    parsed = convert(document, _Document)
    if parsed.version is None:
        raise FieldError("", "needs the line version = 1")
    return parsed
