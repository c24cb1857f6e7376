"""Going through a suite's cases, and collecting the claims that the reports prove."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipclaim.claims.obstacles import other_architecture
from hipclaim.claims.report import Report
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import UNLISTED, Bundle, Entry
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.lane import Lane
from hipclaim_scripts.claims.reports.listing import Refusal
from hipclaim_scripts.commands.harvest.evidence import (
    CurrentCase,
    override_remark,
    refusal_of,
    veto_in,
)
from hipclaim_scripts.commands.harvest.rows_by_case import RowsByLane, rows_by_bundle


@dataclass
class LaneHarvest:
    """What one engine on one target yields. Cases go by their test names."""

    new: list[tuple[str, str]] = field(default_factory=list)  # Each with a remark, or "".
    refused: list[tuple[str, Refusal]] = field(default_factory=list)
    standing: int = 0


@dataclass
class Harvest:
    lanes: dict[Lane, LaneHarvest] = field(default_factory=lambda: defaultdict(LaneHarvest))
    additions: dict[Path, list[Claim]] = field(default_factory=dict)  # By sidecar.
    unread: set[Path] = field(default_factory=set)  # The files that do not load, whole or in part.
    cases_named: int = 0
    cases_found: int = 0


def weigh(suite: Suite, reports: Sequence[Report], min_runs: int) -> Harvest:
    harvest = Harvest()
    # A report's paths are only ever looked up, never opened.
    bundles = {bundle.name: bundle for bundle in suite.bundles()}
    unnamed = dict(bundles)
    for name, by_case in rows_by_bundle(suite, bundles.values(), reports):
        unnamed.pop(name, None)
        harvest.cases_named += len(by_case)
        if name in bundles:
            _weigh_bundle(harvest, suite, bundles[name], by_case, min_runs)
        else:
            for by_lane in by_case.values():
                _refuse(harvest, by_lane, Refusal("not in this suite"))
    for bundle in unnamed.values():  # Only to learn whether it can be read.
        _weigh_bundle(harvest, suite, bundle, {}, min_runs)
    return harvest


def _weigh_bundle(
    harvest: Harvest,
    suite: Suite,
    bundle: Bundle,
    by_case: dict[str | None, RowsByLane],
    min_runs: int,
) -> None:
    entries = {entry.id: entry for entry in suite.entries([bundle])}
    if not bundle.is_sweep:  # Its row may give the file's stem as the id, or none.
        for lane, rows in by_case.pop(None, {}).items():
            by_case[bundle.path.stem].setdefault(lane, []).extend(rows)
    try:
        sidecar = Sidecar.read(bundle.sidecar)
        if (unlisted := entries.get(UNLISTED)) and unlisted.problem:
            raise unlisted.problem
    except FileError as error:
        harvest.cases_found += len(by_case)
        harvest.unread.add(error.path)
        for by_lane in by_case.values():
            _refuse_unread(harvest, by_lane, error)
        return
    for entry in (entry for entry in entries.values() if entry.id not in by_case):
        try:
            entry.load()
        except FileError as error:
            harvest.unread.add(error.path)
    for case_id, by_lane in by_case.items():
        if case_id in entries:
            harvest.cases_found += 1
            _weigh_case(harvest, entries[case_id], sidecar, by_lane, min_runs)
        else:
            _refuse(harvest, by_lane, Refusal("not in this suite"))


def _weigh_case(
    harvest: Harvest, entry: Entry, sidecar: Sidecar, by_lane: RowsByLane, min_runs: int
) -> None:
    try:
        form = CurrentCase.of(entry.load())
    except FileError as error:
        _refuse_unread(harvest, by_lane, error)
        return
    for lane, rows in by_lane.items():
        found, claim = harvest.lanes[lane], Claim(lane.engine, entry.id, lane.arch, lane.platform)
        # Neither a digest nor a log shows that the case has since been limited to other targets.
        elsewhere = other_architecture(form.case, lane.arch)
        refusal = Refusal("skipped", elsewhere.reason) if elsewhere else None
        refusal = refusal or refusal_of(form, rows, min_runs)
        if claim in sidecar:
            found.standing += 1
            if refusal and not elsewhere and (veto := veto_in(form, rows)):
                reason = "claimed already, and the claim stays, but it did not hold: see `retract`"
                found.refused.append((entry.test, Refusal(reason, veto.detail)))
        elif refusal:
            found.refused.append((entry.test, refusal))
        else:
            found.new.append((entry.test, override_remark(form.digest, rows)))
            harvest.additions.setdefault(sidecar.path, []).append(claim)


def _refuse_unread(harvest: Harvest, by_lane: RowsByLane, error: FileError) -> None:
    harvest.unread.add(error.path)
    _refuse(harvest, by_lane, Refusal("does not load", str(error)))


def _refuse(harvest: Harvest, by_lane: RowsByLane, refusal: Refusal) -> None:
    for lane, rows in by_lane.items():
        harvest.lanes[lane].refused.append((rows[0][0].test, refusal))
