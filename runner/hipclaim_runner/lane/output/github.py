"""What a lane adds on GitHub Actions: annotations on sidecars, and a step summary."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hipclaim.claims.account import Account, Fate
from hipclaim.claims.report import ReportHeader, Row
from hipclaim.claims.verdict import FAULTS, Outcome
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, shown
from hipclaim.util.files import read_text
from hipclaim.util.printing import encodable, first_line, harmless, printable, say
from hipclaim_runner.lane.output.account import label_of
from hipclaim_runner.lane.output.header import Header
from hipclaim_runner.lane.rows import outcome_words
from hipclaim_runner.lane.totals import Conclusion, Totals

_MOST_ANNOTATIONS = 10  # GitHub shows no more errors for one step.
_MOST_ROWS = 50
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def publish(
    suite: Suite, run: Header, totals: Totals, account: Account, conclusion: Conclusion
) -> None:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    broken = sorted((row for row in totals.failures if row.verdict in FAULTS), key=lambda r: r.test)
    for row in broken[:_MOST_ANNOTATIONS]:
        print(encodable(_annotation(suite, run, row)), flush=True)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write("\n".join(["", *_summary(run, totals, account, conclusion), ""]))
        except OSError as error:
            say(f"Warning: the step summary {path} cannot be written: {error.strerror}", "yellow")


def _annotation(suite: Suite, run: ReportHeader, row: Row) -> str:
    sidecar, properties = suite.bundle(row.bundle).sidecar, {}
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    with suppress(ValueError):  # A file outside the workspace has no page to be annotated on.
        properties["file"] = sidecar.resolve().relative_to(workspace).as_posix()
        properties["line"] = str(_line_of_claim(sidecar, run, row))
    properties["title"] = f"{row.verdict}: {run.engine} on {run.arch}, {run.platform}"
    listed = ",".join(
        f"{key}={harmless(value).translate(_IN_PROPERTY)}" for key, value in properties.items()
    )
    message = harmless(f"{row.test}: {row.outcome}: {row.reason[:2000]}")
    return f"::error {listed}::{message.translate(_IN_MESSAGE)}"


def _line_of_claim(sidecar: Path, run: ReportHeader, row: Row) -> int:
    """That of the case's id, or of a single graph's architecture, under this engine."""
    try:
        text = read_text(sidecar)
    except FileError:
        return 1
    wanted = rf"{_quoted(row.case)}(?!\s*:)" if row.case else _quoted(run.arch)
    found = re.search(rf"{_quoted(run.engine)}\s*:.*?{wanted}", text, re.DOTALL)
    return text.count("\n", 0, found.end()) + 1 if found else 1


def _quoted(name: str) -> str:
    return re.escape(json.dumps(name))


def _summary(
    run: Header, totals: Totals, account: Account, conclusion: Conclusion
) -> Iterator[str]:
    shard = f", shard {run.shard}" if run.shard else ""
    lane = f"{run.engine} on {run.arch}, {run.platform} ({run.kind}{shard})"
    yield f"### {conclusion.headline}: {_text(lane)}\n"
    yield f"- {_text(conclusion.why)}"
    yield f"- Cases: {_text(totals.describe_cases())}"
    if not_judged := totals.describe_not_judged():
        yield f"- Not judged: {not_judged}"
    yield f"- Claims: {account.describe(offline=totals.offline)}"
    if emulated := totals.describe_emulated(run.emulates):
        yield f"- {_text(emulated)}"
    for path, why in account.unread[:_MOST_ROWS]:
        yield f"- Not read: {_text(f'{shown(path)}: {first_line(why)}')}"
    if run.weakened:
        yield f"- Weakened, so no evidence for a claim: {_text('; '.join(run.weakened))}"
    failures = sorted(totals.failures, key=lambda row: (row.outcome is Outcome.NOT_RUN, row.test))
    yield from _table("Failed", [(r.test, outcome_words(r), r.verdict, r.reason) for r in failures])
    unenforced = (
        (each.test, label_of(each), each.row.verdict if each.row else None, each.reason)
        for each in account.having(Fate.NOT_ENFORCED)
    )
    yield from _table("Claim not enforced", list(unenforced))


def _table(title: str, rows: Sequence[tuple[str, str, str | None, str]]) -> Iterator[str]:
    if not rows:
        return
    yield f"\n| {title} | Outcome | Verdict | Reason |\n| --- | --- | --- | --- |"
    for test, outcome, verdict, reason in rows[:_MOST_ROWS]:
        yield f"| {' | '.join(map(_text, (test, outcome, verdict or '', first_line(reason))))} |"
    if rest := rows[_MOST_ROWS:]:
        yield f"\nThere are {len(rest)} more."


def _text(text: str) -> str:
    """Markdown lets a backslash take the meaning from any punctuation."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", printable(text).replace("\n", " "))
