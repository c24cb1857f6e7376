"""Telling reports, logs and packed files from whatever else a CI job leaves."""

import re
import zlib
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from hipclaim.errors import FileError
from hipclaim.files import decode_text

HEAD_BYTES = 4096

_HEADER = re.compile(r'\s*\{[^\n]*"schema_version"\s*:')
_ROW = re.compile(r'\s*\{"test"\s*:[^\n]*"outcome"')  # Such as a later piece of a split report.
_LOG_SUFFIXES = (".log", ".txt")
_MARKUP_SUFFIXES = (".xml", ".html", ".json", ".md")  # They may quote a log, escaped or cut short.
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")


class Kind(Enum):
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
        return self not in (Kind.REPORT, Kind.LOG, Kind.OTHER)


# By their first bytes. A name is that of a format which Python's library does not read.
_PACKINGS: dict[bytes, Kind | str] = {
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": Kind.ZIP,
    rb".{257}ustar[\0 ]": Kind.TAR,
    rb"\x1f\x8b": Kind.GZIP,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": Kind.BZIP2,
    rb"\xfd7zXZ\0|\x5d\0\0..\xff{8}": Kind.XZ,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
    rb"7z\xbc\xaf\x27\x1c": "7z",
    rb"Rar!\x1a\x07": "RAR",
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": "lz4",
    rb"LZIP\x01": "lzip",
    rb"\x89LZO": "lzop",
    rb"\x1f\x9d": "compress",
    rb"\xff\x06\0\0sNaPpY": "snappy",
    rb"MSCF\0\0\0\0": "cab",
    rb"07070[127][0-9A-Fa-f]{70}": "cpio",
    rb"hsqs": "squashfs",
}
# For what has no such mark, or has lost it.
_PACKED_SUFFIXES: dict[str, Kind | str] = {
    **{".zip": Kind.ZIP, ".tar": Kind.TAR, ".gz": Kind.GZIP, ".tgz": Kind.GZIP},
    **{".bz2": Kind.BZIP2, ".xz": Kind.XZ, ".lzma": Kind.XZ},
    **{".zst": "zstd", ".7z": "7z", ".br": "brotli", ".zz": "zlib"},
}


def kind_of(path: Path, head: bytes, named: bool = False) -> Kind:
    """By a file's name and its first bytes. One that the user has named is never `OTHER`.

    Raises `FileError` for one that may hold a report, and cannot be opened.
    """
    suffix, start = path.suffix.lower(), decode_text(head, path, errors="replace")
    if path.name.startswith("._") and not named:  # macOS adds one for each file that it zips.
        return Kind.OTHER
    if (_HEADER.match(start) and '"run"' in start) or _ROW.match(start):
        return Kind.REPORT
    marked = (kind for mark, kind in _PACKINGS.items() if re.match(mark, head, re.DOTALL))
    packing = next(marked, None) or _PACKED_SUFFIXES.get(suffix) or _unmarked(path, head, start)
    if isinstance(packing, str):
        cause = f"is packed ({packing}) and may hold a report: unpack it first, or move it away"
        raise FileError(path, cause)
    if packing:
        return packing
    if suffix == ".jsonl":
        return Kind.REPORT
    if named or suffix in _LOG_SUFFIXES or (suffix not in _MARKUP_SUFFIXES and "\0" not in start):
        return Kind.LOG
    return Kind.OTHER


def _unmarked(path: Path, head: bytes, start: str) -> str | None:
    with suppress(zlib.error):
        if len(zlib.decompressobj().decompress(head, HEAD_BYTES)) >= 64:
            return "zlib"
    *inner, last = path.name.lower().split(".")
    is_text = "\0" not in start and start.count("\ufffd") <= 1  # The head may end in a character.
    if "jsonl" in inner[1:] and f".{last}" not in _PICTURE_SUFFIXES and not is_text:
        return f".{last}"
    return None
