"""Finding reports and logs in files, folders and packed files."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from sys import intern

import msgspec

from hipclaim.claims.report import Report, Row
from hipclaim.util.errors import FileError
from hipclaim.util.files import decode_text, read_bytes, read_stream
from hipclaim.util.limits import MAX_REPORT_BYTES
from hipclaim_scripts.claims.reports.kinds import HEAD_BYTES, FileKind, kind_of
from hipclaim_scripts.claims.reports.logs import Log
from hipclaim_scripts.claims.reports.zips import Member, members_of


@dataclass
class ReportFiles:
    reports: list[Report] = field(default_factory=list)
    logs: list[tuple[Path, Log]] = field(default_factory=list)  # Their reports are among those.
    passed_over: list[Path] = field(default_factory=list)

    @classmethod
    def read(cls, paths: Iterable[Path]) -> "ReportFiles":
        inputs = cls()
        for report in inputs.each(paths):
            inputs.reports.append(replace(report, rows=tuple(map(_sharing_names, report.rows))))
        return inputs

    def each(self, paths: Iterable[Path]) -> Iterator[Report]:
        """One at a time, not kept. Raises `FileError` if one is unreadable: it may hold a veto."""
        count = 0
        for path in paths:
            before = count, len(self.logs)
            for member in _files_at(path, set(), named=True):
                for report in self._reports_in(*member):
                    count += 1
                    yield report
            if (count, len(self.logs)) == before:
                cause = "holds no lane report or test log; `hipclaim run --report` writes a report"
                raise FileError(path, cause)
        if not count:
            cause = "has no support claim summary in JSON: did the job finish, under `ctest -V`?"
            raise FileError(self.logs[0][0], cause)

    def _reports_in(self, path: Path, kind: FileKind, data: bytes) -> Sequence[Report]:
        if kind is FileKind.REPORT:
            return [Report.parse(decode_text(data, path), path)]
        if kind is FileKind.LOG and (log := Log.decode(data, path)):
            self.logs.append((path, log))
            return log.reports
        self.passed_over.append(path)
        return []


def _sharing_names(row: Row) -> Row:
    """Every lane's report names the same cases, and copies would double the memory."""
    return msgspec.structs.replace(
        row,
        test=intern(row.test),
        bundle=intern(row.bundle),
        case=row.case and intern(row.case),
        digest=row.digest and intern(row.digest),
        reason=intern(row.reason),
        solver=row.solver and intern(row.solver),
        references=tuple(map(intern, row.references)),
    )


def _files_at(path: Path, seen: set[Path], named: bool = False) -> Iterator[Member]:
    try:
        if path.is_dir():
            if path.resolve() not in seen:
                seen.add(path.resolve())
                for child in sorted(path.iterdir()):
                    yield from _files_at(child, seen)
        elif path.is_file() or not path.exists():
            yield from _files_in(path, named)
        elif named:  # Not a stray pipe or socket.
            yield from _files_piped(path)
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror or error}") from None


def _files_in(path: Path, named: bool) -> Iterator[Member]:
    with path.open("rb") as file:
        kind = kind_of(path, file.read(HEAD_BYTES), named)
        if kind.is_packed:
            yield from members_of(file, path, kind)
        else:
            yield path, kind, b"" if kind is FileKind.OTHER else read_bytes(path, MAX_REPORT_BYTES)


def _files_piped(path: Path) -> Iterable[Member]:
    with path.open("rb") as pipe:
        data = read_stream(pipe, path, MAX_REPORT_BYTES)
    kind = kind_of(path, data[:HEAD_BYTES], named=True)
    return members_of(io.BytesIO(data), path, kind) if kind.is_packed else [(path, kind, data)]
