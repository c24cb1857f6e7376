"""Compiled code on disk, shared by parallel workers. Losing it costs only time."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from hipclaim_runner.devices.source import Source

_FORMAT = "compiled-v1"
_DIGEST_BYTES = hashlib.sha256().digest_size
# After this long, a worker stops waiting for another's compile and does its own.
_LOCK_SECONDS = 30
_MAX_BYTES = 2**30
_MAX_IDLE_SECONDS = 30 * 24 * 3600
# A file used more lately than this may be in another worker's hands, and stays whatever the size.
_MIN_IDLE_SECONDS = 3600


def cache_folder() -> Path:
    return Path(os.environ.get("HIPCLAIM_CACHE") or user_cache_path("hipclaim")) / _FORMAT


def folder_digest(folder: Path) -> str:
    """A digest of a device's own headers, for the `context` of its compiles."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    contents = [(str(path.relative_to(folder)), path.read_bytes()) for path in files]
    return hashlib.sha256(repr(contents).encode()).hexdigest()


def cached(source: Source, context: Sequence[str], build: Callable[[], bytes]) -> bytes:
    """What `build` makes of `source`, from the cache if it is there.

    `context` is all else that the result depends on: compiler, version, target, flags, headers.
    """
    key = source.key()
    if key is None:
        return build()
    entry = cache_folder() / hashlib.sha256(repr((key, *context)).encode()).hexdigest()
    if (content := _load(entry)) is not None:
        return content
    from filelock import FileLock  # Slow to import, and a warm cache never needs it.

    with ExitStack() as held:
        # The lock only saves work: the rename is what keeps entries whole.
        with suppress(OSError, NotImplementedError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(entry.with_suffix(".lock"), timeout=_LOCK_SECONDS))
        if (content := _load(entry)) is None:
            content = build()
            if source.key() == key:  # Else a file was edited during the compile.
                _store(entry, content)
                _prune(entry.parent)
    return content


def mark_used(path: Path) -> None:
    """Put off the pruning of a file in the cache."""
    with suppress(OSError):
        os.utime(path)


@cache
def _prune(folder: Path) -> None:
    """Once in a process, delete what has long been idle, and the idlest of what does not fit."""
    files = []
    with suppress(OSError):
        for path in folder.iterdir():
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
    mark_used(entry)
    content = stored[_DIGEST_BYTES:]
    return content if stored[:_DIGEST_BYTES] == _seal(entry, content) else None


def _store(entry: Path, content: bytes) -> None:
    partial = entry.with_suffix(f".{os.urandom(8).hex()}.partial")
    try:
        partial.write_bytes(_seal(entry, content) + content)
        partial.replace(entry)
    except OSError:
        with suppress(OSError):
            partial.unlink()
