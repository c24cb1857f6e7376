"""`hipclaim render`: write the overview of what is claimed, or the HTML page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hipclaim.claims.sidecar import Sidecar
from hipclaim.ops.registry import HOW_TO_LOAD
from hipclaim.suite.suite import OVERVIEW_FILE, Suite
from hipclaim.util.errors import shown
from hipclaim.util.files import read_text, write_text
from hipclaim.util.outputs import OutputKind, starting_with
from hipclaim.util.printing import counted, first_few, say
from hipclaim_scripts.claims.survey import LoadedBundle, SuiteProblem, survey
from hipclaim_scripts.commands.render.matrix import Matrix
from hipclaim_scripts.commands.render.overview import overview_of
from hipclaim_scripts.options import path_option, suite_option

if TYPE_CHECKING:
    from hipclaim_scripts.commands.render.page import Page

_STANDARD_OUTPUT = Path("-")
_DESTINATION = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
# By what every release has written.
_OVERVIEW = OutputKind(
    "overview", starting_with(r"# Support matrix overview\s+> Written by `hipclaim render`")
)
_PAGE = OutputKind(
    "page that render wrote",
    starting_with(rf"<!doctype html>.*<noscript>This page needs JavaScript. {OVERVIEW_FILE} "),
)


@click.command("render")
@suite_option
@click.option(
    "--output",
    type=_DESTINATION,
    metavar="FILE",
    help=f"Where to write it; - for standard output. Default: {OVERVIEW_FILE} in the suite.",
)
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the file is stale.")
@click.option(
    "--html",
    type=_DESTINATION,
    metavar="FILE",
    help="Write one self-contained page instead; with --output, write both.",
)
@path_option(
    "--reports",
    multiple=True,
    metavar="PATH...",
    help="Lane reports, or folders or zip files of them, whose results the page shows.",
)
# click gives an option one value, so the paths after the first arrive as arguments.
@click.argument("more_reports", type=click.Path(path_type=Path), nargs=-1, metavar="")
def command(
    suite_folder: Path,
    output: Path | None,
    check: bool,
    html: Path | None,
    reports: tuple[Path, ...],
    more_reports: tuple[Path, ...],
) -> None:
    """Write the overview of claims, by op, engine and target.

    If a bundle or a sidecar is broken, it renders the rest, and exits 1.
    """
    if more_reports and not reports:
        raise click.UsageError(f"unexpected argument {str(more_reports[0])!r}")
    reports += more_reports
    _check_flags(output, check, html, reports)
    suite = Suite.find(suite_folder)
    overview = output or (None if html else suite.root / OVERVIEW_FILE)
    if not check:
        _check_destinations(suite, overview, html)
    matrix = Matrix() if overview else None
    page = _page(suite, reports) if html else None
    errors = _fill([view for view in (matrix, page) if view], survey(suite))
    say((line for error in errors for line in error.lines()), err=True)
    if matrix and (unknown := sorted(matrix.bundles)):
        names = first_few([repr(name) for name in unknown], 3)
        say(f"note: no op is loaded for {names}; {HOW_TO_LOAD}", err=True)
    is_piped = _STANDARD_OUTPUT in (output, html)
    if page and html:
        _write(html, page.html(), is_piped)
    if matrix and overview and check:
        _check(overview, overview_of(matrix))
    elif matrix and overview:
        _write(overview, overview_of(matrix), is_piped)
    if errors:
        say(f"{counted(len(errors), 'error')}: what cannot be read is left out.", err=True)
        raise SystemExit(1)


def _check_flags(
    output: Path | None, check: bool, html: Path | None, reports: Sequence[Path]
) -> None:
    if check and output == _STANDARD_OUTPUT:
        raise click.UsageError("--check compares with a file, so it cannot take --output -")
    if check and html:
        raise click.UsageError("--check writes nothing, so it cannot take --html")
    if reports and not html:
        raise click.UsageError("--reports needs --html: the overview depends on no report")
    taken = {path.resolve() for path in reports}
    for path in filter(None, (output, html)):
        if path.resolve() in taken:
            raise click.UsageError(f"{shown(path)} is given twice, and would be overwritten")
        taken.add(path.resolve())


def _check_destinations(suite: Suite, overview: Path | None, html: Path | None) -> None:
    # The suite's own is replaced whatever it holds, unless it is a link to some other file.
    own = suite.root.resolve() / OVERVIEW_FILE
    if overview and overview != _STANDARD_OUTPUT and overview.resolve() != own:
        _OVERVIEW.check(overview, "--output")
    if html and html != _STANDARD_OUTPUT:
        _PAGE.check(html, "--html")


def _page(suite: Suite, reports: Sequence[Path]) -> "Page":
    from hipclaim_scripts.claims.reports.inputs import ReportFiles
    from hipclaim_scripts.commands.render.page import Page

    return Page(suite.root.resolve().name, ReportFiles.read(reports).reports if reports else ())


def _fill(views: Sequence["Matrix | Page"], bundles: Iterator[LoadedBundle]) -> list[SuiteProblem]:
    errors = []
    for loaded in bundles:
        errors += loaded.errors
        sidecar = loaded.sidecar or Sidecar(loaded.bundle.sidecar)
        if loaded.errors:
            sound = {i for i, case in loaded.cases.items() if not case.metadata.expected_rejection}
            sidecar = sidecar.changed(remove=(c for c in sidecar if c.case not in sound))
        for view in views:
            view.add(loaded.bundle, loaded.cases, sidecar)
            if loaded.errors:
                view.incomplete.append(loaded.bundle.name)
    return errors


def _write(path: Path, text: str, is_piped: bool) -> None:
    if path == _STANDARD_OUTPUT:
        click.echo(text.encode(), nl=False)  # As bytes: UTF-8 and LF on every system.
    else:
        write_text(path, text)
        say(f"Wrote {shown(path)}.", err=is_piped)


def _check(path: Path, text: str) -> None:
    if path.exists() and read_text(path) == text:
        say(f"{shown(path)} is current.")
    else:
        state = "stale" if path.exists() else "missing"
        say(f"{shown(path)} is {state}. To write it, run the same command without --check.")
        raise SystemExit(1)
