"""Running pytest for a lane, shut off from the user's own pytest settings."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pytest

from hipclaim.claims.report import Row
from hipclaim.suite.bundle import Entry
from hipclaim_runner.lane.pytest import items, losses, preselected, spreading
from hipclaim_runner.lane.pytest.spreading import Assignment
from hipclaim_runner.lane.rows import CaseRunner

if TYPE_CHECKING:
    from hipclaim_runner.lane.pytest.remote import Remote

_UNWANTED_PLUGINS = (
    *("cacheprovider", "faulthandler", "junitxml", "logging", "pastebin", "terminal"),
    *("threadexception", "tmpdir", "unraisableexception", "warnings"),
)
# Each is one word, since xdist refuses to send a remote worker a word that names a file.
_ISOLATION = (
    *(f"--config-file={os.devnull}", "--noconftest", "--assert=plain", "--capture=no"),
    *(f"-pno:{name}" for name in _UNWANTED_PLUGINS),
)


def run_cases(
    runner: CaseRunner,
    selected: Sequence[Entry],
    processes: int,
    remotes: Sequence["Remote"],
    record: Callable[[Row], None],
) -> None:
    """Call `record` for each selected case, as results come."""
    entries = items.by_node_id(selected)
    recorder = items.Recorder(runner.claims, record)
    recorder.expect(entries)
    try:
        if processes == 1 and not remotes:
            status = _pytest([], [preselected.Preselected(entries, runner), recorder])
        else:
            arguments, plugins = _for_xdist(runner, selected, processes, remotes)
            status = _pytest(arguments, [*plugins, recorder])
    except KeyboardInterrupt:
        status = pytest.ExitCode.INTERRUPTED
    if recorder.error:
        raise recorder.error
    interrupted = status == pytest.ExitCode.INTERRUPTED
    recorder.give_up("the lane was interrupted" if interrupted else "no worker was left for it")


def _for_xdist(
    runner: CaseRunner, selected: Sequence[Entry], processes: int, remotes: Sequence["Remote"]
) -> tuple[list[str], list[object]]:
    """pytest's arguments and plug-ins. Each process will have a worker of its own."""
    runner.worker.rest()
    assignment = Assignment.of(runner.request, runner.claims.identity, selected)
    machines = (remote.machine for remote in remotes)
    spreader = spreading.Spreader(assignment, machines, runner.deadline)
    # Each process starts on a run of neighbours, which tend to share their compiled kernels.
    arguments = ["-pxdist.plugin", "--dist=worksteal", *["--tx=popen"] * processes]
    if not remotes:
        return arguments, [spreader, spreading.UndisturbedStart()]
    arguments += [f"--tx={remote.spec}" for remote in remotes]
    return arguments, [spreader, losses.Losses()]


def _pytest(arguments: list[str], plugins: list[object]) -> int:
    with _no_pytest_variables():
        return pytest.main([*_ISOLATION, f"-p{preselected.__name__}", *arguments], plugins)


@contextmanager
def _no_pytest_variables() -> Iterator[None]:
    theirs = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PYTEST_")}
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    try:
        yield
    finally:
        del os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
        os.environ.update(theirs)
