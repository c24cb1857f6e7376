"""What a lane asks of each case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hipclaim.engine.tuning import Store
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.metadata import FILLS, Fill

ReferenceChoice = Literal["auto", "golden", "gpu", "cpu"]
ALL_SOLVERS = "all"


@dataclass(frozen=True)
class Settings:
    reference: ReferenceChoice = "auto"
    seed: int | None = None  # Mixed into every input's seed.
    fills: tuple[Fill, ...] = FILLS  # In the order of `FILLS`.
    save_failures: Path | None = None
    config: EngineConfig = field(default_factory=EngineConfig)  # For the lane's target.
    solver: str | None = None  # A name, or `ALL_SOLVERS`.
    parameters: Mapping[str, int] | None = None  # For the named solver.
    store: Store | None = None  # It chooses what `solver` and `parameters` leave open.
    others_follow: bool = False  # This is the first run of `--solver all`.

    @property
    def forced_solver(self) -> str | None:
        return None if self.solver == ALL_SOLVERS else self.solver
