import os
import signal
import subprocess
import sys

import pytest

from hipclaim.suite.case import Case
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.worker import Spec, Worker, WorkerError, default_timeout
from support.graphs import abs_json, conv_json, graph_of
from support.lanes import copy_moody, dims_for, is_running, noted, wait_until
from support.results import assert_finds

pytestmark = pytest.mark.slow


def run(worker, mood, timeout=None):
    return worker.run(Case(mood, graph_of(abs_json(dims_for(mood)))), Settings(), timeout)


@pytest.fixture
def worker(tmp_path):
    with Worker(Spec(str(copy_moody(tmp_path)), "host")) as worker:
        assert run(worker, "fine").outcome == "verified"
        yield worker


def test_one_process_serves_until_it_is_closed(worker, tmp_path):
    outcomes = [run(worker, mood).outcome for mood in ("chatters", "doubled", "declines", "fine")]
    assert outcomes == ["verified", "wrong", "declined", "verified"]
    failed = run(worker, "raises")
    assert (failed.outcome, failed.solver) == ("error", "only")
    assert_finds(failed, "exception", exception="ValueError", file="engine.py", phase="run")
    assert_finds(failed, "worker_output", text="about to raise")
    [(pid, _)] = noted(tmp_path, "opened")
    worker.close()
    assert not is_running(pid)


def test_it_needs_nothing_that_condas_python_lacks(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with Worker(Spec(str(copy_moody(tmp_path)), "host")) as worker:
        assert run(worker, "fine").outcome == "verified"


def test_each_way_of_dying_costs_one_case(worker):
    endings = {
        "segfaults": ("crashed", "worker_died", {"exit_code": -signal.SIGSEGV}),
        "vanishes": ("crashed", "worker_died", {"exit_code": 0}),
        "stray": ("crashed", "illegal_access", {}),
        "loops": ("timed_out", "time_limit", {"seconds": 2}),
        "spin": ("timed_out", "time_limit", {"seconds": 2}),
    }
    results = {}
    for mood, (outcome, kind, fields) in endings.items():
        results[mood] = result = run(worker, mood, 2 if outcome == "timed_out" else None)
        assert result.outcome == outcome, result.reason
        assert_finds(result, kind, phase="run", fill="own", **fields)
        assert run(worker, "fine").outcome == "verified"
    printed = assert_finds(results["segfaults"], "worker_output").text
    assert "last words" in printed and "in misbehave" in printed
    assert run(worker, "exits").outcome == "error"
    assert run(worker, "fine").outcome == "verified"


def test_the_time_limit_ends_all_that_the_engine_started(worker, tmp_path):
    assert run(worker, "spawns", 2).outcome == "timed_out"
    started = [pid for (pid,) in noted(tmp_path, "spawned")]
    assert len(started) == 2
    assert not any(map(is_running, started))


def test_an_end_outside_the_engine_is_not_blamed_on_it(worker, tmp_path):
    [(pid, _)] = noted(tmp_path, "opened")
    os.kill(int(pid), signal.SIGSTOP)
    result = run(worker, "fine", 0.2)
    assert result.outcome == "unverifiable"
    assert_finds(result, "time_limit", phase="hipclaim")


def test_a_death_between_cases_costs_none(worker, tmp_path):
    [(pid, _)] = noted(tmp_path, "opened")
    os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: not is_running(pid))
    assert run(worker, "fine").outcome == "verified"


def test_a_replacement_must_be_the_same_engine(worker, tmp_path):
    engine = tmp_path / "moody" / "engine.py"
    engine.write_text(engine.read_text().replace('"MOODY"', '"OTHER"'))
    run(worker, "vanishes")
    with pytest.raises(WorkerError, match="engine is 'OTHER', not 'MOODY'"):
        run(worker, "fine")


def test_an_engine_that_crashes_on_import_is_named(tmp_path):
    (tmp_path / "bad.py").write_text("import os; os.abort()")
    with Worker(Spec(str(tmp_path / "bad.py"))) as worker, pytest.raises(WorkerError) as raised:
        worker.open()
    assert f"SIGABRT while loading engine {tmp_path / 'bad.py'}" in str(raised.value)


def test_an_architecture_implies_its_device():
    with Worker(Spec(None, arch="host-wave32")) as worker:
        assert (worker.open().target.wave_size, worker.passed_over) == (32, {})
    refusals = {"sm_1": "the nvidia device", "gfx1": "the amd device", "z80": "no device has"}
    for arch, cause in refusals.items():
        with Worker(Spec(None, arch=arch)) as worker, pytest.raises(DeviceUnavailable, match=cause):
            worker.open()


def test_the_owner_loads_no_engine_driver_or_pytest():
    script = (
        "import sys; from hipclaim_runner.worker import Spec, Worker\n"
        "with Worker(Spec('HIP_ENGINE')) as worker: worker.open()\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"hipclaim_engines", "hip", "cuda", "numpy", "pytest"} & set(modules)


def test_the_default_limit_grows_with_a_case_on_the_host():
    small = Case("small", graph_of(conv_json()))
    large = Case("large", graph_of(conv_json(x=(8, 64, 56, 56), w=(64, 64, 3, 3))))
    assert default_timeout(small, "host") == 120
    assert default_timeout(large, "host") > 5 * default_timeout(large, "nvidia")
