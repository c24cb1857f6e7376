"""What `tune` and `bench` have in common: which cases they take, and how they show a failure."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Self

from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.case import Case
from hipclaim.suite.categories import Categories
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim.util.printing import say
from hipclaim_runner.case.requests import Timing
from hipclaim_runner.lane.selection import Selection, select
from hipclaim_runner.worker import Identity, Spec
from hipclaim_scripts.lane_options import take_spec

SHORTEST_SECONDS = 1e-9


@dataclass(frozen=True)
class TimingRequest:
    suite: Suite
    spec: Spec
    tier: str
    categories: Path | None
    filters: tuple[str, ...]
    config_file: Path | None
    samples: int
    timeout: float | None

    @classmethod
    def of(cls, suite_folder: Path, **options: Any) -> Self:
        """From a command's options. Any other option goes to the field of its name."""
        suite = Suite.find(suite_folder)
        spec = take_spec(options, suite)
        return cls(suite, spec, **options)

    def select(self) -> Selection:
        categories = Categories.find(self.suite.root, self.categories)
        selection = select(self.suite, self.tier, self.filters, categories)
        selection.require_cases()
        say((f"Note: {note}" for note in selection.notes), err=True)
        return selection


def cases_to_time(
    selection: Selection, identity: Identity, left_out: Counter[str]
) -> Iterator[Case]:
    """Counts the others in `left_out`, by reason. Those that do not load are `Outcome.INVALID`."""
    for entry in selection.entries:
        if selection.tier.excluding(entry.test, identity.arch, identity.target.platform):
            left_out["not in the tier on this target"] += 1
            continue
        try:
            case = entry.load()
        except FileError as error:
            show_failure(entry.test, Result.of(Outcome.INVALID, str(error)))
            left_out[Outcome.INVALID] += 1
            continue
        if case.metadata.expected_rejection or case.metadata.enforcement_level != "full":
            left_out["not to be run"] += 1
        else:
            yield case


def median_of(timing: Timing) -> float:
    return max(median(timing.seconds), SHORTEST_SECONDS)


def show_failure(what: str, result: Result) -> None:
    reason = (f"    {line}" for line in result.reason.splitlines())
    say([f"FAILED {what}: {result.outcome}", *reason])
