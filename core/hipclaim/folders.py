"""Walking a suite's folders, and keeping their links inside the suite."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from hipclaim.errors import FileError
from hipclaim.golden import is_dvc_link
from hipclaim.limits import MAX_FOLDER_LINKS


def walk(top: Path, inside: Sequence[Path]) -> Iterator[tuple[str, list[str]]]:
    """Each folder, as a prefix for names, with its files; in order. Follows links but no loop.

    Names that begin with a dot are left out. A link must lead into one of the folders `inside`.
    """
    links_followed = 0
    for name, folders, files in os.walk(top, onerror=_refuse, followlinks=True):
        folder = Path(name)
        parts = folder.relative_to(top).parts
        if links_followed and any(map(folder.samefile, folder.parents[: len(parts)])):
            folders.clear()
            continue
        for names in (folders, files):
            names[:] = sorted(name for name in names if not name.startswith("."))
        for link in filter(Path.is_symlink, map(folder.joinpath, folders + files)):
            check_link(link, inside)
            links_followed += link.is_dir()
        if links_followed > MAX_FOLDER_LINKS:
            raise FileError(top, f"has more than the limit of {MAX_FOLDER_LINKS} links to folders")
        yield "".join(f"{part}/" for part in parts), files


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


def _refuse(error: OSError) -> NoReturn:
    raise FileError(Path(error.filename), f"cannot be listed: {error.strerror}")
