"""Opening a log or a trace, plain or gzipped, from a file or a pipe."""

import gzip
import io
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal

import filetype

from hipclaim.util.errors import FileError
from hipclaim.util.files import check_size, decode_text
from hipclaim.util.limits import MAX_TRACE_BYTES, MIB
from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.traces import from_trace
from hipclaim_scripts.workloads.workload import Workload

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_TRACE_KEY = re.compile(r'"(traceEvents|schemaVersion|ph)"\s*:')
_PACKINGS = ("zip", "tar", "gz", "bz2", "xz", "zst", "7z", "rar", "lz4")


class _Peeked(io.RawIOBase):
    """A stream whose start has been looked at, and can still be read."""

    def __init__(self, file: BinaryIO | gzip.GzipFile, name: str) -> None:
        self.name, self.head = name, file.read(MIB)
        self._parts = io.BytesIO(self.head), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        head, rest = self._parts
        data = head.read(len(buffer)) or rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read_workload(
    file: BinaryIO, kind: Literal["log", "trace"] | None = None, leave_out: Sequence[str] = ()
) -> Workload:
    """Without a `kind`, the content tells which it is. What it gives has at least one problem."""
    name = str(getattr(file, "name", "-"))
    path = Path(name)
    try:
        stream = _Peeked(file, name)
        if _packing(stream.head) == "gz":
            stream = _Peeked(gzip.GzipFile(fileobj=stream, mode="rb"), name)
        if packing := _packing(stream.head):
            raise FileError(path, f"is packed as {packing}; unpack it first")
        start = decode_text(stream.head, path, errors="replace")
        is_trace = _JSON.match(start) and _TRACE_KEY.search(start)
        if is_trace and kind == "log":
            raise FileError(path, "is a profiler's trace, not a log; give it to --from-trace")
        read = from_trace if is_trace or kind == "trace" else from_log
        if read is from_trace and path.is_file():  # Reading up to the limit takes a minute.
            check_size(path.stat().st_size, path, MAX_TRACE_BYTES)
        try:
            workload = Workload.of(read(io.BufferedReader(stream)), leave_out)
        except FileError as error:
            if kind or is_trace:
                raise
            raise FileError(
                path, f"does not start as a trace, and as a log it {error.cause}"
            ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FileError(path, f"cannot be read as a gzip file: {error}") from None
    if not workload.size:
        but = ", but for those that are left out" if workload.left_out else ""
        raise FileError(path, f"has no call that computes anything{but}")
    return workload


def _packing(head: bytes) -> str | None:
    archive = filetype.archive_match(head)
    return archive.extension if archive and archive.extension in _PACKINGS else None
