"""Running the `hipclaim` command as a user does, on an engine that misbehaves to order."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from runpy import run_path

from hipclaim.claims.report import Report
from support.graphs import write_abs_sweep, write_json
from support.paths import PROJECT, TEST_ENGINES

EXAMPLE = PROJECT / "examples" / "abs_engine"
MOODY = TEST_ENGINES / "moody"
SWEEP = "quick/Pointwise/Abs"
HIPCLAIM = (sys.executable, "-Pm", "hipclaim_scripts")
ON_MOODY = ("run", "--engine", "moody/engine.py", "--device", "host", "--report", "lane.jsonl")


def dims_for(mood):
    engine = run_path(str(MOODY / "engine.py"))
    return (engine["FIRST_LENGTH"] + engine["MOODS"].index(mood),)


def copy_moody(folder):
    return shutil.copytree(MOODY, folder / "moody") / "engine.py"


def moody_suite(folder, *ids, claimed=()):
    """A case's id is its mood, with any digits after it."""
    copy_moody(folder)
    write_abs_sweep(folder, SWEEP, {i: (dims_for(i.rstrip("0123456789")), "float") for i in ids})
    if claimed:
        write_claims(folder, "MOODY", claimed, "host-wave64")
    return folder


def write_claims(folder, engine, cases, *archs):
    """The whole sidecar of `SWEEP`."""
    group = {"cases": list(cases), "support": {arch: ["linux"] for arch in archs}}
    sidecar = {"version": 1, "claims": {engine: [group]}}
    write_json(folder / "sidecars" / SWEEP / "support.json", sidecar)


def add_to_engine(folder, text, name="engine.py"):
    """At the end of the moody engine's file."""
    with (folder / "moody" / name).open("a") as file:
        print(text, file=file)


def hipclaim(folder, *arguments, **variables):
    """The finished command, with both of its streams in `stdout`."""
    done = subprocess.run(
        [*HIPCLAIM, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"GITHUB_ACTIONS": ""} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert "INTERNALERROR" not in done.stdout, done.stdout
    return done


def printed_arguments(output, command):
    """The arguments of the first `hipclaim COMMAND` that the output offers."""
    line = next(line for line in output.splitlines() if f"hipclaim {command} " in line)
    return shlex.split(line.partition("hipclaim ")[2])


def rows_of(folder):
    return {row.case: row for row in Report.read(folder / "lane.jsonl").rows}


def noted(folder, name):
    """The words of each line that the moody engine has noted under this name."""
    path = folder / "moody" / name
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
