"""Where a lane's files go, and which files they may replace."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from platformdirs import user_cache_path

from hipclaim.errors import FileError
from hipclaim.report import Report, Run
from hipclaim_runner.lane.request import Request

_KEPT_REPORTS = 50
_LONGEST_HEADER = 2**20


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
