"""Reads the compilation database that CMake, Meson and Bear write."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.files import read_json
from hipclaim_runner.devices.host.hipcc.arguments import expanded, split_words

NAME = "compile_commands.json"
_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
# Of nvcc's options, only these mean the same to hipcc.
_PORTABLE = re.compile(r"(-[DUI]|-isystem|-include|-std)=?(.*)", re.DOTALL)


class _Entry(msgspec.Struct):
    directory: str
    file: str
    arguments: list[str] = []
    command: str = ""


@dataclass(frozen=True)
class Unit:
    """A file, and how it is compiled."""

    path: Path
    words: tuple[str, ...] = ()  # Without the compiler.
    folder: Path = Path()  # In which the compiler runs.
    is_hip: bool = True


def read_units(path: Path) -> list[Unit]:
    """`path` may be the folder that holds it. Only the first entry for each file counts."""
    path = path / NAME if path.is_dir() else path
    try:
        entries = msgspec.convert(read_json(path), list[_Entry])
    except msgspec.ValidationError as error:
        raise FileError(path, f"is no compilation database: {error}") from None
    units: dict[Path, Unit] = {}
    for entry in entries:
        unit = _unit(entry, path)
        units.setdefault(unit.path.resolve(), unit)
    return list(units.values())


def chosen(units: Sequence[Unit], files: Sequence[Path]) -> list[Unit]:
    """Those of these files, or else all that are HIP."""
    if not files:
        return [unit for unit in units if unit.is_hip]
    by_path = {unit.path.resolve(): unit for unit in units}
    for file in files:
        if file.resolve() not in by_path:
            raise HipclaimError(f"{file} is not in the compilation database")
    return [by_path[file.resolve()] for file in files]


def _unit(entry: _Entry, database: Path) -> Unit:
    words = entry.arguments or split_words(entry.command, f"{database}: {entry.file}")
    while words and Path(words[0]).name in _LAUNCHERS:
        words = words[1:]
    if not words:
        raise FileError(database, f"has no command or arguments for {entry.file}")
    if "\0" in "".join([entry.directory, entry.file, *words]):
        raise FileError(database, f"has a NUL character in the entry for {entry.file!r}")
    compiler, folder = Path(words[0]).name, (database.parent / entry.directory).absolute()
    given = folder / entry.file
    path = given.parent.resolve() / given.name  # A link's own folder is where its headers are.
    is_hip = (
        path.suffix in (".hip", ".cu")
        or bool(re.search(r" -x ?(hip|cu)\b", " ".join(words)))
        or (path.suffix not in (".c", ".s", ".S") and bool(re.match("hipcc|hipclaim", compiler)))
    )
    rest = words[1:]
    if compiler == "nvcc":
        files = (f"@{w}" if before == "--options-file" else w for before, w in pairwise(words))
        rest = list(_portable(expanded(list(files), folder)))
    return Unit(path, tuple(rest), folder, is_hip)


def _portable(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        if found := _PORTABLE.fullmatch(word):
            option, value = found[1], found[2] or next(words, "")
            yield from [f"-std={value}"] if option == "-std" else [option, value]
