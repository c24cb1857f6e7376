"""What the checks of one case share: what they are given, and the record that they fill."""

from dataclasses import dataclass, field

from hipclaim.claims.findings import Finding
from hipclaim.claims.report import LARGEST_SHARE, KernelUse, Result
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.engine.plan import Plan
from hipclaim.suite.case import Case
from hipclaim_runner.case.blame import Progress
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.engines.plugin.knobs import Knobs

_JUDGES = ("golden", "gpu", "cpu")


@dataclass(frozen=True)
class CaseContext:
    case: Case
    plan: Plan  # With any numerics that the configuration declares.
    prepared: PreparedDevice
    settings: Settings  # With only the entries of the configuration that apply.
    progress: Progress


@dataclass
class Record:
    """What is known of a case so far. Most of it is described at `Result`."""

    solver: str | None = None
    parameters: str = ""
    knobs: Knobs = field(default_factory=Knobs)
    numerics: dict[str, bool | str] = field(default_factory=dict)
    overrides: tuple[str, ...] = ()
    kernels: tuple[KernelUse, ...] = ()
    warnings: list[str] = field(default_factory=list)
    references: set[str] = field(default_factory=set)
    used_stored_data: bool = False
    bound_used: float | None = None
    not_judged: int = 0
    unguarded: str | None = None  # Why a result had no guards.
    passed_by_override: bool = False
    lax_override: str | None = None  # One that an output needed, and that zeros would pass too.
    # By uid, each output that is not all zeros: whether zeros would have failed it on any fill.
    zeros_fail: dict[int, bool] = field(default_factory=dict)

    def result(self, outcome: Outcome, *findings: Finding, gap: Gap | None = None) -> Result:
        share = self.bound_used
        return Result(
            outcome=outcome,
            findings=findings,
            gap=gap,
            references=tuple(judge for judge in _JUDGES if judge in self.references),
            used_stored_data=self.used_stored_data,
            solver=self.solver,
            parameters=self.parameters,
            knobs=self.knobs.values,
            numerics=self.numerics,
            bound_used=None if share is None else float(f"{min(share, LARGEST_SHARE):.4g}"),
            not_judged=self.not_judged,
            overrides=self.overrides,
            passed_by_override=self.passed_by_override and outcome is Outcome.VERIFIED,
            warnings=tuple(self.warnings),
            kernels=self.kernels,
        )
