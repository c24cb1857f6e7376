"""What a check returns or raises, and its words."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hipclaim.claims.findings import FindingKind
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.graph.node import Dims

_HEADLINES = {
    Outcome.VERIFIED: "was not checked in full",
    Outcome.WRONG: "is wrong",
    Outcome.CRASHED: "crashed",
    Outcome.TIMED_OUT: "did not finish",
    Outcome.ERROR: "failed",
    Outcome.QUERY_ERROR: "failed",
    Outcome.DECLINED: "declined, and so was not checked",
    Outcome.UNVERIFIABLE: "could not be judged (unverifiable)",
}
# A lane's words, and those for a user who has no engine and no command line.
_REWORDED = {
    "declined after check had accepted it: ": "",
    "running the plan": "running the kernel",
    ", --seed ": ", seed=",
    "op Formula: its function": "the formula",
    "op Formula: ": "",
    "the function for Formula": "the kernel",
    "the op is Formula": "the formula is ",
}


@dataclass(frozen=True)
class Checked:
    """What a check that passed has shown."""

    device: str
    arch: str
    sizes: tuple[Mapping[str, Dims], ...]  # Those that were verified, each by input.
    bound_used: float  # The largest error, as a share of its bound.
    not_judged: int  # The most output elements that any one fill left unjudged.
    warnings: tuple[str, ...]  # What was not tried, or not guarded.
    seconds: float
    results: tuple[Result, ...] = field(repr=False)  # One for each of `sizes`.


class CheckFailed(AssertionError):
    """The kernel is at fault, or was not verified: `outcome` says which."""

    def __init__(self, message: str, result: Result, sizes: Mapping[str, Dims]) -> None:
        super().__init__(message, result, sizes)
        self.outcome, self.result, self.sizes = result.outcome, result, sizes

    def __str__(self) -> str:
        return str(self.args[0])


class NoDevice(RuntimeError):
    """Nothing here can run the kernel."""


class CheckWarning(UserWarning):
    """A check passed, but left something out."""


def headline(result: Result) -> str:
    return _HEADLINES.get(result.outcome, f"was not checked ({result.outcome})")


def explanation(result: Result) -> list[str]:
    text = result.reason
    for lanes, ours in _REWORDED.items():
        text = text.replace(lanes, ours)
    lines = text.splitlines()
    if result.solver:
        lines.append(f"with the autotune configuration {result.solver}")
    for finding in result.findings:
        if finding.kind is FindingKind.COVERING_NUMERICS:
            declared = {**result.numerics, **finding.numerics}
            words = ", ".join(f"{name}={value!r}" for name, value in declared.items())
            lines.append(f"to declare that, pass numerics=hipclaim.Numerics({words})")
        elif "'_OpNamespace'" in finding.text:
            lines.append("your own torch.library.Library is not sent: use torch.library.custom_op")
        elif finding.kind is FindingKind.TIME_LIMIT:
            lines.append("if it is only slow, pass a longer timeout=")
    if result.outcome is Outcome.WRONG and (share := _share_of_bound(result)):
        lines.append(f"the worst error is {share:.3g} times its bound")
    return list(dict.fromkeys(lines))


def _share_of_bound(result: Result) -> float | None:
    first = result.findings[0]
    if first.kind is not FindingKind.WRONG_VALUES:
        return None
    numbers = [each for each in (first.got, first.wanted, first.bound) if isinstance(each, float)]
    return abs(numbers[0] - numbers[1]) / numbers[2] if len(numbers) == 3 and numbers[2] else None
