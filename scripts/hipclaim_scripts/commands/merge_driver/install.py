"""Registering the merge driver in a clone."""

import shlex
import sys
from pathlib import Path

from hipclaim.suite.bundle import SWEEP_FILE
from hipclaim.suite.suite import SIDECAR_SUFFIX, SWEEP_SIDECAR
from hipclaim.util.errors import FileError, shown
from hipclaim.util.files import write_bytes
from hipclaim.util.git import git, git_line, top_of

ATTRIBUTES = [
    f"{name} merge=hipclaim" for name in (SWEEP_FILE, SWEEP_SIDECAR, f"*{SIDECAR_SUFFIX}")
]
TEXT_MERGE = ("merge-file", "-L", "ours", "-L", "base", "-L", "theirs")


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
    try:
        present = path.read_bytes().splitlines() if path.exists() else []
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None
    if missing := [line for line in map(str.encode, ATTRIBUTES) if line not in present]:
        write_bytes(path, b"\n".join([*present, *missing, b""]))
