"""The support claim summary in one of upstream's logs, as the reports that it amounts to."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report, ReportHeader, Row
from hipclaim.claims.verdict import PASSES, Outcome, Verdict
from hipclaim.suite.bundle import SWEEP_FILE, name_piece
from hipclaim.suite.suite import UPSTREAM_BUNDLES
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import convert
from hipclaim_scripts.claims.reports.gtest import GtestResults

UNNAMED = ""  # The bundle of a row that is known by its test's name alone.

_Depth = Literal["not-reached", "applicable", "buildable", "executed", "verified"]
_DEPTHS = get_args(_Depth)
_PASS_AT = {
    "applicable": Outcome.ACCEPTED,
    "buildable": Outcome.BUILT,
    "executed": Outcome.BUILT,
    "verified": Outcome.VERIFIED,
}
_Engine = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Arch = Annotated[str, msgspec.Meta(pattern=r"^gfx[0-9a-f]+\Z")]
_Platform = Literal["linux", "windows"]


class _RunJson(msgspec.Struct):
    engine: _Engine
    arch: _Arch
    platform: _Platform


class _EntryJson(msgspec.Struct, kw_only=True):
    bundle: str
    case: str | None = None
    cases: Annotated[list[str], msgspec.Meta(min_length=1)] | None = None
    engine: _Engine | None = None
    arch: _Arch | None = None
    platform: _Platform | None = None
    reached: _Depth | None = None
    required: _Depth | None = None
    reason: str = ""
    verdict: str = ""


class _SummaryJson(msgspec.Struct):
    schema_version: Literal[1]
    mode: Literal["enforcing", "warning_only"]
    run: _RunJson
    counters_consistent: bool
    harness_defects: dict[str, int]
    claim_failures: list[_EntryJson]
    failed_in_use: list[_EntryJson]
    unclaimed_support: list[_EntryJson]


class _DocumentJson(msgspec.Struct):
    support_claim_summary: object


class LogReport(Report):
    """What one summary says of one engine on one target. Its rows have no digest."""


def reports_of(text: str, results: GtestResults, path: Path) -> list[LogReport]:
    """`text` follows the summary's heading. Raises `FieldError` if it cannot be trusted."""
    summary = _summary(text)
    if not results.closing:
        raise FieldError("", "GoogleTest's closing line, `N tests ... ran.`, is not before it")
    own = Claimant(summary.run.engine, summary.run.arch, summary.run.platform)
    by_lane: dict[Claimant, list[Row]] = {own: []}
    for entry, row in _rows(summary, results):
        lane = Claimant(
            entry.engine or own.engine, entry.arch or own.arch, entry.platform or own.platform
        )
        by_lane.setdefault(lane, []).append(row)
    # A path outside the root finds no case, so such an entry cannot carry its test's failure.
    vetoed = {
        row.test
        for rows in by_lane.values()
        for row in rows
        if row.outcome not in PASSES and not row.bundle.startswith("/")
    }
    by_lane[own] += [
        failure_of(test, "its test failed") for test in sorted(results.failed() - vetoed)
    ]
    # A run is known by what it printed, times included, so a repeat or a copy is the same run.
    tests = sorted(row.test for rows in by_lane.values() for row in rows if row.bundle != UNNAMED)
    printed = repr((summary, results.closing, [results.times.get(test) for test in tests]))
    run_id = hashlib.sha256(printed.encode()).hexdigest()
    return [
        LogReport(path, ReportHeader(*lane, id=run_id), tuple(rows), None)
        for lane, rows in by_lane.items()
    ]


def _summary(text: str) -> _SummaryJson:
    try:
        document, _ = json.JSONDecoder().raw_decode(text.lstrip())
        given = convert(document, _DocumentJson).support_claim_summary
        summary = convert(given, _SummaryJson, "support_claim_summary")
    except json.JSONDecodeError as error:
        raise FieldError("", f"its JSON is cut short or damaged ({error.msg})") from None
    except (ValueError, RecursionError):
        raise FieldError("", "its JSON is damaged") from None
    if not summary.counters_consistent:
        raise FieldError("counters_consistent", "is false")
    if summary.harness_defects.get("missed_query") != 0:
        raise FieldError("harness_defects.missed_query", "is not 0")
    return summary


def _rows(summary: _SummaryJson, results: GtestResults) -> Iterator[tuple[_EntryJson, Row]]:
    for entry in summary.claim_failures:
        is_broken = entry.verdict == Verdict.CLAIM_BROKEN
        outcome = Outcome.DECLINED if is_broken else Outcome.QUERY_ERROR
        verdict = Verdict.CLAIM_BROKEN if is_broken else Verdict.QUERY_ERRORED
        yield from ((entry, _row(entry, case, outcome, verdict)) for case in _cases(entry))
    for entry in summary.failed_in_use:
        outcome = Outcome.WRONG if entry.reached == "verified" else Outcome.ERROR
        verdict = Verdict.CLAIM_FAILED_IN_USE
        yield from ((entry, _row(entry, case, outcome, verdict)) for case in _cases(entry))
    for entry in summary.unclaimed_support:
        for case in _cases(entry):
            outcome, reason = _judged(entry, results.statuses.get(_test_name(entry, case), set()))
            yield entry, _row(entry, case, outcome, None, reason)


def failure_of(test: str, reason: str) -> Row:
    return Row(
        test=test,
        bundle=UNNAMED,
        case=None,
        digest=None,
        claimed=False,
        verdict=None,
        outcome=Outcome.ERROR,
        reason=reason,
    )


def _judged(entry: _EntryJson, statuses: set[str]) -> tuple[Outcome, str]:
    """The depth `verified` says that outputs were compared. Only the test says if they matched."""
    if "FAILED" in statuses:
        return Outcome.WRONG if entry.reached == "verified" else Outcome.ERROR, "its test failed"
    if statuses != {"OK"}:
        return Outcome.UNVERIFIABLE, f"its test {'was skipped' if statuses else 'has no result'}"
    if not entry.reached or not entry.required:
        return Outcome.UNVERIFIABLE, "the summary does not say how far it got"
    if _DEPTHS.index(entry.reached) < max(_DEPTHS.index(entry.required), 1):
        return Outcome.UNVERIFIABLE, f"it reached {entry.reached}, short of {entry.required}"
    return _PASS_AT[entry.reached], ""


def _cases(entry: _EntryJson) -> list[str | None]:
    return [*entry.cases] if entry.cases else [entry.case]


def _test_name(entry: _EntryJson, case: str | None) -> str:
    *folders, file = entry.bundle.split("/")
    name = case if case is not None and file == SWEEP_FILE else file.removesuffix(".json")
    return f"{'_'.join(map(name_piece, folders[1:]))}.{name_piece(name)}"


def _row(
    entry: _EntryJson, case: str | None, outcome: Outcome, verdict: Verdict | None, reason: str = ""
) -> Row:
    root, _, below = entry.bundle.partition("/")
    return Row(
        test=_test_name(entry, case),
        # No bundle's name starts with a slash, so a path outside the root is never found.
        bundle=below if root == UPSTREAM_BUNDLES and below else f"/{entry.bundle}",
        case=case,
        digest=None,
        claimed=verdict is not None,
        verdict=verdict,
        outcome=outcome,
        reason=reason or entry.reason,
    )
