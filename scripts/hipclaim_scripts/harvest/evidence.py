"""Deciding which claims a set of reports proves. In doubt, a case stays unclaimed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from hipclaim.bundle import UNLISTED, Bundle, Entry
from hipclaim.case import DIGEST_VERSION, Case
from hipclaim.config import EngineConfig, config_path
from hipclaim.errors import FileError, shown
from hipclaim.report import Report, Row, Run
from hipclaim.sidecar import PLATFORMS, Claim, Sidecar
from hipclaim.suite import Suite
from hipclaim.verdict import FAILED_IN_USE, Outcome, is_deep_enough
from hipclaim_scripts._wording import counted
from hipclaim_scripts.harvest.logs import UNNAMED, LogReport

_PASSES = frozenset({Outcome.VERIFIED, Outcome.BUILT, Outcome.ACCEPTED})
# Any other outcome is a veto, so that one which is added later errs on the safe side.
_HARMLESS = _PASSES | {Outcome.SKIPPED, Outcome.NOT_RUN}


class Lane(NamedTuple):
    engine: str
    arch: str
    platform: str

    @classmethod
    def of(cls, run: Run) -> "Lane":
        return cls(run.engine, run.arch, run.platform)

    def __str__(self) -> str:
        return f"{self.engine} on {self.arch} {self.platform}"


class Source(NamedTuple):
    name: str  # Its path, as messages give it.
    run_id: str
    can_prove: bool
    is_log: bool

    def speaks_of(self, row: Row, digest: str) -> bool:
        """Whether its row is of the case as it is now. A log has no digest, and is trusted."""
        return self.is_log or row.digest == digest


# What the reports say of one case, by lane.
Testimony = dict[Lane, list[tuple[Row, Source]]]
# What one report says of one bundle.
Excerpt = tuple[Lane, Source, list[Row]]


class Refusal(NamedTuple):
    reason: str  # Shared by many cases.
    detail: str = ""


@dataclass
class Crop:
    """What one engine on one target yields. Cases go by their test names."""

    new: list[tuple[str, str]] = field(default_factory=list)  # Each with a remark, or "".
    refused: list[tuple[str, Refusal]] = field(default_factory=list)
    standing: int = 0


@dataclass
class Harvest:
    crops: dict[Lane, Crop] = field(default_factory=lambda: defaultdict(Crop))
    additions: dict[Path, list[Claim]] = field(default_factory=dict)  # By sidecar.
    cases_named: int = 0
    cases_found: int = 0


def objection_to(run: Run) -> str | None:
    """Why this lane can prove no claim, if so."""
    if run.weakened:
        return f"the lane was weakened ({'; '.join(run.weakened)}), though its failures still veto"
    if run.kind == "offline":
        return "an offline lane runs nothing, though its failures and declines still veto"
    return None


def weigh(suite: Suite, reports: Sequence[Report], min_runs: int) -> Harvest:
    harvest = Harvest()
    # A report's paths are only ever looked up, never opened.
    bundles = {bundle.name: bundle for bundle in suite.bundles()}
    by_test = _failed_by_name(suite, bundles, reports)
    for name, excerpts in _excerpts(suite, reports, by_test).items():
        by_case = _testimony(excerpts)
        harvest.cases_named += len(by_case)
        if name in bundles:
            _weigh_bundle(harvest, suite, bundles[name], by_case, min_runs)
        else:
            for testimony in by_case.values():
                _refuse(harvest, testimony, Refusal("not in this suite"))
    return harvest


def _failed_by_name(
    suite: Suite, bundles: dict[str, Bundle], reports: Iterable[Report]
) -> dict[str, Entry]:
    """The cases that a log's rows may mean, where they give only a test's name."""
    rows = (row for report in reports for row in report.rows if row.bundle == UNNAMED)
    prefixes = {row.test.partition(".")[0] for row in rows}
    entries = suite.entries(b for b in bundles.values() if b.test_prefix in prefixes)
    return {entry.test: entry for entry in entries}


def _excerpts(
    suite: Suite, reports: Iterable[Report], by_test: dict[str, Entry]
) -> dict[str, list[Excerpt]]:
    """By bundle."""
    excerpts = defaultdict(list)
    for report in reports:
        run, lane = report.run, _checked_lane(report)
        # With no id, reports that have the same header count as one run.
        run_id = run.id or msgspec.json.encode(run, order="sorted").decode()
        is_log = isinstance(report, LogReport)
        source = Source(shown(report.path), run_id, not objection_to(run), is_log)
        by_bundle = defaultdict(list)
        for row in _admitted_rows(suite, report):
            if not is_log or row.bundle != UNNAMED:
                by_bundle[row.bundle].append(row)
            elif entry := by_test.get(row.test):  # Upstream also has tests that are no bundle's.
                by_bundle[entry.bundle.name].append(msgspec.structs.replace(row, case=entry.id))
        for bundle, rows in by_bundle.items():
            excerpts[bundle].append((lane, source, rows))
    return excerpts


def _testimony(excerpts: Iterable[Excerpt]) -> dict[str | None, Testimony]:
    """By case id."""
    by_case: dict[str | None, Testimony] = defaultdict(dict)
    for lane, source, rows in excerpts:
        for row in rows:
            by_case[row.case].setdefault(lane, []).append((row, source))
    return by_case


def _admitted_rows(suite: Suite, report: Report) -> Iterator[Row]:
    """With the known failures that the suite has now, which the lane may not have read."""
    run = report.run
    path = config_path(suite.root, run.engine)
    config = EngineConfig.read(path) if path else EngineConfig()
    config = config.for_target(f"{run.arch}\n{run.device}", run.platform)
    for row in report.rows:
        # A weakened lane's passes and declines are not those of the engine as it is.
        if run.weakened and row.outcome not in FAILED_IN_USE:
            continue
        known = config.known_failures and config.known_failure(row.test, row.solver)
        if known and row.known_failure is None and row.outcome in _PASSES:
            yield msgspec.structs.replace(row, known_failure=known.reason)
        else:
            yield row


def _checked_lane(report: Report) -> Lane:
    lane = Lane.of(report.run)
    if not lane.engine.strip():
        raise FileError(report.path, "run.engine: is empty")
    if not lane.arch.strip() or ":" in lane.arch:
        cause = f"{lane.arch!r} is no architecture: give it up to the first colon"
        raise FileError(report.path, f"run.arch: {cause}")
    if lane.platform not in PLATFORMS:
        cause = f"a claim is for {' or '.join(PLATFORMS)}, not {lane.platform!r}"
        raise FileError(report.path, f"run.platform: {cause}")
    return lane


def _weigh_bundle(
    harvest: Harvest,
    suite: Suite,
    bundle: Bundle,
    by_case: dict[str | None, Testimony],
    min_runs: int,
) -> None:
    entries = {entry.id: entry for entry in suite.entries([bundle])}
    if not bundle.is_sweep:  # Its row may give the file's stem as the id, or none.
        for lane, rows in by_case.pop(None, {}).items():
            by_case[bundle.path.stem].setdefault(lane, []).extend(rows)
    sidecar = Sidecar.read(bundle.sidecar)
    if (unlisted := entries.get(UNLISTED)) and unlisted.problem:
        raise unlisted.problem
    for case_id, testimony in by_case.items():
        if case_id in entries:
            harvest.cases_found += 1
            _weigh_case(harvest, entries[case_id], sidecar, testimony, min_runs)
        else:
            _refuse(harvest, testimony, Refusal("not in this suite"))


def _weigh_case(
    harvest: Harvest, entry: Entry, sidecar: Sidecar, testimony: Testimony, min_runs: int
) -> None:
    try:
        case = entry.load()
        digest = case.digest()
    except FileError as error:
        _refuse(harvest, testimony, Refusal("does not load", str(error)))
        return
    for lane, rows in testimony.items():
        crop, claim = harvest.crops[lane], Claim(lane.engine, entry.id, lane.arch, lane.platform)
        refusal = _refusal(case, digest, rows, min_runs)
        if claim in sidecar:
            crop.standing += 1
            if refusal and (veto := _veto(digest, rows)):
                reason = "claimed already, and the claim stays, but it did not hold: see `retract`"
                crop.refused.append((entry.test, Refusal(reason, veto.detail)))
        elif refusal:
            crop.refused.append((entry.test, refusal))
        else:
            crop.new.append((entry.test, _override_remark(digest, rows)))
            harvest.additions.setdefault(sidecar.path, []).append(claim)


def _refuse(harvest: Harvest, testimony: Testimony, refusal: Refusal) -> None:
    for lane, rows in testimony.items():
        harvest.crops[lane].refused.append((rows[0][0].test, refusal))


def _refusal(
    case: Case, digest: str, rows: list[tuple[Row, Source]], min_runs: int
) -> Refusal | None:
    """Why these rows, all of one lane, do not prove a claim on the case; None if they do."""
    if case.metadata.expected_rejection:
        return Refusal("an expected_rejection is never claimed")
    if veto := _veto(digest, rows):
        return veto
    level = case.metadata.enforcement_level  # The suite's, whatever a row says.
    runs = {
        source.run_id
        for row, source in rows
        if source.can_prove and source.speaks_of(row, digest) and is_deep_enough(row.outcome, level)
    }
    if len(runs) >= min_runs:
        return None
    if runs:
        return Refusal(f"passed in {counted(len(runs), 'run')}, and --min-runs is {min_runs}")
    row, source = next(((r, s) for r, s in rows if s.speaks_of(r, digest)), rows[0])
    if row.outcome in (Outcome.SKIPPED, Outcome.NOT_RUN):
        return Refusal(row.outcome.replace("_", " "), row.reason)
    if not source.speaks_of(row, digest):
        changed = "changed since the lane ran: its digest differs"
        return Refusal(changed if row.digest else "the report gives no digest")
    if not source.can_prove:
        return Refusal("only an offline lane took it")
    return Refusal(f"only {row.outcome}, and its enforcement_level is {level}")


def _veto(digest: str, rows: list[tuple[Row, Source]]) -> Refusal | None:
    for row, source in rows:
        if row.outcome in _HARMLESS and row.known_failure is None:
            continue
        # A failure is set aside only if it is known to be that of another form of the case.
        if row.digest != digest and (row.digest or "").startswith(f"{DIGEST_VERSION}:"):
            continue
        return _vetoed(row.outcome, row.known_failure, row.reason, source.name)
    return None


@lru_cache(maxsize=2**10)  # Thousands of cases are declined for one reason.
def _vetoed(outcome: Outcome, known_failure: str | None, reason: str, source: str) -> Refusal:
    what = outcome if known_failure is None else "known failure"
    why = (known_failure or reason).partition("\n")[0]
    detail = f"{what} in {source}" + (f": {why}" if why else "")
    return Refusal("declined" if what is Outcome.DECLINED else "vetoed by a failure", detail)


def _override_remark(digest: str, rows: list[tuple[Row, Source]]) -> str:
    judged = [r for r, _ in rows if (r.overrides or r.passed_by_override) and r.digest == digest]
    if not judged:
        return ""
    names = ", ".join(sorted({name for row in judged for name in row.overrides}))
    if any(row.passed_by_override for row in judged):
        return f"rests on an override: {names}".removesuffix(": ")
    return f"judged by an override that it does not need: {names}"
