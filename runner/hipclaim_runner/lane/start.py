"""Starting a lane, for `hipclaim run` and plain pytest alike: its claims and its configuration."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from hipclaim.claims.ledger import Ledger
from hipclaim.suite.config import EngineConfig, config_path, near_misses
from hipclaim.suite.suite import Suite
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.output.header import commit_of
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Identity, Worker


@dataclass(frozen=True)
class Configuration:
    path: Path | None = None
    entries: EngineConfig = field(default_factory=EngineConfig)  # Those for the lane's target.
    near_misses: tuple[Path, ...] = ()

    @classmethod
    def find(cls, suite: Suite, given: Path | None, identity: Identity) -> "Configuration":
        """The file that was given, or else the suite's for this engine."""
        path = given or config_path(suite.root, identity.engine)
        if path is None:
            return cls(near_misses=tuple(near_misses(suite.root, identity.engine)))
        target = identity.target
        names = "\n".join((identity.arch, target.arch, identity.device))
        return cls(path, EngineConfig.read(path).for_target(names, target.platform))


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
    settings = replace(request.settings, config=config.entries)
    return StartedLane(replace(request, settings=settings), claims, config, commit)
