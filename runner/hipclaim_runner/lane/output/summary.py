"""What a lane tells its user before and after it runs. The report has all that is left out here."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from msgspec import structs

from hipclaim.claims.account import Account, Fate
from hipclaim.claims.finding_words import worded
from hipclaim.claims.report import ReportHeader, Row
from hipclaim.claims.verdict import Gap, Outcome, Verdict
from hipclaim.util.errors import shown
from hipclaim.util.printing import counted, first_line, say
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.output.account import unchecked_lines, ways_out
from hipclaim_runner.lane.output.idle_entries import idle_entries
from hipclaim_runner.lane.output.invocation import Origin, invocation_of
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.rows import fails_as_known, fails_lane, fate_of
from hipclaim_runner.lane.start import Configuration
from hipclaim_runner.lane.totals import Conclusion, Totals
from hipclaim_runner.worker import Identity

_FAILURES_EXPLAINED = 10
_REASON_LINES = 30
_LISTED = 10
_COLOURS = ("green", "red", "yellow")  # By exit status.


def introduce(
    identity: Identity, passed_over: dict[str, str], config: Configuration, cases: int, workers: int
) -> None:
    introduce_device(identity, passed_over, config)
    doing = "Building" if identity.kind == OFFLINE else "Running"
    say(f"{doing} {counted(cases, 'case')} on {identity.engine} with {counted(workers, 'worker')}")


def introduce_device(
    identity: Identity, passed_over: dict[str, str], config: Configuration
) -> None:
    target = identity.target
    several = f", {identity.gpus} GPUs" if identity.gpus > 1 else ""
    called = identity.emulates or identity.arch
    renamed = f", which the engine calls {called}" if called != target.arch else ""
    say(f"Device: {identity.kind}, {target.arch}{renamed} ({identity.device}){several}")
    for kind, cause in passed_over.items():
        say(f"  not {kind}: {first_line(cause)}")
    if config.path:
        say(f"Configuration: {shown(config.path)}")
    for path in config.near_misses:
        say(
            f"Warning: {shown(path)} is not used; is it meant to be {identity.engine}.toml?",
            "yellow",
        )


@dataclass(frozen=True)
class Summary:
    request: LaneRequest
    run: ReportHeader
    claims: Claims
    totals: Totals
    account: Account
    notes: Sequence[str]
    report: Path
    seconds: float

    def show(self, conclusion: Conclusion) -> None:
        rows = sorted(self.totals.rows, key=lambda row: row.test)
        for title, outcome in (("Declined", Outcome.DECLINED), ("Skipped", Outcome.SKIPPED)):
            allowed = (row for row in rows if row.outcome is outcome and not fails_lane(row))
            _by_reason(title, _causes(row for row in allowed if row.gap is not Gap.EMULATOR))
        beyond = (row for row in rows if row.gap is Gap.EMULATOR)
        _by_reason("Not checked, since the emulator cannot run them", _causes(beyond))
        _by_reason("Warnings", ((warning, row) for row in rows for warning in row.warnings))
        self._configuration(rows)
        self._failures()
        _by_reason("Not run", _causes(r for r in rows if r.outcome is Outcome.NOT_RUN))
        say()
        self.show_totals(conclusion)

    def show_totals(self, conclusion: Conclusion) -> None:
        shard = f" of shard {self.request.shard}" if self.request.shard else ""
        say(f"Cases{shard}: {self.totals.describe_cases()}, in {self.seconds:.1f} s")
        if not_judged := self.totals.describe_not_judged():
            say(f"Not judged: {not_judged}")
        self._claims()
        if emulated := self.totals.describe_emulated(self.run.emulates):
            say(emulated)
        self._unclaimed_support()
        for note in self.notes:
            say(f"Note: {note}", "yellow")
        say(f"Report: {shown(self.report)}")
        say(f"{conclusion.headline}: {conclusion.why}", _COLOURS[conclusion.status])

    def _configuration(self, rows: Sequence[Row]) -> None:
        excused = (row for row in rows if fails_as_known(row) and not fails_lane(row))
        _by_reason("Known failures", ((f"{r.outcome}: {r.known_failure}", r) for r in excused))
        overridden = (row for row in rows if row.passed_by_override)
        _by_reason("Passed only by an override", ((", ".join(r.overrides), r) for r in overridden))
        # Neither building nor emulating shows an entry to be needless on the GPU.
        is_real = not (self.totals.offline or self.run.emulates)
        ran = [row for row in rows if is_real and row.gap is not Gap.TIER]
        if idle := idle_entries(self.request.suite, self.request.settings, ran):
            say()
            say("Configuration to review:")
            for line in idle:
                say(f"  {line}")

    def _failures(self) -> None:
        failures = _varied(
            row for row in self.totals.failures if row.outcome is not Outcome.NOT_RUN
        )
        invocation = invocation_of(self.request, self.claims.identity, Origin.here())
        for row in failures[:_FAILURES_EXPLAINED]:
            say()
            say(f"FAILED {row.test}: {fate_of(row)}", "red")
            for line in _capped(row.reason.splitlines(), _REASON_LINES):
                say(f"  {line[:1000]}")
            if advice := self._known_failure_advice(row):
                say(f"  {advice}")
            say(f"  Repeat: {invocation.run_command(row.test)}")
            if row.outcome in (Outcome.WRONG, Outcome.CRASHED) and not row.offline:
                say(f"  Reduce: {invocation.shrink_command(row.test)}")
        if rest := failures[_FAILURES_EXPLAINED:]:
            say()
            say(f"{counted(len(rest), 'more failure')}:", "red")
            _list([f"{row.test}: {fate_of(row)}: {self._gist(row)}" for row in rest])

    def _gist(self, row: Row) -> str:
        return first_line(self._known_failure_advice(row) or row.reason)

    def _known_failure_advice(self, row: Row) -> str | None:
        known = self.request.settings.config.known_failure(row.test, row.solver)
        if known is None or row.known_failure is None:
            return None
        entry = f"{known.label} ({first_line(known.reason)})"
        if row.verdict in (Verdict.CLAIM_CONFIRMED, Verdict.UNCLAIMED_SUPPORT):
            return f"It passes now: remove it from {entry} in {self.run.config}"
        if fails_as_known(row):
            return f"{entry} excuses no claimed case: mend it, or retract the claim"
        return f"{entry} does not excuse the outcome {row.outcome}"

    def _claims(self) -> None:
        account, ours = self.account, self.claims.claimant
        say(f"Claims of {ours}: {account.describe(offline=self.totals.offline)}")
        shallow = (each.row for each in account.having(Fate.TO_LEVEL) if each.row)
        _list(
            [f"not run: {row.test} (enforcement_level {row.enforcement_level})" for row in shallow]
        )
        _list(unchecked_lines(account), rest="in the report or named by `hipclaim verify`")
        if self.request.require_claims:
            _list(list(ways_out(account, self._suite_words())))
            if not account.applying:
                others = sorted(self.claims.ledger.claimants.keys() - {ours})
                _list([f"there are claims of {other}" for other in others], rest="in the sidecars")
        if engines := self.claims.of_other_engines():
            listed = ", ".join(f"{engine} ({count})" for engine, count in engines.items())
            colour = None if account.standings else "yellow"
            say(f"Claims of other engines on this target, not enforced here: {listed}", colour)

    def _unclaimed_support(self) -> None:
        weakened = self.run.weakened
        if weakened:
            say(f"Weakened, so no evidence for a claim: {'; '.join(weakened)}", "yellow")
        short = (r for r in self.totals.rows if r.outcome is Outcome.VERIFIED and r.gap)
        if unproved := _grouped(_causes(row for row in short if not row.claimed)):
            say("Passed, but no evidence for a claim:", "yellow")
            _list(unproved)
        passed = self.totals.with_verdict(Verdict.UNCLAIMED_SUPPORT)
        if not (unclaimed := [row for row in passed if row.known_failure is None]):
            return
        found = f"Unclaimed support: {counted(len(unclaimed), 'case')}"
        if weakened or self.request.starter:
            say(found)
            return
        report = Origin.here().word(self.report)
        words = ["hipclaim", "harvest", report, *self._suite_words(), "--write"]
        say(f"{found}. To record the claims:")
        say(f"  {shlex.join(words)}")

    def _suite_words(self) -> list[str]:
        suite = Origin.here().suite_word(self.request.suite)
        return ["--suite", suite] if suite else []


def _varied(failures: Iterable[Row]) -> list[Row]:
    """In an order that keeps a hundred failures of one kind from hiding the one of another."""
    groups: defaultdict[object, defaultdict[str, list[Row]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in sorted(failures, key=lambda row: row.test):
        groups[row.outcome, row.findings and row.findings[0].kind][row.bundle].append(row)
    return _interleaved(_interleaved(by_bundle.values()) for by_bundle in groups.values())


def _interleaved(groups: Iterable[list[Row]]) -> list[Row]:
    return [row for turn in zip_longest(*groups) for row in turn if row]


def _by_reason(title: str, pairs: Iterable[tuple[str, Row]]) -> None:
    if lines := _grouped(pairs):
        say()
        say(f"{title}:")
        _list(lines)


def _causes(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    """Each row's cause, without the detail that is about the one case."""
    return ((worded([structs.replace(row.findings[0], detail="")]), row) for row in rows)


def _grouped(pairs: Iterable[tuple[str, Row]]) -> list[str]:
    """A line for each distinct reason, with a count of its cases."""
    groups = defaultdict(list)
    for reason, row in pairs:
        groups[reason].append(row.test)
    return [
        f"{len(tests):5}  {first_line(reason)} ({min(tests)}{', ...' if tests[1:] else ''})"
        for reason, tests in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]


def _list(lines: Sequence[str], rest: str = "in the report") -> None:
    for line in _capped(lines, _LISTED, rest):
        say(f"  {line}")


def _capped(lines: Sequence[str], most: int, rest: str = "in the report") -> Sequence[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"... and {len(lines) - most} more, {rest}"]
