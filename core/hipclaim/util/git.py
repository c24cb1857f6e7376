"""Running git."""

import os
import subprocess
from pathlib import Path

from hipclaim.util.errors import HipclaimError


def run_git(
    folder: Path, *arguments: str, given: bytes = b"", timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    environment = dict(os.environ)
    if "GIT_WORK_TREE" not in environment:
        # A hook may get this alone, and git would then take any folder for the top of the tree.
        environment.pop("GIT_DIR", None)
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(
            command, input=given, capture_output=True, env=environment, timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HipclaimError(f"git cannot be run: {error}") from None


def git(folder: Path, *arguments: str, given: bytes = b"", timeout: float | None = None) -> bytes:
    """The output of a command that must succeed."""
    done = run_git(folder, *arguments, given=given, timeout=timeout)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise HipclaimError(f"git {arguments[0]} failed in {folder.absolute()}: {cause}")
    return done.stdout


def git_line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(git(folder, *arguments)).removesuffix("\n")


def git_records(folder: Path, command: str, *arguments: str) -> list[str]:
    """A listing, with its file names as they are."""
    return os.fsdecode(git(folder, command, "-z", *arguments)).split("\0")[:-1]


def top_of(folder: Path) -> Path:
    """The top of the working tree that this folder lies in."""
    return Path(git_line(folder, "rev-parse", "--show-toplevel")).resolve()
