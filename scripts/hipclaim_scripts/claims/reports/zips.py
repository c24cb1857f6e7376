"""Reading packed files, within limits on their size and depth. Nothing goes to the disk."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from hipclaim.util.errors import FileError
from hipclaim.util.files import read_stream
from hipclaim.util.limits import GIB, MAX_REPORT_BYTES, MAX_UNZIPPED_BYTES, MAX_ZIP_DEPTH, MIB
from hipclaim_scripts.claims.reports.kinds import HEAD_BYTES, FileKind, kind_of

_FAULTS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)
_STREAMS: dict[FileKind, Any] = {FileKind.GZIP: gzip, FileKind.BZIP2: bz2, FileKind.XZ: lzma}

# A name for messages alone, a kind that is not packed, and the content unless it is `OTHER`.
Member = tuple[Path, FileKind, bytes]


def members_of(file: IO[bytes], path: Path, kind: FileKind) -> Iterator[Member]:
    """The files in a packed file, and in those within it."""
    expanded = 0

    def members(file: IO[bytes], packed: Path, kind: FileKind, depth: int) -> Iterator[Member]:
        nonlocal expanded
        if depth > MAX_ZIP_DEPTH:
            cause = f"lies within {MAX_ZIP_DEPTH} packed files, which is the limit"
            raise FileError(packed, cause)
        try:
            for name, stream in _opened(file, packed, kind):
                inner = kind_of(name, stream.read(HEAD_BYTES))
                stream.seek(0)
                is_read = inner is not FileKind.OTHER
                content = read_stream(stream, name, MAX_REPORT_BYTES) if is_read else b""
                expanded += len(content)
                _check_total(expanded, path)
                if inner.is_packed:
                    yield from members(io.BytesIO(content), name, inner, depth + 1)
                else:
                    yield name, inner, content
        except _FAULTS as error:
            cause = f"cannot be read as a {kind.name.lower()} file: {error}"
            raise FileError(packed, cause) from None

    return members(file, path, kind, depth=1)


def _opened(file: IO[bytes], path: Path, kind: FileKind) -> Iterator[tuple[Path, IO[bytes]]]:
    file.seek(0)
    if kind is FileKind.ZIP:
        yield from _in_zip(file, path)
    elif kind is FileKind.TAR:
        yield from _in_tar(file, path)
    else:
        with _STREAMS[kind].open(file) as stream:
            yield path / path.stem, stream  # As `gunzip` would name it.


def _in_zip(file: IO[bytes], path: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    with zipfile.ZipFile(file) as archive:
        # `zipfile` gives no more of a member than its stated size.
        _check_total(sum(info.file_size for info in archive.infolist()), path)
        for info in archive.infolist():
            written = info.filename.replace("\\", "/")  # As Windows PowerShell writes it.
            # It puts no bound, though, on what one read of another method expands to.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FileError(path, f"{written} is not compressed by deflate: unzip it first")
            if not written.endswith("/"):
                with archive.open(info) as member:
                    yield Path(f"{path}/{written}"), member


def _in_tar(file: IO[bytes], path: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for info in archive:
            if info.isreg() and (member := archive.extractfile(info)):
                yield Path(f"{path}/{info.name}"), member
        # `tarfile` takes a damaged or missing header for the end, and would hide the rest.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE) or any(file.read(MIB)):
            raise tarfile.ReadError("it is cut short or damaged, or several are joined")


def _check_total(size: int, path: Path) -> None:
    if size > MAX_UNZIPPED_BYTES:
        cause = f"expands past the limit of {MAX_UNZIPPED_BYTES // GIB} GiB: unpack it first"
        raise FileError(path, cause)
