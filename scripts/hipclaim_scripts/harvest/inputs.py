"""Finding reports and logs in files, folders and zip files. Nothing is unpacked onto the disk."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from hipclaim.errors import FileError
from hipclaim.files import MAX_FILE_BYTES, decode_text
from hipclaim.report import Report
from hipclaim_scripts.harvest.logs import Log

MAX_UNZIPPED_BYTES = 2 * 2**30  # What is read from one INPUT's zip files may expand to.
MAX_ZIP_DEPTH = 3  # A CI service zips its artifacts, even those that are zip files.

_HEAD_BYTES = 4096
_HEADER = re.compile(r'\s*\{[^\n]*"schema_version"\s*:')
_LOG_SUFFIXES = (".log", ".txt")
_MARKUP_SUFFIXES = (".xml", ".html", ".json", ".md")  # They may quote a log, escaped or cut short.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


@dataclass
class Inputs:
    reports: list[Report] = field(default_factory=list)
    logs: list[tuple[Path, Log]] = field(default_factory=list)  # Their reports are among those.
    passed_over: list[Path] = field(default_factory=list)
    _seen: set[Path] = field(default_factory=set)
    _unzipped: int = 0

    @classmethod
    def read(cls, paths: Iterable[Path]) -> "Inputs":
        """Raises `FileError` if one report is unreadable: it might have held a veto."""
        inputs = cls()
        for path in paths:
            before = len(inputs.reports), len(inputs.logs)
            inputs._seen, inputs._unzipped = set(), 0
            inputs._add_path(path, named=True)
            if (len(inputs.reports), len(inputs.logs)) == before:
                cause = "holds no lane report or test log; `hipclaim run --report` writes a report"
                raise FileError(path, cause)
        if not inputs.reports:
            cause = "has no support claim summary in JSON: did the job finish, under `ctest -V`?"
            raise FileError(inputs.logs[0][0], cause)
        return inputs

    def _add_path(self, path: Path, named: bool = False) -> None:
        try:
            if path.is_dir():
                if path.resolve() not in self._seen:
                    self._seen.add(path.resolve())
                    for child in sorted(path.iterdir()):
                        self._add_path(child)
            elif named or path.is_file() or not path.exists():  # Not a stray pipe or socket.
                with path.open("rb") as file:
                    self._add_file(file, path, path.stat().st_size, 0, named)
        except OSError as error:
            raise FileError(path, f"cannot be read: {error.strerror or error}") from None

    def _add_file(self, file: IO[bytes], path: Path, size: int, depth: int, named: bool) -> None:
        head = file.read(_HEAD_BYTES)
        is_zip = path.suffix.lower() == ".zip" or (named and head.startswith(b"PK"))
        start = head.decode(json.detect_encoding(head), errors="replace")
        is_report = _is_report(path, start)
        # macOS adds a `._NAME` of its own for each file that it zips.
        if not named and (
            path.name.startswith("._") or not (is_zip or is_report or _may_be_log(path, start))
        ):
            self.passed_over.append(path)
        elif is_zip and depth == 0 and file.seekable():
            self._add_zip(file, path, depth)
        else:
            data = self._rest(file, head, path, size, depth)
            if is_zip:
                self._add_zip(io.BytesIO(data), path, depth)
            elif is_report:
                self.reports.append(Report.parse(decode_text(data, path), path))
            else:
                self._add_log(data, path)

    def _add_log(self, data: bytes, path: Path) -> None:
        # A test may print any bytes at all.
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
        if log := Log.parse(text, path):
            self.logs.append((path, log))
            self.reports += log.reports
        else:
            self.passed_over.append(path)

    def _rest(self, file: IO[bytes], head: bytes, path: Path, size: int, depth: int) -> bytes:
        self._unzipped += size if depth else 0
        if self._unzipped > MAX_UNZIPPED_BYTES:
            raise FileError(path, f"expands past the limit of {MAX_UNZIPPED_BYTES >> 20} MiB")
        if size <= MAX_FILE_BYTES:
            wanted = size or MAX_FILE_BYTES  # A pipe's size is 0.
            if size and depth == 0 and file.seekable():  # Spares a copy of it all.
                file.seek(0)
                head, wanted = b"", wanted + len(head)
            data = head + file.read(wanted)
            if len(data) <= MAX_FILE_BYTES:
                return data
        raise FileError(path, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")

    def _add_zip(self, file: IO[bytes], path: Path, depth: int) -> None:
        if depth == MAX_ZIP_DEPTH:
            raise FileError(path, f"lies within {MAX_ZIP_DEPTH} zip files, which is the limit")
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    label = Path(f"{path}/{member.filename}")  # For messages alone.
                    # `zipfile` puts no bound on what one read of another method expands to.
                    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise FileError(label, "is not compressed by deflate: unzip it first")
                    if not member.is_dir():
                        with archive.open(member) as inner:
                            self._add_file(inner, label, member.file_size, depth + 1, False)
        except _ZIP_FAULTS as error:
            raise FileError(path, f"cannot be read as a zip file: {error}") from None


def _is_report(path: Path, start: str) -> bool:
    """By its content too, since `--report` takes any name."""
    return path.suffix.lower() == ".jsonl" or bool(_HEADER.match(start) and '"run"' in start)


def _may_be_log(path: Path, start: str) -> bool:
    suffix = path.suffix.lower()
    return suffix in _LOG_SUFFIXES or (suffix not in _MARKUP_SUFFIXES and "\0" not in start)
