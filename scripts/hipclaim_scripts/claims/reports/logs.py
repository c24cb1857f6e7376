"""Reading upstream's CI logs: undoing what CI services, shells and CTest add to the output."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hipclaim.claims.claimant import Claimant
from hipclaim.engine.emulation import LOG_MARK
from hipclaim.util.errors import FieldError, FileError
from hipclaim.util.files import decode_text
from hipclaim_scripts.claims.reports.gtest import GtestResults
from hipclaim_scripts.claims.reports.summaries import LogReport, failure_of, reports_of

_COLOUR = re.compile(r"(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]")  # `gh` spells the escape out, as ^[.
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# `gh run view --log` puts the job and the step before the time, and GitLab a stream after it.
_LINE = re.compile(
    rf"""
    ^(?: (?: (?P<job>[^\t\n]*) \t [^\t\n]* \t )? \[? {_TIME} \]? (?:[ ][0-9a-f]{{2}}[OE])? [ ]* )?
    (?: (?P<ctest_number>\d+) : (?:[ ]|$) )?
    (?P<text>.*) \n?
    """,
    re.MULTILINE | re.VERBOSE,
)
_GITLAB_CONTINUATION = re.compile(rf"\n{_TIME} [0-9a-f]{{2}}[OE]\+")
_HEADING = re.compile(r"==== SUPPORT CLAIM SUMMARY \([^()]*\) ====$")
_SIGN_OF_TESTS = re.compile(r"\[ RUN      \]|\[       OK \]|\[={10}\]|% tests passed|Test +#\d")
_STARTED = "[ RUN      ]"
_SUMMARY = "SUPPORT CLAIM SUMMARY"


@dataclass(frozen=True)
class Log:
    reports: list[LogReport]
    stray_failures: list[str]  # Tests that failed with no summary to name their engine.

    @classmethod
    def decode(cls, data: bytes, path: Path) -> "Log | None":
        text = decode_text(data, path, errors="replace")
        # A part in another encoding would go unread, and its failures with it.
        for mark in (_STARTED, _SUMMARY):
            if data.replace(b"\0", b"").count(mark.encode()) > text.count(mark):
                cause = "mixes UTF-8 and UTF-16, as PowerShell's >> can, or lacks a byte-order mark"
                raise FileError(path, f"{cause}: save each run's output apart, as UTF-8")
        return cls.parse(text, path)

    @classmethod
    def parse(cls, text: str, path: Path) -> "Log | None":
        """None if this is no test log. Raises `FileError` if any summary cannot be trusted."""
        # A browser copies spaces as no-break ones, and logs that were joined keep their marks.
        text = _COLOUR.sub("", text).replace("\xa0", " ").replace("\ufeff", "")
        if _SUMMARY not in text and not _SIGN_OF_TESTS.search(text):
            return None
        if LOG_MARK in text:
            cause = "was made on hipclaim's emulator, so it says nothing of the GPU that it names"
            raise FileError(path, f"{cause}; leave this log out")
        streams = _streams(_GITLAB_CONTINUATION.sub("", text))
        reports = [report for stream in streams for report in stream.reports(path)]
        stray = sorted({test for stream in streams for test in stream.results.failed()})
        # Any of this log's lanes may be the one in which they failed.
        vetoes = tuple(failure_of(t, "its test failed, in a run with no summary") for t in stray)
        return cls([replace(r, rows=r.rows + vetoes) for r in _distinct(reports)], stray)


@dataclass
class _Summary:
    line_number: int
    results: GtestResults  # Those before it.
    text: io.StringIO = field(default_factory=io.StringIO)  # Up to the next summary.


@dataclass
class _Stream:
    """The output of one CTest test in one job."""

    results: GtestResults = field(default_factory=GtestResults)
    summaries: list[_Summary] = field(default_factory=list)

    def note(self, line_number: int, line: str) -> None:
        if _HEADING.search(line):
            self.summaries.append(_Summary(line_number, self.results))
            self.results = GtestResults()
        else:
            self.results.note(line)
            if self.summaries:
                self.summaries[-1].text.write(f"{line}\n")

    def reports(self, path: Path) -> Iterator[LogReport]:
        for summary in self.summaries:
            try:
                yield from reports_of(summary.text.getvalue(), summary.results, path)
            except FieldError as error:
                cause = f"the summary at line {summary.line_number} cannot be trusted: {error}"
                raise FileError(path, f"{cause}; leave this log out, or get it whole") from None


def _streams(text: str) -> list[_Stream]:
    """Lines with no CTest number make one more stream."""
    streams: dict[tuple[str | None, str | None], _Stream] = defaultdict(_Stream)
    for number, line in enumerate(_LINE.finditer(text), 1):
        streams[line["job"], line["ctest_number"]].note(number, line["text"].rstrip())
    return list(streams.values())


def _distinct(reports: list[LogReport]) -> list[LogReport]:
    """CTest prints a failed test's output a second time."""
    by_content = {
        (
            report.run.id,
            Claimant.of(report.run),
            *(f"{r.test} {r.outcome}" for r in report.rows),
        ): report
        for report in reports
    }
    return sorted(by_content.values(), key=lambda report: (Claimant.of(report.run), report.run.id))
