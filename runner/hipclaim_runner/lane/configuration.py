"""Which configuration a lane has."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from hipclaim.suite.config import EngineConfig, config_path, near_misses
from hipclaim.suite.suite import Suite
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Identity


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

    def applied_to(self, request: LaneRequest) -> LaneRequest:
        return replace(request, settings=replace(request.settings, config=self.entries))
