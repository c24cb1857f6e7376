"""Timing a lane, and checking in its report that it did the work."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.process import HIPCLAIM, Finished, timed
from hipclaim.claims.report import Report, Row
from hipclaim.claims.verdict import Outcome


@dataclass(frozen=True)
class Lane:
    process: Finished
    report: Report
    cases: int  # That it was meant to verify.
    may_decline: bool = False  # The suite has ops that the engine lacks.

    @property
    def seconds(self) -> float:
        return self.process.seconds

    @property
    def counts(self) -> str:
        outcomes = Counter(map(_outcome, self.report.rows)).most_common()
        return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)

    @property
    def flaw(self) -> str:
        """Why its time does not count, if so."""
        rows = self.report.rows
        if len(rows) != self.cases or not self.report.end:
            return f"the lane reported {len(rows):,} of {self.cases:,} cases, and then ended"
        if self.report.run.weakened:
            return f"the lane was weakened: {'; '.join(self.report.run.weakened)}"
        if self.may_decline:
            rows = tuple(row for row in rows if row.outcome is not Outcome.DECLINED)
        if unjudged := [row for row in rows if not _is_judged(row)]:
            first = unjudged[0]
            return f"{len(unjudged):,} not verified, such as {first.test}: {first.reason[:300]}"
        return f"the lane exited with {self.process.code}" if self.process.code else ""


def run_lane(
    root: Path,
    name: str,
    cases: int,
    device: str,
    *arguments: str,
    workers: int | None = None,
    watch_memory: bool = False,
    environment: Mapping[str, str] | None = None,
) -> Lane:
    """Leaves NAME.jsonl and NAME.log in the suite's root."""
    report = root / f"{name}.jsonl"
    count = "auto" if workers is None else str(workers)
    flags = ("--device", device, "-n", count, "--report", str(report), *arguments)
    process = timed((*HIPCLAIM, "run", *flags), root, environment, watch_memory)
    report.with_suffix(".log").write_text(process.output)
    if not report.exists() or not (written := Report.read(report)).rows:
        raise process.failure("ran no case")
    return Lane(process, written, cases)


def _is_judged(row: Row) -> bool:
    """A library's known wrong numbers were computed and compared like any others."""
    is_known_wrong = row.outcome is Outcome.WRONG and row.known_failure is not None
    return row.outcome is Outcome.VERIFIED or is_known_wrong


def _outcome(row: Row) -> str:
    return f"{row.outcome} (known)" if row.known_failure else row.outcome
