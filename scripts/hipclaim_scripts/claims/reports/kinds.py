"""Telling reports, logs and packed files from whatever else a CI job leaves."""

import re
from enum import Enum, auto
from pathlib import Path

import filetype

from hipclaim.util.errors import FileError
from hipclaim.util.files import decode_text

HEAD_BYTES = 4096

_HEADER = re.compile(r'\s*\{[^\n]*"schema_version"\s*:')
_ROW = re.compile(r'\s*\{"test"\s*:[^\n]*"outcome"')  # Such as a later piece of a split report.
_LOG_SUFFIXES = ("log", "txt")
_MARKUP_SUFFIXES = ("xml", "html", "json", "md")  # They may quote a log, escaped or cut short.


class FileKind(Enum):
    ZIP = auto()
    TAR = auto()
    GZIP = auto()
    BZIP2 = auto()
    XZ = auto()
    REPORT = auto()
    LOG = auto()  # Perhaps: only its whole text shows that.
    OTHER = auto()

    @property
    def is_packed(self) -> bool:
        return self not in (FileKind.REPORT, FileKind.LOG, FileKind.OTHER)


# By suffix: the packings that Python's library reads, and those that it does not.
_READ = {
    "zip": FileKind.ZIP,
    "tar": FileKind.TAR,
    "gz": FileKind.GZIP,
    "tgz": FileKind.GZIP,
    "bz2": FileKind.BZIP2,
    "xz": FileKind.XZ,
    "lzma": FileKind.XZ,
}
_UNREAD = {"7z", "br", "cab", "cpio", "lz", "lz4", "lzo", "rar", "squashfs", "sz", "z", "zst", "zz"}


def kind_of(path: Path, head: bytes, named: bool = False) -> FileKind:
    """By a file's name and its first bytes. One that the user has named is never `OTHER`.

    Raises `FileError` for one that may hold a report, and cannot be opened.
    """
    suffix, start = path.suffix[1:].lower(), decode_text(head, path, errors="replace")
    if path.name.startswith("._") and not named:  # macOS adds one for each file that it zips.
        return FileKind.OTHER
    plain = start.replace("\0", "")  # So a report in UTF-16 with no mark is not passed over.
    if (_HEADER.match(plain) and '"run"' in plain) or _ROW.match(plain):
        return FileKind.REPORT
    archive = filetype.archive_match(head)
    marked = archive.extension.lower() if archive else ""
    packing = marked if marked in {*_READ, *_UNREAD} else suffix
    if packing in _READ:
        return _READ[packing]
    is_binary = "\0" in start or start.count("\ufffd") > len(start) / 10
    # A packing that has no mark of its own shows only by its content, and by the name.
    may_be_report = ".jsonl" in path.name.lower() or "." not in path.name
    if packing in _UNREAD or (is_binary and may_be_report and not filetype.guess(head)):
        raise FileError(path, "may be a packed report: unpack it first, or move it away")
    if suffix == "jsonl":
        return FileKind.REPORT
    if named or suffix in _LOG_SUFFIXES or (suffix not in _MARKUP_SUFFIXES and "\0" not in start):
        return FileKind.LOG
    return FileKind.OTHER
