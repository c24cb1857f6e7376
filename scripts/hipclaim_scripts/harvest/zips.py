"""Reading packed files within the limits, whatever their headers say. Nothing goes to the disk."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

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

_FAULTS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)
_STREAMS: dict[Kind, Callable[[Any], Any]] = {
    Kind.GZIP: gzip.open,
    Kind.BZIP2: bz2.open,
    Kind.XZ: lzma.open,
}

# A name for messages alone, a kind that is not packed, and the content unless it is `OTHER`.
Member = tuple[Path, Kind, bytes]


def members_of(file: io.BufferedIOBase, path: Path, kind: Kind) -> Iterator[Member]:
    """The files in a packed file, and in those within it."""
    return _Allowance(path, file.seek(0, os.SEEK_END)).members(file, path, kind, depth=1)


class _Allowance:
    """What one packed file may still expand to."""

    def __init__(self, path: Path, size: int) -> None:
        self._path = path
        self._most_bytes = min(max(size * MAX_ZIP_RATIO, ANY_RATIO_BYTES), MAX_UNZIPPED_BYTES)
        self._bytes = self._members = 0

    def members(
        self, file: io.BufferedIOBase, path: Path, kind: Kind, depth: int
    ) -> Iterator[Member]:
        if depth > MAX_ZIP_DEPTH:
            raise FileError(path, f"lies within {MAX_ZIP_DEPTH} packed files, which is the limit")
        unpack = {Kind.ZIP: self._of_zip, Kind.TAR: self._of_tar}.get(kind)
        file.seek(0)
        try:
            inside = unpack(file, path) if unpack else self._of_stream(_STREAMS[kind](file), path)
            for name, inner, content in inside:
                if inner.is_packed:
                    yield from self.members(io.BytesIO(content), name, inner, depth + 1)
                else:
                    yield name, inner, content
        except _FAULTS as error:
            cause = f"cannot be read as a {kind.name.lower()} file: {error}"
            raise FileError(path, cause) from None

    def _of_zip(self, file: io.BufferedIOBase, path: Path) -> Iterator[Member]:
        size = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(_SmallReads(file, path)) as archive:
            if sum(info.compress_size for info in archive.infolist()) > size:
                raise zipfile.BadZipFile("its members overlap")
            for info, name, kind in self._admit(archive, path):
                yield name, kind, b"" if kind is Kind.OTHER else _content(archive, info, name)

    def _of_tar(self, file: Any, path: Path) -> Iterator[Member]:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for info in archive:
                self._count(members=1)
                if info.isreg() and (member := archive.extractfile(info)):
                    yield self._read(member, Path(f"{path}/{info.name}"))
            # `tarfile` takes a damaged or missing header for the end, and would hide the rest.
            file.seek(archive.offset)
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE) or any(file.read(MIB)):
                raise tarfile.ReadError("it is cut short or damaged, or several are joined")

    def _of_stream(self, stream: Any, path: Path) -> Iterator[Member]:
        """Its content is named as `gunzip` would name it, within the file."""
        with stream:
            yield self._read(stream, path / path.stem)

    def _read(self, stream: Any, name: Path) -> Member:
        piece, content = stream.read(HEAD_BYTES), io.BytesIO()
        kind = kind_of(name, piece)
        while piece and kind is not Kind.OTHER:
            self._count(nbytes=content.write(piece))
            check_size(content.tell(), name, MAX_REPORT_BYTES)
            piece = stream.read(MIB)
        return name, kind, content.getvalue()

    def _count(self, members: int = 0, nbytes: int = 0) -> None:
        self._members += members
        self._bytes += nbytes
        if self._members > MAX_ZIP_MEMBERS:
            raise _past_limit(self._path, f"has more members than the limit of {MAX_ZIP_MEMBERS:,}")
        if self._bytes > self._most_bytes:
            limit = f"{self._most_bytes // MIB:,} MiB"
            raise _past_limit(self._path, f"expands past {limit}, the limit for its size")

    def _admit(
        self, archive: zipfile.ZipFile, path: Path
    ) -> list[tuple[zipfile.ZipInfo, Path, Kind]]:
        """Count all before expanding any. `zipfile` gives no more than a member's stated size."""
        self._count(members=len(archive.infolist()))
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
                self._count(nbytes=info.file_size)
            admitted.append((info, name, kind))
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
    return FileError(path, f"{cause}; if you trust it, unpack it first")
