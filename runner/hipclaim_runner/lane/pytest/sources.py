"""The files that an engine's kernels may come from, to compare with another machine's.

Nothing lists them, so these are all the sources in the suite and in the engine's own folder.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from hipclaim.engine.naming import library_in
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.git import run_git
from hipclaim_runner.engines.python_class import folders_of
from hipclaim_runner.lane.request import LaneRequest

_SUFFIXES = {
    *(".py", ".hip", ".cu", ".cuh", ".cl", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp"),
    *(".hxx", ".inc", ".inl", ".s", ".asm", ".ptx", ".ll", ".mlir", ".co", ".hsaco", ".cubin"),
}
# A folder with one of these was made on its machine, and its files may say so.
_MADE_THERE = {"pyvenv.cfg", "conda-meta", "CMakeCache.txt"}

# By the number of its place in `_places`, and its path from there.
Digests = dict[tuple[int, bytes], str]


def digests_of(request: LaneRequest) -> Digests:
    return {
        (number, os.fsencode(path.relative_to(place))): digest
        for number, place in enumerate(_places(request))
        for path in (_sources_in(place) if place.is_dir() else [place])
        if (digest := _digest(path))
    }


def require_same(theirs: Digests, request: LaneRequest) -> None:
    """A file that only one machine has is taken for a stray one."""
    places = dict(enumerate(_places(request)))
    for (number, name), digest in theirs.items():
        if number in places:
            path = places[number] / os.fsdecode(name)
            if _digest(path) not in (digest, None):
                raise HipclaimError(f"its copy of {shown(path)} differs")


def _places(request: LaneRequest) -> list[Path]:
    engine = request.spec.engine or ""
    library = library_in(engine)
    return [request.suite.root, *([Path(library[0])] if library else folders_of(engine))]


def _sources_in(top: Path) -> Iterator[Path]:
    ignored = _ignored_in(top)
    for name, folders, files in os.walk(top):
        folder = Path(name)
        if folder != top and _MADE_THERE.intersection(folders + files):
            folders.clear()
            continue
        for names in (folders, files):
            names[:] = sorted(n for n in names if n[0] != "." and folder / n not in ignored)
        yield from (folder / file for file in files if Path(file).suffix.lower() in _SUFFIXES)


def _ignored_in(top: Path) -> set[Path]:
    """By git, unless it ignores all of it, as it does an installed package."""
    try:
        listing = run_git(top, "ls-files", "-z", "-oi", "--exclude-standard", "--directory").stdout
    except HipclaimError:
        return set()
    return {top / os.fsdecode(name) for name in listing.split(b"\0")}


def _digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    except OSError:
        return None
