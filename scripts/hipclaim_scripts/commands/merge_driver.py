"""`hipclaim merge-driver`: merge sidecars and sweeps as sets, for git."""

import shlex
import sys
from pathlib import Path

import click

from hipclaim.authoring.merging import merge_sweeps
from hipclaim.claims.sidecar import Sidecar
from hipclaim.suite.bundle import SWEEP_FILE
from hipclaim.suite.suite import SIDECAR_SUFFIX, SWEEP_SIDECAR, is_sidecar
from hipclaim.util.errors import FileError, being, shown
from hipclaim.util.files import parse_json, read_text, write_bytes, write_text
from hipclaim.util.git import git, git_line, run_git, top_of
from hipclaim.util.printing import first_few, say

_VERSION = click.Path(exists=True, dir_okay=False, path_type=Path)
ATTRIBUTES = [
    f"{name} merge=hipclaim" for name in (SWEEP_FILE, SWEEP_SIDECAR, f"*{SIDECAR_SUFFIX}")
]
TEXT_MERGE = ("merge-file", "-L", "ours", "-L", "base", "-L", "theirs")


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
    def read(text: str) -> Sidecar:
        return Sidecar.parse(parse_json(text, path), path)

    before = set(read(base)) if base else set()  # Empty if both sides added the file.
    own, other = read(ours), set(read(theirs))
    return own.changed(add=sorted(other - before), remove=before - other).canonical_text(own)


def _merge_as_text(base: Path, ours: Path, theirs: Path, marker_size: int) -> bool:
    files = [str(version.absolute()) for version in (ours, base, theirs)]
    done = run_git(Path.cwd(), *TEXT_MERGE, f"--marker-size={marker_size}", *files)
    say(done.stderr.decode(errors="replace").splitlines(), err=True)
    return done.returncode == 0


def install_driver(folder: Path) -> list[str]:
    """Returns what to tell the user."""
    top = top_of(folder)
    # Unlike .gitattributes, this file holds on every branch and in every worktree. It also wins.
    attributes = top / git_line(top, "rev-parse", "--git-path", "info/attributes")
    git(top, "config", "--local", "--replace-all", "merge.hipclaim.driver", _driver_command())
    _add_attributes(attributes)
    return [
        f"Registered the merge driver in this clone's configuration and in {shown(attributes)}.",
        "It serves local merges, rebases and cherry-picks, not the merge button of a web site.",
    ]


def _driver_command() -> str:
    python = shlex.quote(Path(sys.executable).as_posix()).replace("%", "%%")
    # -P: git runs this at the top of the tree, whose files must not be taken for modules.
    as_sets = f"{python} -P -m hipclaim_scripts merge-driver -- %O %A %B %P %L"
    as_text = f"git {' '.join(TEXT_MERGE)} --marker-size=%L %A %O %B"
    # A driver that cannot start would leave our side alone in the file, with no markers.
    # The text merge then counts as a conflict even if it is clean, since it may be wrong.
    starts = f"{python} -P -c 'import hipclaim_scripts'"
    return f"if {starts}; then {as_sets}; else {as_text}; exit 1; fi"


def _add_attributes(path: Path) -> None:
    with being("read", path):
        present = path.read_bytes().splitlines() if path.exists() else []
    if missing := [line for line in map(str.encode, ATTRIBUTES) if line not in present]:
        write_bytes(path, b"\n".join([*present, *missing, b""]))
