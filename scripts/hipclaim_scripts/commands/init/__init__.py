"""`hipclaim init`: start a suite, with an engine to edit and the files that guard it."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from hipclaim.suite.suite import Suite
from hipclaim.util import installation
from hipclaim.util.errors import FileError
from hipclaim.util.files import is_present, read_text, write_text
from hipclaim.util.printing import say
from hipclaim_scripts.commands.init import files


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--pages",
    is_flag=True,
    help="Let the workflow publish the support matrix, as the repository's GitHub Pages site.",
)
def command(folder: Path, pages: bool) -> None:
    """Start a suite: cases, an engine to edit, hooks and a workflow.

    No file is overwritten. Inside a git repository, the hooks and the workflow go to its top. A
    suite that has cases already gets no sample cases or engine.
    """
    place, source = files.Place.of(folder), installation.public_source()
    root, suite = place.root, Suite.at(place.root)
    is_empty = not suite or (suite.bundles_folder.name == "bundles" and not suite.bundles())
    is_new = is_empty and not is_present(root / files.SAMPLES)
    has_engine = is_new or is_present(root / files.ENGINE_FILE)
    shared = files.git_files(place)
    texts = {
        **(files.sample_engine(root) if is_new else {}),
        **files.project_file(root, has_engine),
        **shared,
        **files.workflow(place, source, pages),
    }
    kept = [path for path in texts if is_present(path)]
    for path, text in texts.items():
        if path in kept:
            say([f"Kept  {_near(path)}", *(_lacking(path, text) if path in shared else ())])
        else:
            write_text(path, text)
            say(f"Wrote {_near(path)}")
    if is_new:
        # Last, since they make it a suite: a second try then finishes what a failed one began.
        say(f"Wrote {_near(folder)}/" for folder in files.write_sample_sweeps(root))
        if own := [path.name for path in files.sample_engine(root) if path in kept]:
            say(["", f"The sample cases may not suit your own {' and '.join(own)}."])
    elif suite:
        say(f"Kept  {_near(suite.bundles_folder)}/, and added no sample cases or engine")
    if not source and place.workflow not in kept:
        say(_source_advice(place))
    if pages:
        say(_pages_advice(place))
    say(_next_steps(place))


def _lacking(path: Path, wanted: str) -> Iterator[str]:
    """What the user has to add to a file of theirs."""
    present = {line.strip() for line in _text_if_any(path).splitlines()}
    lines = [line for line in wanted.splitlines() if not line.startswith("#")]
    missing = [line for line in lines if line.strip() not in present]
    if missing and lines[0] == "repos:":
        yield "      Add this under its repos:, unless it has these hooks for this suite:"
        yield from lines[1:]
    elif missing:
        yield "      Add these lines to it:"
        yield from missing


def _text_if_any(path: Path) -> str:
    try:
        return read_text(path)
    except FileError:
        return ""


def _pages_advice(place: files.Place) -> Iterator[str]:
    yield ""
    if "actions/deploy-pages@" not in _text_if_any(place.workflow):
        yield f"{_near(place.workflow)} was kept, and publishes nothing. Add these jobs to its end:"
        yield from files.pages_jobs().splitlines()
        yield ""
    yield "On GitHub, set Settings > Pages > Source to GitHub Actions. The page replaces any site"
    yield "there, and is usually public even if the repository is not."


def _source_advice(place: files.Place) -> Iterator[str]:
    yield ""
    yield "This hipclaim has no address that CI could reach. Before you push, set HIPCLAIM_SOURCE"
    yield f"in {_near(place.workflow)} to a git URL or a wheel of it."


def _next_steps(place: files.Place) -> Iterator[str]:
    steps = {
        "hipclaim run --report lane.jsonl": "run the kernels, and judge their results",
        "hipclaim harvest lane.jsonl --write": "claim what passed",
        **({} if place.repository else {"git init": ""}),
        "hipclaim merge-driver --install": "let git merge cases and claims",
        "pre-commit install": "check each commit; pip installs pre-commit",
    }
    yield ""
    yield "Next:"
    if (folder := _near(place.root)) != ".":
        yield f"  cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)}"
    yield from (f"  {step:37}# {why}" if why else f"  {step}" for step, why in steps.items())


def _near(path: Path) -> str:
    """From the current folder, unless the whole path is shorter."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except ValueError:  # Another drive, on Windows.
        return str(path)
