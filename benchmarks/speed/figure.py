"""What a part of the benchmark is given, and what it gives back.

A part is a module with `measure(options) -> Iterable[Figure]`.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    device: str  # As `--device` names it: nvidia, amd or host.
    small: bool  # Tiny sizes, to try the benchmark itself. Its figures then mean nothing.
    scratch: Path  # An empty folder, the part's own.
    repeats: int = 3  # Of what is cheap to repeat. The median counts.
    workers: int | None = None  # For the lanes that may have any number. None leaves it to them.
    baseline: str | None = None  # Another version of hipclaim, for the lanes of small cases.
    scale: float = 1  # Of their number of cases.


@dataclass(frozen=True)
class Figure:
    """One row. Its target bounds the ratio if it has a baseline, and else the value."""

    work: str
    value: float
    unit: str  # Of the baseline's value too.
    baseline: str = ""
    baseline_value: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""
    flaw: str = ""  # Why it does not count, such as cases that were not verified.

    @property
    def ratio(self) -> float | None:
        return None if self.baseline_value is None else self.value / self.baseline_value

    @property
    def target(self) -> str:
        unit = self.unit if self.ratio is None else "x"
        limits = (("at least", self.at_least), ("at most", self.at_most))
        return ", ".join(f"{word} {at:.4g} {unit}" for word, at in limits if at is not None)

    @property
    def met(self) -> bool | None:
        """None if there is no target."""
        if self.flaw:
            return False
        if not self.target:
            return None
        judged = self.value if self.ratio is None else self.ratio
        is_high_enough = self.at_least is None or judged >= self.at_least
        return is_high_enough and (self.at_most is None or judged <= self.at_most)


class CannotMeasureError(Exception):
    """The work was not done as asked, so its time would mean nothing."""
