"""`hipclaim harvest`: add the claims that lane reports and upstream's CI logs prove."""

from collections.abc import Iterator
from pathlib import Path

import click

from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.printing import counted, first_few, say
from hipclaim_scripts.claims.reports.inputs import ReportFiles
from hipclaim_scripts.claims.reports.listing import (
    caveats,
    describe_report,
    list_tests,
)
from hipclaim_scripts.claims.sidecars import rewrite_sidecars
from hipclaim_scripts.commands.harvest.evidence import objection_to
from hipclaim_scripts.commands.harvest.new_claims import Harvest, weigh
from hipclaim_scripts.commands.harvest.rows_by_case import GatheredRows
from hipclaim_scripts.options import suite_option


@click.command("harvest")
@click.argument(
    "paths", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@suite_option
@click.option("--write", is_flag=True, help="Add the claims to the sidecars.")
@click.option(
    "--min-runs",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Claim only what passed in this many distinct runs. Default: 1.",
)
def command(paths: tuple[Path, ...], suite_folder: Path, write: bool, min_runs: int) -> None:
    """Claim the cases that passed in lane reports or upstream's CI logs.

    Each INPUT is a report, a log, or a folder or packed file of them. Prints the claims; only
    --write changes a sidecar. No claim is ever removed, and the overview is left alone.
    If a bundle cannot be read, it goes on with the rest, and exits 1.
    """
    suite = Suite.find(suite_folder)
    inputs, rows, can_prove = ReportFiles(), GatheredRows(suite), False
    for report in inputs.each(paths):
        say(describe_report(report))
        if objection := objection_to(report.run):
            say(f"    Refused as evidence: {objection}.")
        can_prove |= not objection
        rows.add(report)
    say(caveats(inputs))
    if not can_prove:
        raise HipclaimError("none of these lanes can prove a claim")
    harvest = weigh(rows, min_runs)
    say(_describe_lanes(harvest))
    if harvest.cases_named and not harvest.cases_found:
        raise HipclaimError(f"no case of these reports is in the suite {suite.root}: see --suite")
    if write:
        rewrite_sidecars(suite, harvest.additions)
    say(["", _conclusion(harvest, write)])
    if harvest.unread:
        files = first_few(sorted(map(shown, harvest.unread)))
        say(f"error: what cannot be read in {files} keeps the claims that it has.", err=True)
        say("    To see why, run `hipclaim verify`.", err=True)
        raise SystemExit(1)


def _describe_lanes(harvest: Harvest) -> Iterator[str]:
    for lane, found in sorted(harvest.lanes.items()):
        yield ""
        yield f"{lane}: {counted(len(found.new), 'new claim')}, {found.standing:,} claimed already"
        yield from list_tests("+", [test for test in found.new if test not in found.remarks])
        # However many there are: a reviewer has to weigh each.
        yield from (f"  + {test}  ({remark})" for test, remark in sorted(found.remarks.items()))
        yield from found.refused.lines("No claim added")


def _conclusion(harvest: Harvest, written: bool) -> str:
    if not harvest.additions:
        return "No new claims."
    claims = counted(sum(len(found.new) for found in harvest.lanes.values()), "claim")
    sidecars = counted(len(harvest.additions), "sidecar")
    if written:
        return f"Added {claims} to {sidecars}."
    return f"Would add {claims} to {sidecars}. Run it again with --write to do so."
