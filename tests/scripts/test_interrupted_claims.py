"""An interrupt, a kill or a full disk while a command is writing many sidecars."""

import errno
import json
import os
import shutil
import signal

import pytest

from support.claims import add_claim, entries_of, hipclaim, row, snapshot, write_report
from support.graphs import abs_json, write_single


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


MISHAPS = {
    "interrupt": lambda: signal.raise_signal(signal.SIGINT),
    "kill": lambda: signal.raise_signal(signal.SIGKILL),
    "full disk": full_disk,
}


def status_with(mishap, arguments):
    """Of a command in a fork, which meets the mishap before its third sidecar is on the disk."""
    if (pid := os.fork()) == 0:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            steps = iter([None, None, mishap])
            os.fsync = lambda _: (step := next(steps)) and step()
            os._exit(hipclaim(*arguments).exit_code)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def sidecars(suite):
    return {path: data for path, data in snapshot(suite).items() if path.match("*.support.json")}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize(
    "command", ["harvest lane.jsonl --write", "retract --engine E --write", "verify --fix"]
)
def test_each_file_is_whole_and_a_rerun_completes(tmp_path, monkeypatch, command, mishap):
    suite = tmp_path / "suite"
    for number in range(6):
        write_single(suite, f"quick/Abs/N{number}", abs_json())
    for path in map(add_claim, entries_of(suite).values()):
        path.write_text(json.dumps(json.loads(path.read_text())))
    write_report(suite / "lane.jsonl", [row(e) for e in entries_of(suite).values()], engine="F")
    undisturbed = shutil.copytree(suite, tmp_path / "undisturbed")
    monkeypatch.chdir(undisturbed)
    assert hipclaim(*command.split()).exit_code == 0
    shutil.copytree(undisturbed / ".hipclaim", suite / ".hipclaim")
    old, new = sidecars(suite), sidecars(undisturbed)

    monkeypatch.chdir(suite)
    assert status_with(MISHAPS[mishap], command.split()) != 0
    cut_short = sidecars(suite)
    assert sum(cut_short[path] == new[path] for path in old) == 2
    assert sum(cut_short[path] == old[path] for path in old) == 4
    assert mishap == "kill" or snapshot(suite).keys() == snapshot(undisturbed).keys()

    assert hipclaim(*command.split()).exit_code == 0
    assert sidecars(suite) == new
    assert hipclaim("verify").exit_code == 0
