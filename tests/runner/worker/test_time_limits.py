"""No stage of a command waits for ever. The `host` fixture spares these a cold compile."""

import os
import signal
import subprocess
import sys

import pytest

from hipclaim.suite.case import Case
from hipclaim.suite.metadata import InputRecipe, Metadata
from hipclaim.util import time_limits
from hipclaim.util.time_limits import SECONDS_VARIABLE, limited_stage, stage_seconds, stages_within
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.worker import Spec, Worker, WorkerError, gpu_lock
from support.claims import hipclaim as in_process
from support.graphs import abs_json, graph_of, write_single
from support.lanes import (
    ON_MOODY,
    add_to_engine,
    copy_moody,
    dims_for,
    hipclaim,
    moody_suite,
    noted,
    rows_of,
)
from support.results import assert_finds

SHORT = {SECONDS_VARIABLE: "3"}
HANG = "__import__('time').sleep(600)"
OPS = """
from hipclaim import Bound, define_op

@define_op("Same", outputs="y", shapes=lambda x: {shapes}, bound=Bound.exact())
def same(x):
    return x
"""
pytestmark = pytest.mark.usefixtures("host")


def add_ops(suite, first_line, shapes="x"):
    (suite / "ops.py").write_text(first_line + OPS.format(shapes=shapes))
    (suite / "hipclaim.toml").write_text('version = 1\nops = ["ops.py"]\n')


@pytest.mark.parametrize(("timeout", "seconds"), [(None, 120), (5, 60), (900, 900)])
def test_a_stage_has_the_timeout_or_a_minute(timeout, seconds):
    with stages_within(timeout):
        assert stage_seconds() == seconds
    assert stage_seconds() == 120


@pytest.mark.parametrize(
    ("command", "hang", "stage"),
    [
        (("run",), HANG, "loading engine"),
        (("run",), f"Engine.versions = lambda _: {HANG}", "for its versions"),
        (("bench",), f"Engine.__init__ = lambda _: {HANG}", "loading engine"),
        (("tune", "--store", "s"), f"Engine.open = lambda *_: {HANG}", "opening engine"),
        (("shrink", "quick_Pointwise_Abs.fine"), f"Engine.arch = lambda *_: {HANG}", "its arch"),
        (("solvers",), HANG, "importing it"),
        (("solvers",), f"Engine.solvers = lambda *_: {HANG}", "about its solvers"),
    ],
)
def test_an_engine_that_hangs_as_it_starts(tmp_path, monkeypatch, command, hang, stage):
    add_to_engine(moody_suite(tmp_path, "fine"), hang)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(time_limits, "_LEAST_SECONDS", 3)
    done = in_process(*command, "--engine", "moody/engine.py", "--device", "host", "--timeout", 1)
    assert done.exit_code == 2, done.output
    assert "time limit of 3 s" in done.output
    assert stage in done.output


def test_each_stage_has_its_own_limit_and_none_counts_against_a_case(tmp_path):
    nap = "__import__('time').sleep(2.5)"
    add_to_engine(moody_suite(tmp_path, "fine"), f"{nap}; Engine.open = lambda *_: {nap}")
    done = hipclaim(tmp_path, *ON_MOODY, **{SECONDS_VARIABLE: "4.5"})
    assert done.returncode == 0, done.stdout


def test_a_compiler_that_hangs(tmp_path):
    done = hipclaim(moody_suite(tmp_path, "fine"), *ON_MOODY, CXX="sh -c 'sleep 600'", **SHORT)
    assert (done.returncode, "3 s while opening the device" in done.stdout) == (2, True)


@pytest.mark.parametrize("command", [ON_MOODY, ("verify",)])
def test_an_ops_file_that_hangs(tmp_path, command):
    add_ops(moody_suite(tmp_path, "fine"), HANG)
    done = hipclaim(tmp_path, *command, **{SECONDS_VARIABLE: "0.5"})
    assert done.returncode == 2, done.stdout
    assert "time limit of 0.5 s" in done.stdout
    assert "ops.py, line 1" in done.stdout


def test_one_that_hangs_in_the_worker_alone(tmp_path):
    add_ops(moody_suite(tmp_path, "fine"), f"'fork_server' in __import__('sys').argv[0] and {HANG}")
    done = hipclaim(tmp_path, *ON_MOODY, **SHORT)
    assert (done.returncode, "while loading the suite's own ops" in done.stdout) == (2, True)


def test_a_shapes_function_that_hangs(tmp_path):
    add_ops(moody_suite(tmp_path, "fine"), "", shapes=HANG)
    document = abs_json()
    ports = {"x_tensor_uid": 0, "y_tensor_uid": 1}
    document["nodes"] = [
        {"name": "", "type": "SameAttributes", "compute_data_type": "float", **ports}
    ]
    write_single(tmp_path, "quick/Same", document)
    done = hipclaim(tmp_path, "verify", **{SECONDS_VARIABLE: "0.5"})
    assert (done.returncode, "time limit of 0.5 s" in done.stdout) == (1, True), done.stdout


def test_plain_pytest_has_the_same_limits(tmp_path):
    add_to_engine(moody_suite(tmp_path, "fine"), HANG)
    start = (
        "import hipclaim.util.time_limits as t, pytest; t._LEAST_SECONDS = 3; exit(pytest.main())"
    )
    flags = ["--hipclaim-engine=moody/engine.py", "--hipclaim-device=host", "--hipclaim-timeout=1"]
    command = [sys.executable, "-c", start, "bundles", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert (done.returncode, "time limit of 3 s" in done.stderr) == (4, True), done.stderr


@pytest.mark.parametrize(
    "code",
    [
        "import threading; threading.Thread(target=threading.Event().wait).start()",
        f"import atexit; atexit.register(lambda: {HANG})",
        "import signal; signal.signal(signal.SIGALRM, signal.SIG_IGN)\n" + HANG,
    ],
)
def test_code_that_cannot_be_interrupted_ends_the_process(tmp_path, code):
    add_ops(moody_suite(tmp_path, "fine"), code)
    done = hipclaim(tmp_path, "verify", **{SECONDS_VARIABLE: "0.5"})
    assert (done.returncode, "Timeout" in done.stdout) == (1, True), done.stdout


def test_an_engine_that_never_exits_holds_no_lane(tmp_path):
    add_to_engine(moody_suite(tmp_path, "fine"), f"import atexit; atexit.register(lambda: {HANG})")
    assert hipclaim(tmp_path, *ON_MOODY).returncode == 0
    assert rows_of(tmp_path)["fine"].outcome == "verified"


def test_the_current_folder_survives_others_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with limited_stage():
        os.chdir("/")
    assert tmp_path.samefile(".")


def test_a_frozen_worker_does_not_hold_a_long_request(tmp_path, monkeypatch):
    monkeypatch.setenv(SECONDS_VARIABLE, "3")
    recipe = InputRecipe(kind="values", values=tuple(map(float, range(200_000))))
    case = Case("long", graph_of(abs_json(dims_for("fine"))), Metadata(inputs={0: recipe}))
    with Worker(Spec(str(copy_moody(tmp_path)), "host")) as worker:
        worker.open()
        os.kill(int(noted(tmp_path, "opened")[0][0]), signal.SIGSTOP)
        assert_finds(worker.run(case, Settings(), 0.1), "time_limit", seconds=0.1)


def test_a_suspended_lane_does_not_hold_the_gpu_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_lock, "_SECONDS_FOR_A_TURN", 0.1)
    theirs, ours = (gpu_lock.GpuLock("amd", tmp_path.name) for _ in range(2))
    with theirs.take(alone=True), pytest.raises(WorkerError, match="another lane"), ours.take():
        pass
    theirs.close()
    ours.close()
