"""Looking for one fault with hipclaim's own worker, which knows nothing of the zoo."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.zoo.cases import claims_of, in_order_for
from benchmarks.zoo.specimens import Specimen
from hipclaim.claims.findings import Finding, FindingKind, Phase
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome, judge
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.engine.device import Target
from hipclaim.engine.emulation import EMULATED_NAMES
from hipclaim.suite.case import Case
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.worker import Spec, Worker

# As the zoo's `--device`: the host as a real gfx target.
EMULATOR = "emulator"
_EMULATED = {64: "gfx942", 32: "gfx1100"}


@dataclass(frozen=True)
class Catch:
    test: str
    outcome: str
    reason: str
    findings: tuple[Finding, ...] = ()  # Upstream's method has none.


class BrokenZoo(Exception):
    """A case failed for some other cause than the fault."""


def opened_as(device: str, arch: str | None) -> tuple[str, str | None]:
    """The same in hipclaim's own terms."""
    return ("host", arch or _EMULATED[64]) if device == EMULATOR else (device, arch)


def worker_for(engine: str | None, device: str, arch: str | None) -> Worker:
    return Worker(Spec(engine, *opened_as(device, arch), shares_cores=True))


def arch_for(fault: Specimen, device: str) -> str | None:
    wave = fault.change.wave or 64
    return {"host": f"host-wave{wave}", EMULATOR: fault.change.arch or _EMULATED[wave]}.get(device)


def can_show(fault: Specimen, device: str, target: Target) -> bool:
    """The host and the emulator become what a fault needs, and a GPU is what it is."""
    if device == EMULATOR:
        return fault.change.arch in (None, *EMULATED_NAMES)
    fits_wave = device == "host" or fault.change.wave in (None, target.wave_size)
    fits_arch = fault.change.arch in (None, target.arch)
    return fits_wave and fits_arch and bool(claims_of(fault.kernel, target))


def shows_on_host(fault: Specimen) -> bool:
    """The others are in code that only a GPU's target compiles."""
    return can_show(fault, "host", ARCHITECTURES["host-wave64"].target("linux"))


def edited_worker(fault: Specimen, device: str) -> Worker:
    return worker_for(fault.engine(), device, arch_for(fault, device))


def first_catch(
    fault: Specimen, edited: Worker, cases: Sequence[Case] = ()
) -> tuple[Case, Catch] | None:
    """The first of these cases, or else of the quick tier, that would fail the engine's lane."""
    claims = claims_of(fault.kernel, edited.open().target)
    for case in cases or in_order_for(fault, claims):
        result = edited.run(case, Settings(), fault.change.time_limit)
        if not judge(result.outcome, case.test in claims).fails_lane:
            continue
        if _shows_the_fault(result, fault):
            return case, Catch(case.test, result.outcome, result.reason, result.findings)
        # A short time limit may strike during a cold compile.
        if result.findings[0].kind is not FindingKind.TIME_LIMIT:
            raise BrokenZoo(f"{fault.name}: {case.test}: {result.outcome}: {result.reason}")
    return None


def require_pass(unedited: Worker, kernel: str, case: Case) -> None:
    """A catch counts only if the kernel, before its edit, does not fail that case."""
    result = unedited.run(case, Settings())
    claimed = case.test in claims_of(kernel, unedited.open().target)
    if result.outcome is not (Outcome.VERIFIED if claimed else Outcome.DECLINED):
        raise BrokenZoo(f"{kernel}, unedited: {case.test}: {result.outcome}: {result.reason}")


def _shows_the_fault(result: Result, fault: Specimen) -> bool:
    """Neither a compile error does, nor a typo in an edit's Python, nor a slow machine."""
    cause = result.findings[0]
    if result.outcome is Outcome.TIMED_OUT:
        return fault.change.time_limit is not None and cause.phase is Phase.RUN
    if result.outcome is Outcome.ERROR:
        is_typo = cause.exception or cause.kind is FindingKind.COMPILE_ERROR
        return cause.phase is Phase.RUN and not is_typo
    return result.outcome in (Outcome.WRONG, Outcome.CRASHED, Outcome.DECLINED)
