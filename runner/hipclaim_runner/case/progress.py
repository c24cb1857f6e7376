"""How far a case has got, so that a crash or a time-out can say where it struck."""

from collections.abc import Callable
from dataclasses import dataclass

from hipclaim.claims.findings import Phase
from hipclaim.suite.metadata import Fill


@dataclass(frozen=True)
class Stage:
    doing: str  # Completes "while ...", such as "running the plan on the own fill".
    phase: Phase = Phase.HIPCLAIM
    fill: Fill | None = None
    solver: str | None = None  # The plan's, once there is one.

    @property
    def in_engine(self) -> bool:
        return self.phase is not Phase.HIPCLAIM


Progress = Callable[[Stage], None]
