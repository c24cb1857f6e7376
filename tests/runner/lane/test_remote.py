"""Remote workers, behind execnet's own socket server on the loopback address."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from hipclaim.claims.report import Report
from hipclaim.util.git import git
from hipclaim.util.time_limits import SECONDS_VARIABLE
from support.graphs import write_abs_sweep
from support.lanes import (
    HIPCLAIM,
    ON_MOODY,
    SWEEP,
    add_to_engine,
    dims_for,
    hipclaim,
    moody_suite,
    noted,
    rows_of,
    wait_until,
)

pytestmark = pytest.mark.slow

CASES = ("fine1", "fine2", "fine3", "doubled")


@contextmanager
def serving(folder):
    command = [sys.executable, "-um", "execnet.script.socketserver", "127.0.0.1:0"]
    meddling = os.environ | {"PYTEST_ADDOPTS": "--no-such-flag"}
    with subprocess.Popen(command, cwd=folder, env=meddling, stdout=subprocess.PIPE) as server:
        try:
            port = int(re.search(rb"(\d+)\)", server.stdout.readline())[1])
            yield server, f"socket=127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with serving(folder) as (_, one), serving(folder) as (_, two):
        yield one, two


@pytest.fixture
def checkouts(tmp_path):
    here = moody_suite(tmp_path / "here", *CASES, claimed=["fine1"])
    return [here, *(shutil.copytree(here, tmp_path / name) for name in ("one", "two"))]


def test_remote_workers_feed_one_report(servers, checkouts):
    here, *theirs = checkouts
    flags = [f"--tx={spec}//chdir={there}" for spec, there in zip(servers, theirs, strict=True)]
    done = hipclaim(here, *ON_MOODY, *flags)
    outcomes = {case: row.outcome for case, row in rows_of(here).items()}
    assert outcomes == dict.fromkeys(CASES, "verified") | {"doubled": "wrong"}, done.stdout
    assert (done.returncode, Report.read(here / "lane.jsonl").end.selected) == (1, 4)
    assert rows_of(here)["fine1"].verdict == "CLAIM_CONFIRMED"
    # Each is opened to be examined, and then to work.
    assert [len(noted(folder, "opened")) for folder in checkouts] == [1, 2, 2]
    assert {path.name for path in theirs[0].iterdir()} == {"bundles", "sidecars", "moody"}


def adding(text, name="engine.py"):
    return lambda folder: add_to_engine(folder, text, name)


def resize(folder):
    write_abs_sweep(folder, SWEEP, dict.fromkeys(CASES, (dims_for("fine"), "float")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (adding("Engine.arch = lambda *_: 'gfx90a'"), "its architecture is 'gfx90a'"),
        (adding("Engine.versions = lambda _: {'moody': 8}"), "of moody is '8', not '7'"),
        (adding("// An edit.", "kernels.hip"), "its copy of moody/kernels.hip differs"),
        (resize, "its suite differs, in the content or the claim of quick_Pointwise_Abs.doubled"),
        (lambda folder: shutil.rmtree(folder / "sidecars"), "claim of quick_Pointwise_Abs.fine1"),
        (lambda folder: shutil.rmtree(folder / "bundles"), "it has no suite at"),
    ],
)
def test_a_worker_that_differs_is_refused(servers, checkouts, change, cause):
    here, there, _ = checkouts
    change(there)
    done = hipclaim(here, *ON_MOODY, "--tx", f"{servers[0]}//chdir={there}")
    assert (done.returncode, cause in done.stdout) == (2, True), done.stdout
    assert not (here / "lane.jsonl").exists()


def test_a_checkout_at_another_commit_is_refused(servers, checkouts):
    here, there, _ = checkouts
    for folder in (here, there):
        git(folder, "init")
        author = ("-c", "user.name=A", "-c", "user.email=a@example.org")
        git(folder, *author, "commit", "--allow-empty", "-m", folder.name)
    done = hipclaim(here, *ON_MOODY, "--tx", f"{servers[0]}//chdir={there}")
    assert (done.returncode, "its checkout is at the commit" in done.stdout) == (2, True)


def test_a_worker_that_does_not_answer(checkouts):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = hipclaim(checkouts[0], *ON_MOODY, f"--tx=socket=127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.returncode, "Connection refused" in done.stdout) == (2, True), done.stdout
    assert "Traceback" not in done.stdout


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_is_lost_leaves_its_cases_not_run(tmp_path, monkeypatch, host, fate):
    monkeypatch.setenv(SECONDS_VARIABLE, "6")
    moody_suite(tmp_path, "spawns", "fine")
    with serving(tmp_path) as (server, spec):
        command = [*HIPCLAIM, *ON_MOODY, "--tx", spec]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, **streams) as lane:
            wait_until(lambda: noted(tmp_path, "spawned"))
            server.send_signal(fate)
            output, _ = lane.communicate(timeout=60)
    assert (lane.returncode, "INTERNALERROR" in output) == (1, False), output
    assert [row.outcome for row in rows_of(tmp_path).values()] == ["not_run"] * 2


def test_the_others_take_the_cases_of_a_worker_that_is_lost(tmp_path, host):
    ids = [f"fine{number}" for number in range(12)]
    here = moody_suite(tmp_path / "here", *ids, claimed=ids)
    there = shutil.copytree(here, tmp_path / "there")
    with serving(there) as (server, spec):
        dying = f"os.getcwd() == {str(there)!r} and (os.kill({server.pid}, 9), os._exit(0))"
        for folder in (here, there):
            add_to_engine(folder, f"def misbehave(mood): {dying}")
        done = hipclaim(here, *ON_MOODY, "-n", 1, "--tx", spec)
    rows = Report.read(here / "lane.jsonl").rows
    assert sorted(row.case for row in rows) == sorted(ids), done.stdout
    [lost] = [row for row in rows if row.outcome != "verified"]
    assert (lost.outcome, done.returncode) == ("not_run", 1)
    assert lost.reason == f"a worker on {spec.partition('=')[2]} was lost while it had this case"
