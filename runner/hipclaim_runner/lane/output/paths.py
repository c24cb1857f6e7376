"""Where a lane's files go, and which files they may replace."""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from platformdirs import user_cache_path

from hipclaim.claims.report import Report, ReportHeader
from hipclaim.suite.bundle import Entry
from hipclaim.util.errors import FileError
from hipclaim.util.outputs import OutputKind, check_folder, start_of, starting_with
from hipclaim_runner.lane.request import LaneRequest

_KEPT_REPORTS = 50
_DEFAULT_REPORT = re.compile(r"lane-[0-9]{8}-[0-9]{6}-[0-9a-f]{6}\.jsonl")


def _starts_report(path: Path) -> Report:
    return Report.parse(start_of(path).partition("\n")[0], path)


def _holds_failure(path: Path) -> bool:
    with suppress(BadZipFile), ZipFile(path) as archive:
        parts = {re.sub(r"_-?[0-9]+\.npy$", "", name) for name in archive.namelist()}
        return parts - {"input", "indices"} == {"got", "wanted", "bound"}
    return False


_REPORT = OutputKind("lane report", _starts_report, in_place=True)
_JUNIT = OutputKind(
    "JUnit file of a lane",
    starting_with(r'<\?xml [^>]*>\s*<testsuites>\s*<testsuite name="[^"]+ on [^"]+, \w+" timest'),
)
_FAILURE = OutputKind("saved failure", _holds_failure)


def refuse_unfit_paths(request: LaneRequest) -> None:
    """A lane replaces an earlier lane's files, and no others."""
    report, junit, suite = request.report, request.junit, request.suite
    for path, flag, kind in ((report, "--report", _REPORT), (junit, "--junit", _JUNIT)):
        if path:
            kind.check(path, flag)
            for folder in (suite.bundles_folder, suite.sidecars_folder):
                if path.resolve().is_relative_to(folder.resolve()):
                    raise FileError(path, f"a report does not belong in {folder.name}/")
    if report and junit and report.resolve() == junit.resolve():
        raise FileError(junit, "is given to both --report and --junit")


def make_folder_for_failures(request: LaneRequest, entries: Iterable[Entry]) -> None:
    """Now, since a worker that could not save a failure would lose the failure too."""
    if (folder := request.settings.save_failures) is None:
        return
    check_folder(folder, "--save-failures")
    folder.mkdir(parents=True, exist_ok=True)
    taken = {path.stem: path for path in folder.glob("*.npz")}
    for path in filter(None, (taken.get(entry.test) for entry in entries)):
        _FAILURE.check(path, "--save-failures")


def default_report_path(run: ReportHeader) -> Path:
    """A new file outside any repository. Older ones that were named here make way for it."""
    folder = Path(os.environ.get("HIPCLAIM_CACHE") or user_cache_path("hipclaim")) / "reports"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        ours = (path for path in folder.iterdir() if _DEFAULT_REPORT.fullmatch(path.name))
        for old in sorted(ours)[: 1 - _KEPT_REPORTS]:
            old.unlink(missing_ok=True)
    if not os.access(folder, os.W_OK):  # Containers often have no home to write to.
        folder = Path(tempfile.gettempdir())
    return folder / f"lane-{datetime.now(UTC):%Y%m%d-%H%M%S}-{run.id[:6]}.jsonl"
