"""`hipclaim merge-driver`: merge sidecars and sweeps as sets, for git."""

from pathlib import Path

import click

from hipclaim.authoring.merging import merge_sweeps
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import SWEEP_FILE
from hipclaim.suite.suite import is_sidecar
from hipclaim.util.errors import FileError
from hipclaim.util.files import parse_json, read_text, write_text
from hipclaim.util.git import run_git
from hipclaim.util.printing import first_few, say
from hipclaim_scripts.commands.merge_driver.install import TEXT_MERGE, install_driver

_VERSION = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("merge-driver")
@click.option("--install", is_flag=True, help="Register the driver in the current clone.")
@click.argument("base", type=_VERSION, required=False)
@click.argument("ours", type=_VERSION, required=False)
@click.argument("theirs", type=_VERSION, required=False)
@click.argument("path", type=click.Path(readable=False, path_type=Path), required=False)
@click.argument("marker_size", type=click.IntRange(1, 1000), default=7)
def command(
    install: bool, base: Path, ours: Path, theirs: Path, path: Path | None, marker_size: int
) -> None:
    """Merge sidecars and sweeps as sets, for git.

    Run it once in each clone with --install. It then serves local merges, rebases and
    cherry-picks. It does not serve the merge button of a web site.

    git passes three versions of the file at PATH. The result replaces OURS, and the exit status
    is 1 if it holds a conflict.
    """
    if install and not base:
        say(install_driver(Path.cwd()))
    elif install or not path:
        raise click.UsageError("Give either --install, or BASE OURS THEIRS PATH.")
    elif not _merge(base, ours, theirs, path, marker_size):
        raise SystemExit(1)


def _merge(base: Path, ours: Path, theirs: Path, path: Path, marker_size: int) -> bool:
    """Whether the merge is clean."""
    try:
        texts = [read_text(version) for version in (base, ours, theirs)]
        if is_sidecar(path.name):
            merged, conflicts = _merge_sidecars(path, *texts), list[str]()
        elif path.name == SWEEP_FILE:
            merged, conflicts = merge_sweeps(path, texts[0], texts[1], texts[2], marker_size)
        else:
            raise FileError(path, "is neither a sidecar nor a sweep")
    except FileError as error:
        say(f"hipclaim: {path}: merged as text ({error.cause})", err=True)
        return _merge_as_text(base, ours, theirs, marker_size)
    write_text(ours, merged)
    if conflicts:
        names = first_few([repr(case) for case in conflicts])
        say(f"hipclaim: {path}: the two sides disagree on {names}; the rest is merged", err=True)
    return not conflicts


def _merge_sidecars(path: Path, base: str, ours: str, theirs: str) -> str:
    def claims(text: str) -> set[Claim]:
        return set(Sidecar.parse(parse_json(text, path), path))

    before = claims(base) if base else set()  # Empty if both sides added the file.
    one, other = claims(ours), claims(theirs)
    return Sidecar(path).changed(add=(one & other) | ((one | other) - before)).canonical_text()


def _merge_as_text(base: Path, ours: Path, theirs: Path, marker_size: int) -> bool:
    files = [str(version.absolute()) for version in (ours, base, theirs)]
    done = run_git(Path.cwd(), *TEXT_MERGE, f"--marker-size={marker_size}", *files)
    say(done.stderr.decode(errors="replace").splitlines(), err=True)
    return done.returncode == 0
