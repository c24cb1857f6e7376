"""A lane's report: JSON Lines, written as the lane goes, so that a killed lane leaves its part."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from hipclaim.claims.finding_words import worded
from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.claims.invocation import Invocation
from hipclaim.claims.verdict import Gap, Outcome, Verdict
from hipclaim.engine.emulation import emulated_arch
from hipclaim.suite.metadata import EnforcementLevel
from hipclaim.util.errors import FieldError, FileError, being
from hipclaim.util.files import numbered_lines, open_to_grow, parse_json_line, read_text
from hipclaim.util.limits import MAX_REPORT_BYTES, MAX_REPORT_LINE_CHARACTERS
from hipclaim.util.schema import convert

SCHEMA_VERSION = 1
LARGEST_SHARE = 1e30  # JSON has no infinity, so `bound_used` stops here, as it does for a NaN.
STAND_IN = "a stand-in runtime"  # How that cause of being weakened begins.


def names_stand_in(weakened: tuple[str, ...]) -> bool:
    return any(cause.startswith(STAND_IN) for cause in weakened)


class ReportHeader(msgspec.Struct, frozen=True, omit_defaults=True):
    engine: str
    arch: str
    platform: str
    device: str = ""
    commit: str | None = None
    started: str = ""
    id: str = ""  # Tells two runs apart, and a copy of one report from another run.
    kind: str = ""  # The `--device` that opened.
    emulates: str | None = None  # The GPU that the CPU played. No row is evidence about it.
    seed: int | None = None
    config: str | None = None  # The engine's configuration file.
    solver: str | None = None  # What `--solver` gave.
    store: str | None = None  # The tuning store, and a digest of what it held.
    knobs: dict[str, str] = {}  # What `--knob` gave.
    versions: dict[str, str] = {}
    weakened: tuple[str, ...] = ()  # Why this lane is no evidence for a claim.
    tier: str = ""
    categories: str | None = None  # As given.
    reference: str = ""
    invocation: Invocation | None = None  # Older reports have none.

    @property
    def is_stand_in(self) -> bool:
        """Whether it was `--device amd` on the emulator, and so says nothing of its `arch`."""
        return names_stand_in(self.weakened)


class KernelUse(msgspec.Struct, frozen=True):
    """What the compiler gave a kernel."""

    name: str
    vgprs: int  # For each thread. On CDNA the accumulation registers are among them.
    sgprs: int
    shared_bytes: int  # Static, for each block.
    scratch_bytes: int  # For each thread.
    spilled_vgprs: int
    spilled_sgprs: int


class Result(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What running a case records. It knows nothing of claims."""

    outcome: Outcome
    findings: tuple[Finding, ...] = ()  # The first is the cause of the outcome.
    gap: Gap | None = None  # Why it was skipped, or why its pass is no evidence for a claim.
    references: tuple[str, ...] = ()
    used_stored_data: bool = False  # The case has some, and all of it was used.
    solver: str | None = None
    solvers: tuple[str, ...] = ()  # Those that ran, under `--solver all`.
    parameters: str = ""  # The solver's, if they were not left to it.
    knobs: dict[str, int | float | str] = {}  # Those of a plug-in's engine that were set.
    numerics: dict[str, bool | str] = {}
    bound_used: float | None = None  # The largest error, as a share of its bound.
    not_judged: int = 0  # The most output elements that any one fill left unjudged.
    overrides: tuple[str, ...] = ()  # The entries of the configuration that judged the case.
    passed_by_override: bool = False  # The derived bound alone would have failed it.
    warnings: tuple[str, ...] = ()
    kernels: tuple[KernelUse, ...] = ()  # Of the plan, on an offline lane.
    seconds: float = 0.0

    @staticmethod
    def of(outcome: Outcome, why: str, gap: Gap | None = None) -> "Result":
        """For a case that no worker took: it is `invalid`, `not_run` or `skipped`."""
        return Result(outcome=outcome, findings=(Finding(FindingKind(outcome), why),), gap=gap)

    @property
    def reason(self) -> str:
        return worded(self.findings)

    def with_findings(self, *more: Finding) -> "Result":
        return msgspec.structs.replace(self, findings=(*self.findings, *more))


class Row(Result, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    test: str
    reason: str = ""  # Stored, since an older report or a log has no findings to word.
    bundle: str
    case: str | None
    digest: str | None
    formula: str | None = None  # A fingerprint of the user's own ops in the case.
    claimed: bool
    verdict: Verdict | None
    enforcement_level: EnforcementLevel = "full"
    known_failure: str | None = None  # The configured reason.
    offline: bool = False  # Its lane runs nothing, so `built` is as far as a case can get.
    # On an emulated lane: the GPU for which the case is claimed. `claimed` and `verdict` are only
    # ever about the lane's own claim.
    claimed_for: str | None = None


class _LaterRow(Row, frozen=True, forbid_unknown_fields=False):
    """A later version may add keys."""


class End(msgspec.Struct, frozen=True):
    selected: int


class _Header(msgspec.Struct):
    schema_version: Literal[1]
    run: dict[str, Any]


@dataclass(frozen=True)
class Report:
    path: Path
    run: ReportHeader
    rows: tuple[Row, ...]
    end: End | None  # None if the lane was killed.

    @classmethod
    def read(cls, path: Path) -> "Report":
        return cls.parse(read_text(path, MAX_REPORT_BYTES), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> "Report":
        lines = numbered_lines(_without_cut_line(text))
        if (first := next(lines, None)) is None:
            raise FileError(path, "is empty, so it is no lane report")
        run, rows, end = _header(*first, path), [], None
        for number, line in lines:
            if end:
                raise FileError(path, f"line {number} follows the end: give each report a file")
            if isinstance(read := _row_or_end(number, line, path), End):
                end = read
            else:
                rows.append(read)
        return cls(path, run, tuple(rows), end)


_decode_row = msgspec.json.Decoder(Row).decode


def _without_cut_line(text: str) -> str:
    """A lane may be killed in the middle of a write."""
    end = text.rfind("\n") + 1
    if end in (0, len(text)):
        return text
    try:
        msgspec.json.decode(text[end:], type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return text[:end]
    return text


def _header(number: int, line: str, path: Path) -> ReportHeader:
    try:
        run = convert(convert(_parse_line(number, line, path), _Header).run, ReportHeader, "run")
        if run.emulates and run.arch != (wanted := emulated_arch(run.emulates)):
            raise FieldError("run.arch", f"an emulated lane's is {wanted!r}, not {run.arch!r}")
        return run
    except FieldError as error:
        cause = f"line {number} is not the header of a version {SCHEMA_VERSION} report: {error}"
        raise FileError(path, cause) from None


def _row_or_end(number: int, line: str, path: Path) -> Row | End:
    if len(line) <= MAX_REPORT_LINE_CHARACTERS:
        try:
            return _decode_row(line)
        except (msgspec.DecodeError, RecursionError):
            pass  # The slow way tells a later version's key from a typo, and explains more.
    document = _parse_line(number, line, path)
    try:
        if isinstance(document, dict) and "end" in document and "test" not in document:
            return convert(document["end"], End, "end")
        return Row(**msgspec.structs.asdict(convert(document, _LaterRow)))
    except FieldError as error:
        raise FileError(path, f"line {number} is not a row: {error}") from None


def _parse_line(number: int, line: str, path: Path) -> Any:
    if len(line) > MAX_REPORT_LINE_CHARACTERS:
        cause = f"line {number} is longer than the limit of {MAX_REPORT_LINE_CHARACTERS} characters"
        raise FileError(path, cause)
    return parse_json_line(number, line, path)


class ReportWriter:
    def __init__(self, path: Path, run: ReportHeader) -> None:
        self._path = path
        self._file = open_to_grow(path, _line({"schema_version": SCHEMA_VERSION, "run": run}))

    def add(self, row: Row) -> None:
        self._write({"test": row.test} | msgspec.to_builtins(row))

    def end(self, selected: int) -> None:
        self._write({"end": End(selected)})
        self._file.close()

    def _write(self, document: dict[str, Any]) -> None:
        with being("written", self._path):
            self._file.write(_line(document))
            self._file.flush()


def _line(document: dict[str, Any]) -> bytes:
    return msgspec.json.encode(document) + b"\n"
