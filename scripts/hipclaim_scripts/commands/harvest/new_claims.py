"""Going through a suite's cases, and collecting the claims that the reports prove."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipclaim.claims.report import Report
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import UNLISTED, Bundle, Entry
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.lane import Lane
from hipclaim_scripts.claims.reports.listing import Refusal
from hipclaim_scripts.commands.harvest.evidence import Form, override_remark, refusal_of, veto_in
from hipclaim_scripts.commands.harvest.rows_by_case import Testimony, testimony_by_bundle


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


def weigh(suite: Suite, reports: Sequence[Report], min_runs: int) -> Harvest:
    harvest = Harvest()
    # A report's paths are only ever looked up, never opened.
    bundles = {bundle.name: bundle for bundle in suite.bundles()}
    for name, by_case in testimony_by_bundle(suite, bundles.values(), reports):
        harvest.cases_named += len(by_case)
        if name in bundles:
            _weigh_bundle(harvest, suite, bundles[name], by_case, min_runs)
        else:
            for testimony in by_case.values():
                _refuse(harvest, testimony, Refusal("not in this suite"))
    return harvest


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
        form = Form.of(entry.load())
    except FileError as error:
        _refuse(harvest, testimony, Refusal("does not load", str(error)))
        return
    for lane, rows in testimony.items():
        crop, claim = harvest.crops[lane], Claim(lane.engine, entry.id, lane.arch, lane.platform)
        refusal = refusal_of(form, rows, min_runs)
        if claim in sidecar:
            crop.standing += 1
            if refusal and (veto := veto_in(form, rows)):
                reason = "claimed already, and the claim stays, but it did not hold: see `retract`"
                crop.refused.append((entry.test, Refusal(reason, veto.detail)))
        elif refusal:
            crop.refused.append((entry.test, refusal))
        else:
            crop.new.append((entry.test, override_remark(form.digest, rows)))
            harvest.additions.setdefault(sidecar.path, []).append(claim)


def _refuse(harvest: Harvest, testimony: Testimony, refusal: Refusal) -> None:
    for lane, rows in testimony.items():
        harvest.crops[lane].refused.append((rows[0][0].test, refusal))
