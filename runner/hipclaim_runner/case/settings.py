"""What a lane asks of each case."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hipclaim.engine.tuning import Store
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.metadata import FILLS, Fill
from hipclaim.util.errors import HipclaimError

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


def parse_knobs(words: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Of two values for one knob, the last wins."""
    knobs = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise HipclaimError(f"a knob is given as NAME=VALUE, not as {word!r}")
        knobs[name] = value
    return tuple(knobs.items())
