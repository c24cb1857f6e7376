"""Signals, closed pipes and full disks, in the commands that run kernels."""

import os
import signal
import subprocess
import sys

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.lane.interruption import signals_as_interrupt, signals_held_back
from support.lanes import (
    HIPCLAIM,
    ON_MOODY,
    add_to_engine,
    is_running,
    moody_suite,
    noted,
    wait_until,
)


def test_a_request_to_end_that_comes_twice_interrupts_once():
    before = signal.getsignal(signal.SIGTERM)
    with signals_as_interrupt():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) is before


def test_nohup_is_respected():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with signals_as_interrupt():
            assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_signal_that_is_held_back_comes_later_and_spares_a_new_process():
    code = "import signal; signal.raise_signal(signal.SIGINT)"
    with pytest.raises(KeyboardInterrupt), signals_as_interrupt(), signals_held_back():
        signal.raise_signal(signal.SIGTERM)
        child = subprocess.run([sys.executable, "-Sc", code])
    assert child.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", [("bench", "--save", "new"), ("tune", "--store", "new")])
def test_a_terminated_timing_leaves_no_file_and_no_process(tmp_path, command):
    moody_suite(tmp_path, "spawns")
    add_to_engine(tmp_path, "Engine.solvers = lambda *_: misbehave('spawns')")
    words = [*HIPCLAIM, *command, "--engine", "moody/engine.py", "--device", "host"]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(noted(tmp_path, "spawned")) == 2)
        finally:
            process.terminate()
        assert process.stderr.read().startswith("Error: interrupted")
    assert (process.returncode, (tmp_path / "new").exists()) == (2, False)
    family = noted(tmp_path, "spawned") + noted(tmp_path, "opened")
    assert not [pid for pid, *_ in family if is_running(pid)]


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return writing


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (closed_pipe, "the output was closed before the command had finished"),
        (lambda: os.open("/dev/full", os.O_WRONLY), "cannot be written: No space left on device"),
    ],
)
def test_output_that_cannot_be_written_is_no_pass(tmp_path, monkeypatch, output, cause):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # A buffer is flushed again at exit.
    moody_suite(tmp_path, "fine")
    with os.fdopen(output(), "w") as stdout:
        streams = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True}
        done = subprocess.run([*HIPCLAIM, *ON_MOODY], cwd=tmp_path, **streams)
    [message] = done.stderr.splitlines()
    assert (done.returncode, message.endswith(cause)) == (2, True)
    assert Report.read(tmp_path / "lane.jsonl").end is None
