"""What `harvest` and `retract` print of their inputs and their claims. Long lists are grouped."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import NamedTuple

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report
from hipclaim.util.errors import shown
from hipclaim.util.printing import counted, first_few
from hipclaim_scripts.claims.reports.inputs import ReportFiles
from hipclaim_scripts.claims.reports.summaries import LogReport

_EXAMPLES = 10
_MOST_HELD = 200
_LONGEST_FULL_LIST = 20


class Refusal(NamedTuple):
    reason: str  # Shared by many cases.
    detail: str = ""


def describe_report(report: Report) -> str:
    run, results = report.run, counted(len(report.rows), "result")
    start = f"{shown(report.path)}: {Claimant.of(run)}"
    if isinstance(report, LogReport):
        return f"{start}, commit unknown, {results} in a log's summary"
    if report.end is None:
        results += " before the lane was cut short"
    elif len(report.rows) < report.end.selected:
        results += f" for {counted(report.end.selected, 'case')}"
    device = f" ({run.device})" if run.device else ""
    return f"{start}{device}, commit {run.commit or 'unknown'}, {results}"


def caveats(inputs: ReportFiles) -> Iterator[str]:
    if any(log.reports for _, log in inputs.logs):
        yield "Logs have no digest: check that their cases have not changed since they ran."
        yield "Nor do they say which results rest on an override, or used their stored data."
    for path, log in inputs.logs:
        if not log.reports:
            yield f"{shown(path)}: passed over, as this log has no support claim summary in JSON"
        if failed := log.stray_failures:
            effect = "so a veto in every lane of this log" if log.reports else "so no veto"
            yield (
                f"{shown(path)}: no summary names the engine of "
                f"{counted(len(failed), 'failed test')}, {effect}: {first_few(failed, 3)}"
            )
    for path in inputs.passed_over[:_EXAMPLES]:
        yield f"{shown(path)}: passed over, as it is no lane report or test log"
    if rest := inputs.passed_over[_EXAMPLES:]:
        yield f"Passed over {counted(len(rest), 'more file')}."


def list_tests(sign: str, tests: Sequence[str]) -> Iterator[str]:
    """A line for each test; or, if there are many, for each folder of bundles."""
    by_bundle = defaultdict(list)
    for test in sorted(tests):
        bundle, _, case = test.partition(".")
        by_bundle[bundle].append(case)
    for bundle, cases in by_bundle.items():
        if len(tests) <= _LONGEST_FULL_LIST or len(cases) == 1:
            yield from (f"  {sign} {bundle}.{case}" for case in cases)
        else:
            yield f"  {sign} {bundle}: {counted(len(cases), 'case')} ({first_few(cases, 2)})"


class Refusals:
    """How many cases each reason has, and the first few by name. There may be millions."""

    def __init__(self) -> None:
        self._examples: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._dropped: Counter[str] = Counter()

    def add(self, test: str, refusal: Refusal) -> None:
        cases = self._examples[refusal.reason]
        cases.append((test, refusal.detail))
        if len(cases) > _MOST_HELD:
            self._dropped[refusal.reason] += len(cases) - _EXAMPLES
            cases[:] = nsmallest(_EXAMPLES, cases)

    def lines(self, heading: str) -> Iterator[str]:
        for reason, cases in sorted(self._examples.items()):
            count = len(cases) + self._dropped[reason]
            yield f"  {heading} for {counted(count, 'case')}: {reason}"
            for test, detail in nsmallest(_EXAMPLES, cases):
                yield f"      {test}: {detail}".removesuffix(": ")
            if count > _EXAMPLES:
                yield f"      and {count - _EXAMPLES:,} more"
