"""Listing the files of a suite, whose links may not lead out of it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hipclaim.suite.golden import is_dvc_link
from hipclaim.util.errors import FileError
from hipclaim.util.limits import MAX_FOLDER_LINKS


def walk(top: Path, inside: Sequence[Path]) -> Iterator[tuple[str, list[str]]]:
    """Each folder, as a prefix for names, with its files; in order. Follows links but no loop.

    Names that begin with a dot are left out. A link must lead into one of the folders `inside`.
    """
    links_followed = 0
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        if links_followed and _is_loop(top, prefix):
            continue
        entries = _listed(f"{top}/{prefix}")
        # The listing tells links from the rest, so no file needs a system call of its own.
        for link in (Path(entry.path) for entry in entries if entry.is_symlink()):
            check_link(link, inside)
            links_followed += link.is_dir()
        if links_followed > MAX_FOLDER_LINKS:
            raise FileError(top, f"has more than the limit of {MAX_FOLDER_LINKS} links to folders")
        yield prefix, [entry.name for entry in entries if not entry.is_dir()]
        waiting += (f"{prefix}{entry.name}/" for entry in reversed(entries) if entry.is_dir())


def _is_loop(top: Path, prefix: str) -> bool:
    folder = top / prefix
    return any(map(folder.samefile, folder.parents[: prefix.count("/")]))


def _listed(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if not e.name.startswith(".")), key=lambda e: e.name)
    except OSError as error:
        raise FileError(Path(folder), f"cannot be listed: {error.strerror}") from None


def check_link(link: Path, inside: Sequence[Path]) -> None:
    real = Path(os.path.realpath(link))
    if not any(real.is_relative_to(os.path.realpath(folder)) for folder in inside):
        problem = f"leads outside the suite, to {real}; copy it in"
    elif not link.exists():
        problem = "leads nowhere; mend it or delete it"
    else:
        return
    if not is_dvc_link(link, real):
        hint = ". A link into DVC's cache needs its pointer's MD5: run dvc pull"
        raise FileError(link, f"is a link that {problem}{hint * (link.suffix == '.bin')}")
