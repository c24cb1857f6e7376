"""Starting a lane, for `hipclaim run` and plain pytest alike."""

from dataclasses import dataclass

from hipclaim.claims.ledger import Ledger
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.configuration import Configuration
from hipclaim_runner.lane.output.header import commit_of
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Worker


@dataclass(frozen=True)
class StartedLane:
    request: LaneRequest  # With the configuration in its settings.
    claims: Claims
    config: Configuration
    commit: str | None


def start_lane(request: LaneRequest, worker: Worker) -> StartedLane:
    """Raises `HipclaimError` if the lane must not run. It writes nothing."""
    # These two overlap with the worker's own start.
    commit = commit_of(request.suite.root)
    ledger = Ledger(request.suite).read_whole()
    claims = Claims(worker.open(), ledger)
    claims.refuse_wrong_lane(request, worker.passed_over)
    if (solver := request.settings.forced_solver) is not None:
        worker.require_solver(solver)
    config = Configuration.find(request.suite, request.config_file, claims.identity)
    return StartedLane(config.applied_to(request), claims, config, commit)
