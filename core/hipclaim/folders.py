"""Walking a suite's folders, and keeping their links inside the suite."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hipclaim.errors import FileError
from hipclaim.golden import Golden
from hipclaim.limits import MAX_FOLDER_LINKS


def walk(root: Path, inside: Sequence[Path]) -> Iterator[tuple[str, list[str]]]:
    """Each folder, as a prefix for names, with its files; in order. Follows links but no loop.

    Names that begin with a dot are left out. A link must lead into one of the folders `inside`.
    """
    links_followed = 0
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(root),))]
    while pending:
        prefix, real_paths = pending.pop()
        files, folders, links = _children(f"{root}/{prefix}")
        targets = {name: link_target(root / prefix / name, inside) for name in sorted(links)}
        links_followed += len(links & folders)
        if links_followed > MAX_FOLDER_LINKS:
            raise FileError(root, f"has more than the limit of {MAX_FOLDER_LINKS} links to folders")
        yield prefix, sorted(files)
        for name in sorted(folders, reverse=True):
            real = targets.get(name) or f"{real_paths[-1]}/{name}"
            if real not in real_paths:
                pending.append((f"{prefix}{name}/", (*real_paths, real)))


def link_target(link: Path, inside: Sequence[Path]) -> str:
    real = os.path.realpath(link)
    if not any(Path(real).is_relative_to(os.path.realpath(folder)) for folder in inside):
        problem = f"leads outside the suite, to {real}; copy it in"
    # Reading a file says that it is gone, but a folder that is gone would just seem empty.
    elif link.suffix != ".json" and not link.exists():
        problem = "leads nowhere; mend it or delete it"
    else:
        return real
    if not _is_in_dvc_cache(link, real):
        raise FileError(link, f"is a link that {problem}")
    return real


def _is_in_dvc_cache(link: Path, real: str) -> bool:
    """Whether it is stored data as a pointer beside it has it. The cache may lack it so far."""
    # DVC names a file for its MD5, whose first two digits are a folder.
    address = re.search(r"/([0-9a-f]{2})/([0-9a-f]{30})$", real)
    if link.suffix != ".bin" or not address or link.is_dir():
        return False
    md5 = address[1] + address[2]
    # The case's own, and the one that `dvc add` makes for a single file.
    pointers = (re.sub(r"tensor-?[0-9]+\.bin$", "tensors", link.name), link.name)
    recorded = (Golden(pointer=link.with_name(f"{name}.dvc")).recorded() for name in pointers)
    if not any(sums.get(link.name) == md5 for sums in recorded):
        raise FileError(link, "leads to a file of DVC's that no pointer names; run dvc checkout")
    if Golden(named=(link,)).checksums().get(link.name, md5) != md5:
        raise FileError(link, f"leads to {real}, whose MD5 is not its pointer's; run dvc pull")
    return True


def _children(folder: str) -> tuple[set[str], set[str], set[str]]:
    """The names of its files, of its folders, and of those of either kind that are links."""
    try:
        with os.scandir(folder) as listing:
            children = [child for child in listing if not child.name.startswith(".")]
        links = {child.name for child in children if child.is_symlink()}
        folders = {child.name for child in children if _is_folder(child)}
    except OSError as error:
        raise FileError(Path(folder), f"cannot be listed: {error.strerror}") from None
    return {child.name for child in children} - folders, folders, links


def _is_folder(child: os.DirEntry[str]) -> bool:
    # `is_dir` raises for a link to itself.
    return Path(child.path).is_dir() if child.is_symlink() else child.is_dir()
