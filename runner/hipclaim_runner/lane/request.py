"""What a lane is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from hipclaim.suite.suite import Suite
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.lane.shards import Shard
from hipclaim_runner.worker import Spec


@dataclass(frozen=True)
class LaneRequest:
    suite: Suite
    spec: Spec
    engine_is_named: bool = True  # By a flag, or by the suite's defaults.
    starter: bool = False  # The suite is hipclaim's own, and not the user's to change.
    tier: str = "quick"  # Empty under plain pytest, which selects by path.
    categories: Path | None = None  # None takes the suite's tiers, or the default ones.
    shard: Shard | None = None
    filters: tuple[str, ...] = ()
    settings: Settings = field(default_factory=Settings)
    config_file: Path | None = None  # None takes the suite's, if it has one for the engine.
    timeout: float | None = None  # For one case. None lets it grow with the case.
    workers: int | None = None  # On this machine.
    remotes: tuple[str, ...] = ()  # As `--tx` takes them.
    require_claims: bool = False
    allow_empty: bool = False
    report: Path | None = None
    junit: Path | None = None
    dashes: str = "--"  # What a flag begins with, for messages that name one.
