"""On NVIDIA the host does not wait for each call of a plan, and must lose nothing by that."""

from pathlib import Path

import pytest

from hipclaim.claims.findings import Phase
from hipclaim.suite.case import Case
from hipclaim_runner.case.blame import Stage
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.worker import Spec, Worker
from hipclaim_runner.worker.board import BOARD_BYTES, StageBoard
from support.graphs import abs_json, graph_of
from support.results import assert_finds

FILL_OF_CALL = {1: "own", 4: "integers", 6: "constant"}


@pytest.fixture(scope="module")
def run():
    with Worker(Spec(str(Path(__file__).with_name("queued_engine.py")), "nvidia")) as worker:
        try:
            worker.open()
        except DeviceUnavailable as error:
            pytest.skip(f"no GPU: nvidia: {error}")

        def run(deed, call=1, timeout=None):
            case = Case("abs", graph_of(abs_json((10 * deed + call,))))
            return worker.run(case, Settings(), timeout)

        yield run


@pytest.mark.parametrize(
    ("deed", "call", "kind"),
    [(1, 1, "illegal_access"), (1, 4, "illegal_access"), (3, 6, "device_fault")],
)
def test_a_fault_is_that_of_the_call_which_made_it(run, deed, call, kind):
    result = run(deed, call)
    assert result.outcome == "crashed", result.reason
    assert_finds(result, kind, phase="run", fill=FILL_OF_CALL[call])


def test_a_hang_is_that_of_the_call_which_made_it(run):
    assert run(0).outcome == "verified"
    result = run(2, 4, timeout=2)
    assert result.outcome == "timed_out"
    assert_finds(result, "time_limit", phase="run", fill="integers")


def test_work_on_another_stream_is_kept_in_its_place(run):
    result = run(4)
    assert result.outcome == "verified", result.reason


def test_the_board_shows_the_call_that_the_device_is_at(tmp_path):
    (tmp_path / "board").write_bytes(bytes(BOARD_BYTES))
    with (tmp_path / "board").open("r+b") as file:
        board = StageBoard(file.fileno())
    board.post(Stage("first", Phase.RUN, "own", call=1))
    board.post(Stage("second", Phase.RUN, "integers", call=2))
    board.post(Stage("judging"))
    assert board.read() == Stage("judging")
    board.place_for_suspicions().call = 1
    assert board.read() == Stage("first", Phase.RUN, "own")
