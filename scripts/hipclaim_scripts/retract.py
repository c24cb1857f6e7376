"""`hipclaim retract`: remove claims, so that nobody edits a sidecar by hand."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from hipclaim.architectures import ARCHITECTURES
from hipclaim.bundle import UNLISTED, Bundle, name_piece
from hipclaim.errors import FileError, HipclaimError, did_you_mean, shown
from hipclaim.patterns import matches_any
from hipclaim.report import Report, Row
from hipclaim.sidecar import PLATFORMS, Claim, Sidecar
from hipclaim.suite import Suite
from hipclaim.verdict import Verdict
from hipclaim_scripts._lane import Lane
from hipclaim_scripts._options import suite_option
from hipclaim_scripts._sidecars import known_engines, orphaned_sidecars, remove_claims
from hipclaim_scripts._survey import collector_paused
from hipclaim_scripts._wording import counted, first_few, say
from hipclaim_scripts.harvest.evidence import Refusal
from hipclaim_scripts.harvest.inputs import Inputs
from hipclaim_scripts.harvest.listing import caveats, describe_report, list_refusals, list_tests
from hipclaim_scripts.harvest.summaries import LogReport

Names = tuple[str, ...]

_FAULTS = (Verdict.CLAIM_BROKEN, Verdict.CLAIM_FAILED_IN_USE, Verdict.QUERY_ERRORED)
_NOT_LISTED = Refusal("its sweep does not list it: see `hipclaim verify`")


@dataclass(frozen=True, slots=True)
class Held:
    """A claim, and where it stands."""

    claim: Claim
    test: str
    sidecar: Path
    bundle: Bundle | None  # None in an orphaned sidecar.

    @property
    def lane(self) -> Lane:
        return Lane(self.claim.engine, self.claim.arch, self.claim.platform)


@click.command("retract")
@suite_option
@click.option("--engine", "engines", multiple=True, metavar="NAME", help="Claims of this engine.")
@click.option("--arch", "archs", multiple=True, metavar="ARCH", help="On this architecture.")
@click.option(
    "--platform", "platforms", multiple=True, type=click.Choice(PLATFORMS), help="On this platform."
)
@click.option("--filter", "filters", multiple=True, metavar="GLOB", help="On these test names.")
@click.option(
    "--from",
    "reports",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="REPORT",
    help="Claims that this report or log, or a folder or zip file of them, shows to be broken.",
)
@click.option("--stale", is_flag=True, help="Claims whose case or bundle no longer exists.")
@click.option("--write", is_flag=True, help="Remove the claims from the sidecars.")
@collector_paused()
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
    held = list(_claims(suite, bundles, orphans))
    say(_unclaimed_names("--engine", engines, {h.claim.engine for h in held}, known_engines(suite)))
    say(_unclaimed_names("--arch", archs, {h.claim.arch for h in held}, ARCHITECTURES))
    say(_idle_filters(filters, {h.test for h in held}))
    chosen = [
        h
        for h in held
        if (not engines or h.claim.engine in engines)
        and (not archs or h.claim.arch in archs)
        and (not platforms or h.claim.platform in platforms)
        and (not filters or matches_any(h.test, filters))
    ]
    kept: dict[Lane, list[tuple[str, Refusal]]] = {}
    if reports:
        chosen, kept = _broken(suite, chosen, _usable_reports(reports))
    doomed = []
    if stale:
        chosen = _stale(chosen)
        doomed = sorted(set(orphans) - {h.sidecar for h in set(held) - set(chosen)})
    say(_describe(chosen, kept))
    removals = defaultdict(list)
    for h in chosen:
        removals[h.sidecar].append(h.claim)
    if write:
        remove_claims(suite, removals, delete_if_empty=doomed)
    verb = "Deleted" if write else "Would delete"
    say(f"{verb} {shown(path)}, the sidecar of no bundle." for path in doomed)
    say(["", _conclusion(len(chosen), len(removals), write)])


def _claims(suite: Suite, bundles: list[Bundle], orphans: list[Path]) -> Iterator[Held]:
    owners: dict[Path, Bundle | None] = {bundle.sidecar: bundle for bundle in bundles}
    for path, bundle in (owners | dict.fromkeys(orphans)).items():
        prefix = "_".join(map(name_piece, path.parent.relative_to(suite.sidecars_folder).parts))
        for claim in Sidecar.read(path):
            yield Held(claim, f"{prefix}.{name_piece(claim.case)}", path, bundle)


def _unclaimed_names(
    flag: str, given: Names, claimed: set[str], known: Collection[str]
) -> Iterator[str]:
    """A name that has no claims is an error if it looks like a slip, and else only a note."""
    for name in given:
        if name not in claimed:
            meant = "" if name in known else did_you_mean(name.partition(":")[0], claimed)
            if meant:
                raise HipclaimError(f"no claim has {flag} {name!r}{meant}")
            others = f"; there are {first_few(sorted(claimed), 10)}" if claimed else ""
            yield f"note: no claim has {flag} {name!r}{others}"


def _idle_filters(filters: Names, tests: set[str]) -> Iterator[str]:
    for pattern in filters:
        if not any(matches_any(test, (pattern,)) for test in tests):
            anywhere = f"*{pattern.strip('*')}*"
            if any(matches_any(test, (anywhere,)) for test in tests):
                hint = f"; a filter must match the whole name, as {anywhere!r} does"
            else:
                hint = did_you_mean(pattern, tests)
            yield f"note: --filter {pattern!r} matches no claimed case{hint}"


def _stale(chosen: list[Held]) -> list[Held]:
    ids: dict[Bundle | None, set[str]] = {None: set()}
    for bundle in {h.bundle for h in chosen if h.bundle}:
        entries = bundle.entries()
        for entry in entries:
            if entry.id == UNLISTED and entry.problem:
                raise entry.problem  # Its cases may well exist.
        ids[bundle] = {entry.id for entry in entries}
    return [h for h in chosen if h.claim.case not in ids[h.bundle]]


def _usable_reports(paths: tuple[Path, ...]) -> list[Report]:
    inputs = Inputs.read(paths)
    for report in inputs.reports:
        say([describe_report(report)])
        if why := report.run.weakened:
            say([f"    Refused as evidence: the lane was weakened ({'; '.join(why)})."])
    say(caveats(inputs))
    if usable := [report for report in inputs.reports if not report.run.weakened]:
        return usable
    raise HipclaimError("a weakened lane retracts no claim")


def _broken(
    suite: Suite, chosen: list[Held], reports: list[Report]
) -> tuple[list[Held], dict[Lane, list[tuple[str, Refusal]]]]:
    """The claims that the reports break; and those that they fault, but that stay."""
    faults = defaultdict(list)
    for report in reports:
        for row in report.rows:
            if row.verdict in _FAULTS:
                case = row.case or Path(row.bundle).stem
                faults[Lane.of(report.run), row.bundle, case].append((row, report))
    faulted = [
        (h, h.bundle, rows)
        for h in chosen
        if h.bundle and (rows := faults.get((h.lane, h.bundle.name, h.claim.case)))
    ]
    entries = {(e.bundle, e.id): e for e in suite.entries({bundle for _, bundle, _ in faulted})}
    broken, kept = [], defaultdict(list)
    for h, bundle, rows in faulted:
        entry = entries.get((bundle, h.claim.case))
        try:
            refusal = _refusal(rows, entry.load().digest()) if entry else _NOT_LISTED
        except FileError as error:
            refusal = Refusal("does not load", str(error))
        if refusal:
            kept[h.lane].append((h.test, refusal))
        else:
            broken.append(h)
    return broken, kept


def _refusal(rows: list[tuple[Row, Report]], digest: str) -> Refusal | None:
    current = [r for r, report in rows if isinstance(report, LogReport) or r.digest == digest]
    if any(row.verdict is Verdict.CLAIM_BROKEN for row in current):
        return None
    if current:
        return Refusal("it failed, and was not declined: mend the engine, or name it by --filter")
    if any(row.digest for row, _ in rows):
        return Refusal("changed since the lane ran: its digest differs")
    return Refusal("the report gives no digest")


def _describe(chosen: list[Held], kept: dict[Lane, list[tuple[str, Refusal]]]) -> Iterator[str]:
    tests = defaultdict(list)
    for h in chosen:
        tests[h.lane].append(h.test)
    for lane in sorted({*tests, *kept}):
        yield ""
        yield f"{lane}: {counted(len(tests[lane]), 'claim')} to retract"
        yield from list_tests("-", tests[lane])
        yield from list_refusals("The claim stays", kept.get(lane, ()))


def _conclusion(claims: int, sidecars: int, written: bool) -> str:
    if not claims:
        return "No claims to retract."
    what = f"{counted(claims, 'claim')} from {counted(sidecars, 'sidecar')}"
    if written:
        return f"Removed {what}."
    return f"Would remove {what}. Run it again with --write to do so."
