"""Going through a suite's cases, and collecting the claims that the reports prove."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.obstacles import other_architecture
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import UNLISTED, Bundle, Entry
from hipclaim.suite.outline import Outline
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.reports.listing import Refusal, Refusals
from hipclaim_scripts.commands.harvest.evidence import (
    CurrentCase,
    override_remark,
    refusal_of,
    veto_in,
)
from hipclaim_scripts.commands.harvest.rows_by_case import CaseRows, GatheredRows, RowsByLane


@dataclass
class LaneHarvest:
    """What one engine on one target yields. Cases go by their test names."""

    new: list[str] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)  # On some of those.
    refused: Refusals = field(default_factory=Refusals)
    standing: int = 0


class NewClaims:
    """The new claims of one sidecar. A first harvest may have millions, so each takes one slot."""

    def __init__(self) -> None:
        self.ids: dict[Claimant, list[str]] = defaultdict(list)

    def __iter__(self) -> Iterator[Claim]:
        for (engine, arch, platform), ids in self.ids.items():
            yield from (Claim(engine, case_id, arch, platform) for case_id in ids)


@dataclass
class Harvest:
    lanes: dict[Claimant, LaneHarvest] = field(default_factory=lambda: defaultdict(LaneHarvest))
    additions: dict[Path, NewClaims] = field(default_factory=lambda: defaultdict(NewClaims))
    unread: set[Path] = field(default_factory=set)  # The files that do not load, whole or in part.
    cases_named: int = 0
    cases_found: int = 0


def weigh(rows: GatheredRows, min_runs: int) -> Harvest:
    harvest, suite = Harvest(), rows.suite
    # A report's paths are only ever looked up, never opened.
    bundles = {bundle.name: bundle for bundle in rows.bundles}
    for name, by_case in rows.by_bundle.items():
        harvest.cases_named += len(by_case)
        if name in bundles:
            _weigh_bundle(harvest, suite, bundles[name], by_case, min_runs)
        else:
            for case_rows in by_case.values():
                _refuse(harvest, case_rows.by_lane(), Refusal("not in this suite"))
    for name, bundle in bundles.items():
        if name not in rows.by_bundle and not _looks_sound(bundle):
            _weigh_bundle(harvest, suite, bundle, {}, min_runs)  # To learn what cannot be read.
    return harvest


def _looks_sound(bundle: Bundle) -> bool:
    """Whether its files have the right form. Loading each case is for `verify`."""
    outline = Outline.of(bundle)
    return bool(outline and outline.cases() and Sidecar.looks_sound(bundle.sidecar))


def _weigh_bundle(
    harvest: Harvest,
    suite: Suite,
    bundle: Bundle,
    by_case: dict[str | None, CaseRows],
    min_runs: int,
) -> None:
    entries = {entry.id: entry for entry in suite.entries([bundle])}
    if not bundle.is_sweep and None in by_case:  # Its id may be the file's stem, or none.
        by_case[bundle.path.stem].extend(by_case.pop(None))
    try:
        sidecar = Sidecar.read(bundle.sidecar)
        if (unlisted := entries.get(UNLISTED)) and unlisted.problem:
            raise unlisted.problem
    except FileError as error:
        harvest.cases_found += len(by_case)
        harvest.unread.add(error.path)
        for case_rows in by_case.values():
            _refuse_unread(harvest, case_rows.by_lane(), error)
        return
    others = [entry for entry in entries.values() if entry.id not in by_case]
    is_sound = others and _looks_sound(bundle) and not any(entry.problem for entry in others)
    for entry in () if is_sound else others:
        try:
            entry.load()
        except FileError as error:
            harvest.unread.add(error.path)
    for case_id, case_rows in by_case.items():
        by_lane = case_rows.by_lane()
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
                found.refused.add(entry.test, Refusal(reason, veto.detail))
        elif refusal:
            found.refused.add(entry.test, refusal)
        else:
            found.new.append(entry.test)
            if remark := override_remark(form.digest, rows):
                found.remarks[entry.test] = remark
            harvest.additions[sidecar.path].ids[lane].append(entry.id)


def _refuse_unread(harvest: Harvest, by_lane: RowsByLane, error: FileError) -> None:
    harvest.unread.add(error.path)
    _refuse(harvest, by_lane, Refusal("does not load", str(error)))


def _refuse(harvest: Harvest, by_lane: RowsByLane, refusal: Refusal) -> None:
    for lane, rows in by_lane.items():
        harvest.lanes[lane].refused.add(rows[0][0].test, refusal)
