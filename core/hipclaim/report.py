"""A lane's report: JSON Lines, written as the lane goes, so that a killed lane leaves its part."""

from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Any, Literal, TypeVar

import msgspec

from hipclaim.errors import FileError
from hipclaim.files import read_text
from hipclaim.metadata import EnforcementLevel
from hipclaim.verdict import Outcome, Verdict

T = TypeVar("T")

SCHEMA_VERSION = 1


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    engine: str
    arch: str
    platform: str
    device: str = ""
    commit: str | None = None
    started: str = ""
    id: str = ""  # Tells two runs apart, and a copy of one report from another run.
    kind: str = ""  # The `--device` that opened.
    seed: int | None = None
    config: str | None = None  # The engine's configuration file.
    solver: str | None = None  # What `--solver` gave.
    store: str | None = None  # The tuning store, and a digest of what it held.
    versions: dict[str, str] = {}
    weakened: tuple[str, ...] = ()  # Why this lane is no evidence for a claim.


class KernelUse(msgspec.Struct, frozen=True):
    """What the compiler gave a kernel."""

    name: str
    vgprs: int  # For each thread. On CDNA the accumulation registers are among them.
    sgprs: int
    shared_bytes: int  # Static, for each block.
    scratch_bytes: int  # For each thread.
    spilled_vgprs: int
    spilled_sgprs: int


class Candidate(msgspec.Struct, frozen=True):
    """One way to compute a problem."""

    solver: str
    id: int | None = None  # Only a `SolverEngine` has ids and parameters.
    parameters: str = ""


class Result(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What running a case records. It knows nothing of claims."""

    outcome: Outcome
    reason: str = ""
    references: tuple[str, ...] = ()
    solver: str | None = None
    solvers: tuple[str, ...] = ()  # Those that ran, under `--solver all`.
    parameters: str = ""  # The solver's, if they were not left to it.
    candidates: tuple[Candidate, ...] = ()  # Only when they are asked for.
    times: tuple[float, ...] = ()  # The seconds that each timed run took.
    numerics: dict[str, bool | str] = {}
    bound_used: float | None = None  # The largest error, as a share of its bound.
    overrides: tuple[str, ...] = ()  # The entries of the configuration that judged the case.
    passed_by_override: bool = False  # The derived bound alone would have failed it.
    warnings: tuple[str, ...] = ()
    kernels: tuple[KernelUse, ...] = ()  # Of the plan, on an offline lane.
    seconds: float = 0.0


class Row(Result, frozen=True, kw_only=True, omit_defaults=True):
    test: str
    bundle: str
    case: str | None
    digest: str | None
    claimed: bool
    verdict: Verdict | None
    enforcement_level: EnforcementLevel = "full"
    known_failure: str | None = None  # The configured reason.
    offline: bool = False  # Its lane runs nothing, so `built` is as far as a case can get.


class End(msgspec.Struct, frozen=True):
    selected: int


class _Header(msgspec.Struct):
    schema_version: Literal[1]
    run: Run


@dataclass(frozen=True)
class Report:
    path: Path
    run: Run
    rows: tuple[Row, ...]
    end: End | None  # None if the lane was killed.

    @classmethod
    def read(cls, path: Path) -> "Report":
        return cls.parse(read_text(path), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> "Report":
        lines = [(at, line) for at, line in enumerate(text.split("\n"), 1) if line.strip()]
        if not lines:
            raise FileError(path, "is empty, so it is no lane report")
        if len(lines) > 1 and not text.endswith("\n") and not _is_json(lines[-1][1]):
            lines.pop()  # The lane was killed in the middle of a write.
        run = _decode(_Header, *lines[0], path).run
        end = None
        if len(lines) > 1 and lines[-1][1].lstrip("{ ").startswith('"end"'):
            end = _decode(dict[str, End], *lines.pop(), path)["end"]
        rows = [_sharing_names(_decode(Row, number, line, path)) for number, line in lines[1:]]
        return cls(path, run, tuple(rows), end)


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


def _is_json(line: str) -> bool:
    try:
        msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _decode(into: type[T], number: int, line: str, path: Path) -> T:
    try:
        return msgspec.json.decode(line, type=into)
    except (msgspec.DecodeError, RecursionError) as error:
        what = f"the header of a version {SCHEMA_VERSION} report" if into is _Header else "a row"
        raise FileError(path, f"line {number} is not {what}: {error}") from None


class ReportWriter:
    def __init__(self, path: Path, run: Run) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("wb")
        except OSError as error:
            raise FileError(path, f"cannot be written: {error.strerror}") from None
        self._write({"schema_version": SCHEMA_VERSION, "run": run})

    def add(self, row: Row) -> None:
        self._write({"test": row.test} | msgspec.to_builtins(row))

    def end(self, selected: int) -> None:
        self._write({"end": End(selected)})
        self._file.close()

    def _write(self, line: dict[str, Any]) -> None:
        try:
            self._file.write(msgspec.json.encode(line) + b"\n")
            self._file.flush()
        except OSError as error:
            raise FileError(self._path, f"cannot be written: {error.strerror}") from None
