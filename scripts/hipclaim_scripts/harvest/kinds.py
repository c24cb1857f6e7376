"""Telling reports, logs and zip files from whatever else a CI job leaves."""

import re
from enum import Enum, auto
from pathlib import Path

from hipclaim.files import decode_text

HEAD_BYTES = 4096

_HEADER = re.compile(r'\s*\{[^\n]*"schema_version"\s*:')
_LOG_SUFFIXES = (".log", ".txt")
_MARKUP_SUFFIXES = (".xml", ".html", ".json", ".md")  # They may quote a log, escaped or cut short.


class Kind(Enum):
    ZIP = auto()
    REPORT = auto()
    LOG = auto()  # Perhaps: only its whole text shows that.
    OTHER = auto()


def kind_of(path: Path, head: bytes, named: bool = False) -> Kind:
    """By a file's name and its first bytes. One that the user has named is never `OTHER`."""
    suffix, start = path.suffix.lower(), decode_text(head, path, errors="replace")
    if path.name.startswith("._") and not named:  # macOS adds one for each file that it zips.
        return Kind.OTHER
    if suffix == ".zip" or (named and head.startswith(b"PK")):
        return Kind.ZIP
    if suffix == ".jsonl" or (_HEADER.match(start) and '"run"' in start):
        return Kind.REPORT
    if named or suffix in _LOG_SUFFIXES or (suffix not in _MARKUP_SUFFIXES and "\0" not in start):
        return Kind.LOG
    return Kind.OTHER
