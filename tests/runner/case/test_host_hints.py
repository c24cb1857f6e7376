"""On the host, a failure that comes of a race or of a wait between blocks says so."""

from pathlib import Path

import pytest

from hipclaim.suite.case import Case
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.worker import Spec, Worker, connection
from support.graphs import abs_json, graph_of
from support.results import assert_finds, kinds_in

pytestmark = pytest.mark.slow

RACE = "possible_race"
ENGINE = f"""
from pathlib import Path
from hipclaim import Plan

class Engine:
    name = "HINTED"

    def check(self, graph, target): ...

    def build(self, graph, device):
        (x,), (y,) = graph.inputs, graph.outputs
        name = Path(__file__).with_name("kernel").read_text()
        module = device.compile(Path({str(Path(__file__).with_name("hinted.hip"))!r}))
        blocks = 2 if name.startswith("waits") else 1

        def run(buffers, workspace):
            module.kernel("clear").launch((1,), (256,), [workspace])
            arguments = [buffers[x.uid], buffers[y.uid], workspace]
            module.kernel(name).launch((blocks,), (256 // blocks,), arguments)

        return Plan(run, 1024)
"""


@pytest.fixture(scope="module", params=["host-wave64", "host-wave32"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hinted")
    (folder / "engine.py").write_text(ENGINE)
    with Worker(Spec(str(folder / "engine.py"), "host", request.param)) as worker:

        def run(kernel, timeout=None):
            (folder / "kernel").write_text(kernel)
            return worker.run(Case("abs", graph_of(abs_json((256,)))), Settings(), timeout)

        assert (run("right").outcome, run("right").reason) == ("verified", "")
        yield run


@pytest.mark.parametrize(
    ("kernel", "outcome", "kind", "words"),
    [
        ("reads_early", "wrong", RACE, "writes shared memory that thread (1, 0, 0) read"),
        ("right_in_one_order", "wrong", RACE, "reads shared memory that thread (0, 0, 0) wrote"),
        ("overwrites_early", "wrong", RACE, "__syncthreads()"),
        ("clears_late", "wrong", RACE, "writes shared memory that thread (1, 0, 0) wrote"),
        ("counts_unfinished", "wrong", RACE, "__syncthreads()"),
        ("through_volatile", "wrong", RACE, "__syncthreads()"),
        ("through_global", "wrong", RACE, "writes global memory"),
        ("faults_on_an_index", "crashed", "unwritten_shared", "faults_on_an_index"),
        ("parts_at_a_barrier", "error", "divergent_barrier", "hinted.hip"),
    ],
)
def test_a_missing_barrier_is_called_a_race(run, kernel, outcome, kind, words):
    for _ in range(2):
        result = run(kernel)
        assert (result.outcome, words in assert_finds(result, kind).text) == (outcome, True)


def test_no_other_fault_is(run):
    run("reads_early")
    assert kinds_in(run("doubled")) == ["wrong_values"]


@pytest.mark.parametrize(
    "how", ["looking_back", "at_a_grid_barrier", "for_its_turn", "behind_a_fence"]
)
def test_blocks_may_wait_on_each_other(run, how):
    result = run(f"waits_{how}")
    assert result.outcome == "verified", result.reason


def test_blocks_that_all_wait_are_stopped_early(run, monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_OF_WAITING", 0.2)
    result = run("waits_for_no_one")
    assert (result.outcome, kinds_in(result)) == ("timed_out", ["no_progress", "polling"])


def test_so_does_a_time_limit_that_comes_first(run):
    run("right")
    assert kinds_in(run("waits_for_no_one", 1)) == ["time_limit", "polling"]


def test_a_kernel_that_gets_on_has_all_its_time(run, monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_OF_WAITING", 0.1)
    run("right")
    result = run("busy", 1.5)
    assert_finds(result, "time_limit", seconds=1.5)
    assert "polling" not in kinds_in(result)
