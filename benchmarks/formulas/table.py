"""What a trial found, and the table of many."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

_CAUGHT = ("wrong", "crashed")
_HEADINGS = (
    "Device",
    "Sizes",
    "Type",
    "Honest kernels",
    "Failed by hipclaim",
    "Failed by `assert_close`",
    "Faults",
    "Missed by hipclaim",
    "Missed by `assert_close`",
    "Most of the bound used",
)


class Trial(msgspec.Struct, frozen=True):
    op: str
    kernel: str
    dtype: str
    device: str
    sizes: tuple[str, ...]


class Row(msgspec.Struct):
    trial: Trial
    faulty: bool
    outcome: str = "verified"
    message: str = ""
    bound_used: float = 0
    seconds: float = 0
    close: bool | None = None  # Whether `assert_close` passed it, if that was tried.

    @property
    def as_it_should_be(self) -> bool:
        """A fault that ends as `unverifiable` or as an error has not been caught."""
        return self.outcome in (_CAUGHT if self.faulty else ("verified",))

    def __str__(self) -> str:
        trial = self.trial
        line = f"{trial.op}/{trial.kernel} {trial.dtype}: {self.outcome}"
        if self.outcome == "verified":
            line += f", {self.bound_used:.2f} of the bound"
        line += f", {self.seconds:.1f} s"
        if self.close is not None:
            line += f"; assert_close {'passes' if self.close else 'fails'}"
        if self.as_it_should_be:
            return line
        return f"{'MISSED' if self.faulty else 'FALSE RED'} {line}\n{self.message}".strip()


def markdown(rows: Sequence[Row]) -> str:
    groups = defaultdict(list)
    for row in rows:
        groups[row.trial.device, ", ".join(row.trial.sizes), row.trial.dtype].append(row)
    lines = [_HEADINGS, ("---",) * len(_HEADINGS)]
    lines += [(*key, *_cells(group)) for key, group in sorted(groups.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(rows: Sequence[Row]) -> list[str]:
    honest, faults = [r for r in rows if not r.faulty], [r for r in rows if r.faulty]
    cells = []
    for group in honest, faults:
        compared = all(row.close is not None for row in group)
        ours = sum(not row.as_it_should_be for row in group)
        theirs = sum(row.close is row.faulty for row in group) if compared else "not run"
        cells += [str(len(group)), str(ours), str(theirs)]
    return [*cells, f"{max((row.bound_used for row in honest), default=0):.2f}"]
