"""Where a lane's report goes, and what its header says."""

import os
import platform
import secrets
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from hipclaim.errors import FileError, shown
from hipclaim.fills import FILLS
from hipclaim.report import Report, Run
from hipclaim_runner.lane.request import Request
from hipclaim_runner.lane.solvers import weaknesses
from hipclaim_runner.worker import Identity

_KEPT_REPORTS = 50
_LONGEST_HEADER = 2**20


class Header(Run, frozen=True):
    """With what tells a reader how the lane was asked for, and has no bearing on claims."""

    tier: str = ""
    categories: str | None = None  # As given.
    shard: str | None = None
    filters: tuple[str, ...] = ()
    reference: str = ""


def header_of(
    request: Request, identity: Identity, config: Path | None, commit: str | None
) -> Header:
    fills, store = request.settings.fills, request.settings.store
    narrowed: tuple[str, ...] = () if fills == FILLS else (f"narrowed fills ({', '.join(fills)})",)
    if request.settings.reference == "golden":
        narrowed += ("golden data alone, which judges only the own fill",)
    ours = {name: version(name) for name in ("hipclaim", "numpy")}
    return Header(
        engine=identity.engine,
        arch=identity.arch,
        platform=identity.target.platform,
        device=identity.device,
        commit=commit,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        id=secrets.token_hex(8),
        kind=identity.kind,
        seed=request.settings.seed,
        config=_storable(config),
        versions=identity.versions | ours | {"python": platform.python_version()},
        weakened=identity.weakened + narrowed + weaknesses(request.settings),
        solver=request.settings.solver,
        store=f"{_storable(store.path)} ({store.digest})" if store else None,
        tier=request.tier,
        categories=_storable(request.categories),
        shard=str(request.shard) if request.shard else None,
        filters=tuple(text.encode(errors="replace").decode() for text in request.filters),
        reference=request.settings.reference,
    )


def _storable(path: Path | None) -> str | None:
    return shown(path).encode(errors="replace").decode() if path else None


def refuse_unfit_paths(request: Request) -> None:
    """A lane replaces an earlier lane's files, and no others."""
    report, junit = request.report, request.junit
    if report and junit and report.resolve() == junit.resolve():
        raise FileError(junit, "is given to both --report and --junit")
    if report:
        _refuse_unfit(request, report, "--report", "lane report", _starts_report)
    if junit:
        _refuse_unfit(request, junit, "--junit", "JUnit file", lambda start: "<testsuite" in start)


def _refuse_unfit(
    request: Request, path: Path, flag: str, kind: str, is_of_kind: Callable[[str], bool]
) -> None:
    for folder in (request.suite.bundles_folder, request.suite.sidecars_folder):
        if path.resolve().is_relative_to(folder.resolve()):
            raise FileError(path, f"a report does not belong in {folder.name}/")
    try:
        if path.is_dir():
            raise FileError(path, f"is a folder; {flag} takes the name of a file")
        if not path.is_file() or path.stat().st_size == 0:
            return
        with path.open(errors="replace", encoding="utf-8") as file:
            start = file.read(_LONGEST_HEADER)
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None
    if not is_of_kind(start):
        raise FileError(path, f"exists and is no {kind}, so it is left as it is")


def _starts_report(text: str) -> bool:
    try:
        Report.parse(text.partition("\n")[0], Path())
    except FileError:
        return False
    return True


def make_folder_for_failures(request: Request) -> None:
    """Now, since a worker that could not save a failure would lose the failure too."""
    if (folder := request.settings.save_failures) is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except FileExistsError:
        raise FileError(folder, "is a file; --save-failures takes a folder") from None
    except OSError as error:
        raise FileError(folder, f"cannot be written: {error.strerror}") from None


def default_report_path(run: Run) -> Path:
    """A new file outside any repository. Older ones make way for it."""
    folder = Path(os.environ.get("HIPCLAIM_CACHE") or user_cache_path("hipclaim")) / "reports"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        for old in sorted(folder.glob("lane-*.jsonl"))[: 1 - _KEPT_REPORTS]:
            old.unlink()
    if not os.access(folder, os.W_OK):  # Containers often have no home to write to.
        folder = Path(tempfile.gettempdir())
    return folder / f"lane-{datetime.now(UTC):%Y%m%d-%H%M%S}-{run.id[:6]}.jsonl"


def commit_of(folder: Path) -> str | None:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        done = subprocess.run(command, capture_output=True, check=True, timeout=30)
        return done.stdout.decode(errors="replace").strip()

    try:
        commit = git("rev-parse", "HEAD")
        return f"{commit}-dirty" if git("status", "--porcelain", "--untracked-files=no") else commit
    except (OSError, subprocess.SubprocessError):
        return None
