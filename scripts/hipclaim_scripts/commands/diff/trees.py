"""The files below a folder, with links followed: in the working tree, and in a commit."""

import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import check_size
from hipclaim.util.git import git, git_records, run_git, top_of
from hipclaim.util.limits import MAX_FILE_BYTES, MAX_STORED_TENSOR_BYTES

_LINK, _SUBMODULE = "120000", "160000"
_MAX_LINKS = 40


def files_on_disk(suite: Suite, top: Path) -> Iterator[tuple[str, str]]:
    """Each file's name below one of the suite's folders, and its real path."""
    for folder, names in suite.walk(top):
        real_folder = os.path.realpath(top / folder)
        for name in names:
            path = f"{real_folder}{os.sep}{name}"
            yield folder + name, os.path.realpath(path) if Path(path).is_symlink() else path


def blob_ids(top: Path, paths: Iterable[str]) -> dict[str, str]:
    """What git would store for each real path, past line-end conversion and other filters."""
    readable = [path for path in dict.fromkeys(paths) if Path(path).is_file()]
    lines = b"".join(_quoted(path.removeprefix(f"{top}{os.sep}")) for path in readable)
    ids = git(top, "hash-object", "--stdin-paths", given=lines).decode().split()
    return dict(zip(readable, ids, strict=True))


def _quoted(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return os.fsencode(f'"{escaped}"\n')


def tracked_paths(top: Path) -> set[str]:
    return {f"{top}{os.sep}{name.replace('/', os.sep)}" for name in git_records(top, "ls-files")}


class Commit:
    """Paths are from the top of the repository, with forward slashes; the top itself is ""."""

    def __init__(self, folder: Path, ref: str) -> None:
        self.top = top_of(folder)
        self.id = self._commit_named(ref)
        self._entries: dict[str, tuple[str, str]] = {}  # Mode and object id.
        self._folders: dict[str, list[str]] = defaultdict(list, {"": []})
        for record in git_records(self.top, "ls-tree", "-r", "-t", self.id):
            details, _, path = record.partition("\t")
            mode, _, object_id = details.split()
            self._entries[path] = mode, object_id
            parent, _, name = path.rpartition("/")
            self._folders[parent].append(name)
        self._link_targets = self.read(i for mode, i in self._entries.values() if mode == _LINK)

    def _commit_named(self, ref: str) -> str:
        if ref.startswith(("-", "^")):
            raise HipclaimError(f"{ref!r} is no revision: none starts with {ref[0]!r}")
        done = run_git(self.top, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
        if done.returncode:
            raise HipclaimError(
                f"{ref!r} names no commit in {self.top}. In a shallow clone, fetch it first."
            )
        return done.stdout.decode().strip()

    def read(self, blobs: Iterable[str]) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(blobs))
        if not wanted:
            return {}
        lines = "".join(f"{blob}\n" for blob in wanted).encode()
        sizes = git(self.top, "cat-file", "--batch-check=%(objectsize)", given=lines).splitlines()
        for blob, size in zip(wanted, sizes, strict=True):
            if not size.isdigit():
                raise HipclaimError(f"git lacks the object {blob} of commit {self.id}: fetch it")
            if int(size) > MAX_FILE_BYTES:
                self._check_large(blob, int(size))
        stream = io.BytesIO(git(self.top, "cat-file", "--batch", given=lines))
        contents = {}
        for blob, size in zip(wanted, sizes, strict=True):
            stream.readline()
            contents[blob] = stream.read(int(size))
            stream.readline()
        return contents

    def _check_large(self, blob: str, size: int) -> None:
        for path, (_, object_id) in self._entries.items():
            if object_id == blob:
                limit = MAX_STORED_TENSOR_BYTES if path.endswith(".bin") else MAX_FILE_BYTES
                check_size(size, Path(f"{self.id[:12]}:{path}"), limit)

    def has(self, path: str) -> bool:
        """Whether there is, or might be, something at this path."""
        real = self._real(path)
        return real is None or real in self._entries

    def blob(self, path: str) -> str | None:
        """Of the file at this path, if git holds one there."""
        mode, object_id = self._entries.get(self._real(path) or "", ("", ""))
        return object_id if mode.startswith("100") else None

    def names_in(self, folder: str) -> list[str]:
        return self._folders.get(real, []) if (real := self._real(folder)) is not None else []

    def files(
        self, path: str, name: str = "", above: frozenset[str] = frozenset()
    ) -> Iterator[tuple[str, str | None]]:
        """Each file's name below this path, and its blob; None where git cannot follow."""
        real = self._real(path)
        if real is None:
            yield name, None
        elif real in self._folders:
            children = [] if real in above else self._folders[real]
            inside = above | {real}
            for child in children:
                if child.startswith("."):
                    continue
                child_path, child_name = _joined(real, child), _joined(name, child)
                mode, object_id = self._entries[child_path]
                if mode.startswith("100"):
                    yield child_name, object_id
                else:
                    yield from self.files(child_path, child_name, inside)
        elif real in self._entries:
            yield name, self._entries[real][1]

    def _real(self, path: str, links: int = 0) -> str | None:
        """With no link in it. None if it enters a submodule, or a link leads to nothing here."""
        real = ""
        for part in path.split("/"):
            if part == "..":
                if not real:
                    return None
                real = real.rpartition("/")[0]
            elif part not in ("", "."):
                parent, real = real, _joined(real, part)
                mode, object_id = self._entries.get(real, ("", ""))
                if mode == _SUBMODULE or (links and not mode):
                    return None
                if mode == _LINK:
                    target = self._link_target(parent, object_id)
                    followed = target and links < _MAX_LINKS and self._real(target, links + 1)
                    if not isinstance(followed, str):
                        return None
                    real = followed
        return real

    def _link_target(self, folder: str, blob: str) -> str | None:
        target = Path(os.fsdecode(self._link_targets[blob]))
        if not target.is_absolute():
            return _joined(folder, target.as_posix())
        return target.relative_to(self.top).as_posix() if target.is_relative_to(self.top) else None


def _joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
