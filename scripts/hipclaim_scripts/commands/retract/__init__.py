"""`hipclaim retract`: remove claims, so that nobody edits a sidecar by hand."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from hipclaim.claims.report import Report
from hipclaim.engine.architectures import PLATFORMS
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.patterns import matches_any
from hipclaim.util.printing import counted, say
from hipclaim_scripts.claims.reports.inputs import ReportFiles
from hipclaim_scripts.claims.reports.listing import (
    caveats,
    describe_report,
    list_tests,
)
from hipclaim_scripts.claims.rules import known_engines
from hipclaim_scripts.claims.sidecars import orphaned_sidecars, remove_claims
from hipclaim_scripts.commands.retract.held import (
    Held,
    Kept,
    broken_among,
    held_claims,
    stale_among,
)
from hipclaim_scripts.commands.retract.unmatched import idle_archs, idle_engines, idle_filters
from hipclaim_scripts.options import path_option, suite_option

Names = tuple[str, ...]


@click.command("retract")
@suite_option
@click.option("--engine", "engines", multiple=True, metavar="NAME", help="Claims of this engine.")
@click.option("--arch", "archs", multiple=True, metavar="ARCH", help="On this architecture.")
@click.option(
    "--platform", "platforms", multiple=True, type=click.Choice(PLATFORMS), help="On this platform."
)
@click.option("--filter", "filters", multiple=True, metavar="GLOB", help="On these test names.")
@path_option(
    "--from",
    "reports",
    multiple=True,
    metavar="REPORT",
    help="Claims that this report or log, or a folder or archive of them, shows to be broken.",
)
@click.option("--stale", is_flag=True, help="Claims whose case or bundle no longer exists.")
@click.option("--write", is_flag=True, help="Remove the claims from the sidecars.")
def command(
    suite_folder: Path,
    engines: Names,
    archs: Names,
    platforms: Names,
    filters: Names,
    reports: tuple[Path, ...],
    stale: bool,
    write: bool,
) -> None:
    """Remove claims.

    A claim goes if it meets every kind of selector that is given. Repeat one for alternatives.
    Prints the claims; only --write changes a sidecar. The overview is left alone.
    """
    if not (engines or archs or platforms or filters or reports or stale):
        raise click.UsageError(
            "say which claims: --engine, --arch, --platform, --filter, --from or --stale"
        )
    if reports and stale:
        raise click.UsageError("--from and --stale never select the same claim: give one")
    suite = Suite.find(suite_folder)
    bundles = suite.bundles()
    orphans = orphaned_sidecars(suite, bundles)
    held = list(held_claims(suite, bundles, orphans))
    say(idle_engines(engines, {h.claim.engine for h in held}, known_engines(suite)))
    say(idle_archs(archs, {h.claim.arch for h in held}))
    say(idle_filters(filters, {h.test for h in held}))
    chosen = [
        h
        for h in held
        if (not engines or h.claim.engine in engines)
        and (not archs or h.claim.arch in archs)
        and (not platforms or h.claim.platform in platforms)
        and (not filters or matches_any(h.test, filters))
    ]
    kept: Kept = {}
    if reports:
        chosen, kept = broken_among(suite, chosen, _usable_reports(reports))
    emptied_orphans = []
    if stale:
        chosen = stale_among(chosen)
        emptied_orphans = sorted(set(orphans) - {h.sidecar for h in set(held) - set(chosen)})
    say(_describe(chosen, kept))
    removals = defaultdict(list)
    for h in chosen:
        removals[h.sidecar].append(h.claim)
    if write:
        remove_claims(suite, removals, delete_if_empty=emptied_orphans)
    verb = "Deleted" if write else "Would delete"
    say(f"{verb} {shown(path)}, the sidecar of no bundle." for path in emptied_orphans)
    say(["", _conclusion(len(chosen), len(removals), write)])


def _usable_reports(paths: tuple[Path, ...]) -> list[Report]:
    inputs = ReportFiles.read(paths)
    for report in inputs.reports:
        say(describe_report(report))
        if why := report.run.weakened:
            say(f"    Refused as evidence: the lane was weakened ({'; '.join(why)}).")
    say(caveats(inputs))
    if usable := [report for report in inputs.reports if not report.run.weakened]:
        return usable
    raise HipclaimError("a weakened lane retracts no claim")


def _describe(chosen: list[Held], kept: Kept) -> Iterator[str]:
    tests = defaultdict(list)
    for h in chosen:
        tests[h.lane].append(h.test)
    for lane in sorted({*tests, *kept}):
        yield ""
        yield f"{lane}: {counted(len(tests[lane]), 'claim')} to retract"
        yield from list_tests("-", tests[lane])
        if lane in kept:
            yield from kept[lane].lines("The claim stays")


def _conclusion(claims: int, sidecars: int, written: bool) -> str:
    if not claims:
        return "No claims to retract."
    what = f"{counted(claims, 'claim')} from {counted(sidecars, 'sidecar')}"
    if written:
        return f"Removed {what}."
    return f"Would remove {what}. Run it again with --write to do so."
