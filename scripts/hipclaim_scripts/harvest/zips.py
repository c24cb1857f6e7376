"""Reading zip files within the limits, whatever their headers say. Nothing goes onto the disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from hipclaim.errors import FileError
from hipclaim.files import check_size, read_stream
from hipclaim.limits import (
    ANY_RATIO_BYTES,
    MAX_REPORT_BYTES,
    MAX_UNZIPPED_BYTES,
    MAX_ZIP_DEPTH,
    MAX_ZIP_INDEX_BYTES,
    MAX_ZIP_MEMBERS,
    MAX_ZIP_RATIO,
    MIB,
)
from hipclaim_scripts.harvest.kinds import HEAD_BYTES, Kind, kind_of

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError)

# A name for messages alone, a kind that is never `ZIP`, and the content unless it is `OTHER`.
Member = tuple[Path, Kind, bytes]


def members_of(file: io.BufferedIOBase, path: Path) -> Iterator[Member]:
    """The files in a zip file, and in those within it."""
    return _Allowance(path, file.seek(0, os.SEEK_END)).members(file, path, depth=1)


class _Allowance:
    """What one zip file may still expand to."""

    def __init__(self, path: Path, size: int) -> None:
        self._path = path
        self._most_bytes = min(max(size * MAX_ZIP_RATIO, ANY_RATIO_BYTES), MAX_UNZIPPED_BYTES)
        self._bytes = self._members = 0

    def members(self, file: io.BufferedIOBase, path: Path, depth: int) -> Iterator[Member]:
        if depth > MAX_ZIP_DEPTH:
            raise FileError(path, f"lies within {MAX_ZIP_DEPTH} zip files, which is the limit")
        size = file.seek(0, os.SEEK_END)
        try:
            with zipfile.ZipFile(_SmallReads(file, path)) as archive:
                if sum(info.compress_size for info in archive.infolist()) > size:
                    raise zipfile.BadZipFile("its members overlap")
                for info, name, kind in self._admit(archive, path):
                    if kind is Kind.OTHER:
                        yield name, kind, b""
                    elif kind is Kind.ZIP:
                        inner = io.BytesIO(_content(archive, info, name))
                        yield from self.members(inner, name, depth + 1)
                    else:
                        yield name, kind, _content(archive, info, name)
        except _ZIP_FAULTS as error:
            raise FileError(path, f"cannot be read as a zip file: {error}") from None

    def _admit(
        self, archive: zipfile.ZipFile, path: Path
    ) -> list[tuple[zipfile.ZipInfo, Path, Kind]]:
        """Count all before expanding any. `zipfile` gives no more than a member's stated size."""
        self._members += len(archive.infolist())
        if self._members > MAX_ZIP_MEMBERS:
            raise _past_limit(self._path, f"has more members than the limit of {MAX_ZIP_MEMBERS:,}")
        admitted = []
        for info in archive.infolist():
            written = info.filename.replace("\\", "/")  # As Windows PowerShell writes it.
            if written.endswith("/"):
                continue
            name = Path(f"{path}/{written}")
            # `zipfile` puts no bound on what one read of another method expands to.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FileError(name, "is not compressed by deflate: unzip it first")
            with archive.open(info) as member:
                kind = kind_of(name, member.read(HEAD_BYTES))
            if kind is not Kind.OTHER:
                check_size(info.file_size, name, MAX_REPORT_BYTES)
                self._bytes += info.file_size
            admitted.append((info, name, kind))
        if self._bytes > self._most_bytes:
            limit = f"{self._most_bytes // MIB:,} MiB"
            raise _past_limit(self._path, f"expands past {limit}, the limit for its size")
        return admitted


class _SmallReads:
    """`zipfile` reads the list of members at once, and unpacks it before they can be counted."""

    def __init__(self, file: io.BufferedIOBase, path: Path) -> None:
        self._file, self._path = file, path
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > MAX_ZIP_INDEX_BYTES:
            limit = f"{MAX_ZIP_INDEX_BYTES // MIB} MiB"
            raise _past_limit(self._path, f"its list of members is past the limit of {limit}")
        return self._file.read(size)


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: Path) -> bytes:
    with archive.open(info) as member:
        return read_stream(member, name, MAX_REPORT_BYTES)


def _past_limit(path: Path, cause: str) -> FileError:
    return FileError(path, f"{cause}; if you trust it, unzip it first")
