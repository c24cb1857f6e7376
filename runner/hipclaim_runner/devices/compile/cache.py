"""Compiled code on disk, shared by parallel workers. Losing it costs only time."""

import hashlib
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from hipclaim.util.errors import FileError
from hipclaim.util.files import write_bytes
from hipclaim_runner.devices.compile.source import Source

_FORMAT = "compiled-v1"
_DIGEST_BYTES = hashlib.sha256().digest_size
# After this long, a worker stops waiting for another's compile and does its own.
_LOCK_SECONDS = 30
_MAX_BYTES = 2**30
_MAX_IDLE_SECONDS = 30 * 24 * 3600
# A file used more lately than this may be in another worker's hands, and stays whatever the size.
_MIN_IDLE_SECONDS = 3600
# Entries, files that a compiler reads, their sums and locks, and what a kill leaves of any.
_OUR_NAME = re.compile(
    r"([0-9a-f]{64}|prelude-[0-9a-f]{32})(\.partial-[0-9a-f]{8})?(\.(lock|sum|gch|pch))?"
    r"|\.hipclaim-[0-9a-f]{12}\.tmp"
)

# The path, inode and size of each file that this process has found whole.
_checked: set[tuple[Path, int, int]] = set()


def cache_folder() -> Path:
    return Path(os.environ.get("HIPCLAIM_CACHE") or user_cache_path("hipclaim")) / _FORMAT


def folder_digest(folder: Path) -> str:
    """A digest of a device's own headers, for the `context` of its compiles."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    contents = [(str(path.relative_to(folder)), path.read_bytes()) for path in files]
    return hashlib.sha256(repr(contents).encode()).hexdigest()


def cached(
    source: Source,
    context: Sequence[str],
    build: Callable[[], bytes],
    is_current: Callable[[bytes], bool] = lambda _: True,
) -> bytes:
    """What `build` makes of `source`, from the cache if it is there.

    `context` is all else that the result depends on: compiler, version, target, flags, headers.
    What is known only after a compile is kept in the result, for `is_current` to judge.
    """
    key = source.key()
    if key is None:
        return build()
    entry = cache_folder() / hashlib.sha256(repr((key, *context)).encode()).hexdigest()
    if (content := _load(entry)) is not None and is_current(content):
        return content
    with _turn_to_build(entry):
        if (content := _load(entry)) is None or not is_current(content):
            content = build()
            if source.key() == key:  # Else a file was edited during the compile.
                _store(entry, content)
                _prune(entry.parent)
    return content


def cached_file(name: str, build: Callable[[Path], None]) -> Path:
    """A file that a compiler reads for itself, or an `OSError` if it has nowhere to go."""
    path = cache_folder() / name
    if _is_whole(path):
        return path
    with _turn_to_build(path):
        if not _is_whole(path):
            for leftover in (path, *path.parent.glob(f"{path.stem}.partial-*")):
                _discard(leftover)
            partial = path.with_suffix(f".partial-{os.urandom(4).hex()}{path.suffix}")
            partial.touch()  # Fail before the work, where nothing can be written.
            try:
                build(partial)
                _store(path.with_suffix(".sum"), _checksum(partial))
                partial.replace(path)
            finally:
                _discard(partial)
    return path


@contextmanager
def _turn_to_build(entry: Path) -> Iterator[None]:
    """The lock only saves work: the rename is what keeps entries whole."""
    from filelock import FileLock  # Slow to import, and a warm cache never needs it.

    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(entry.with_suffix(".lock"), timeout=_LOCK_SECONDS))
        yield


def _is_whole(path: Path) -> bool:
    recorded = _load(path.with_suffix(".sum"))
    try:
        status = path.stat()
        identity = path, status.st_ino, status.st_size
        if identity not in _checked and recorded != _checksum(path):
            return False
    except OSError:
        return False
    _checked.add(identity)
    _mark_used(path)
    return True


def _checksum(path: Path) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(2**18):
            checksum = zlib.crc32(piece, checksum)
    return checksum.to_bytes(4)


def _mark_used(path: Path) -> None:
    """Put off the pruning of a file in the cache."""
    with suppress(OSError):
        os.utime(path)


@cache
def _prune(folder: Path) -> None:
    """Once in a process, delete what has long been idle, and the idlest of what does not fit."""
    files = []
    with suppress(OSError):
        for path in (path for path in folder.iterdir() if _OUR_NAME.fullmatch(path.name)):
            with suppress(OSError):  # Other workers prune too.
                status = path.stat()
                files.append((time.time() - status.st_mtime, status.st_size, path))
    total = 0
    for idle, size, path in sorted(files):
        total += size
        if idle > (_MIN_IDLE_SECONDS if total > _MAX_BYTES else _MAX_IDLE_SECONDS):
            with suppress(OSError):
                path.unlink()


def _seal(entry: Path, content: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + content).digest()


def _load(entry: Path) -> bytes | None:
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    _mark_used(entry)
    content = stored[_DIGEST_BYTES:]
    return content if stored[:_DIGEST_BYTES] == _seal(entry, content) else None


def _store(entry: Path, content: bytes) -> None:
    _discard(entry)
    with suppress(FileError):
        write_bytes(entry, _seal(entry, content) + content)


def _discard(path: Path) -> None:
    """Remove whatever is there, if that is possible."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
