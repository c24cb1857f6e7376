"""Whose fault a failure is: how far a case has got, and calling an engine's code under watch."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from hipclaim.claims.finding_words import worded
from hipclaim.claims.findings import Finding, FindingKind, Phase
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.engine.supervision import BadResult, DeclinedOnSight
from hipclaim.suite.metadata import Fill
from hipclaim.util.errors import Declined, HipclaimError
from hipclaim.util.origins import users_line
from hipclaim_runner.devices.errors import CompileError, DeviceError, DeviceFault, Unsupported


class Stage(Struct, frozen=True):
    doing: str  # Completes "while ...", such as "running the plan on the own fill".
    phase: Phase = Phase.HIPCLAIM
    fill: Fill | None = None
    solver: str | None = None  # The plan's, once there is one.
    call: int = 0  # The number of a call of the plan that is queued, and not waited for.

    @property
    def in_engine(self) -> bool:
        return self.phase is not Phase.HIPCLAIM


Progress = Callable[[Stage], None]


if TYPE_CHECKING:  # A worker's owner imports this file, and loads no NumPy.
    from hipclaim_runner.devices.base import Backend

# How libraries say it, such as PyTorch, MIOpen and C++'s own.
_OUT_OF_MEMORY = re.compile(r"out.?of.?memory|alloc.?failed|bad_alloc", re.IGNORECASE)


class EarlyEnd(Exception):
    """A case ends short of `verified`. The step that raises this states the outcome for good."""

    def __init__(self, outcome: Outcome, *findings: Finding, gap: Gap | None = None) -> None:
        self.outcome, self.findings, self.gap = outcome, findings, gap

    def __str__(self) -> str:
        return worded(self.findings)


@contextmanager
def engine_at_work(
    stage: Stage, device: "Backend", progress: Progress, if_raised: Outcome = Outcome.ERROR
) -> Iterator[None]:
    """Waits for the device too, unless the call is queued. Raises `EarlyEnd`, with the engine's
    own error as its cause."""
    progress(stage)
    try:
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException:  # `sys.exit` and `pytest.skip` raise no `Exception`.
            _raise_any_fault(device)
            raise
        if stage.call and device.queue:
            device.queue.end()
        else:
            device.settle()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise end_by(error, stage.phase, if_raised) from error
    progress(Stage(f"judging, after {stage.doing}"))


def end_by(error: BaseException, phase: Phase, if_raised: Outcome) -> EarlyEnd:
    finding = finding_of(error, phase)
    if isinstance(error, Unsupported):
        return EarlyEnd(Outcome.SKIPPED, finding, gap=Gap.EMULATOR)
    if isinstance(error, BadResult):
        return EarlyEnd(Outcome.WRONG, finding)
    if isinstance(error, DeclinedOnSight):
        return EarlyEnd(Outcome.DECLINED, finding)
    return EarlyEnd(Outcome.CRASHED if isinstance(error, DeviceFault) else if_raised, finding)


def finding_of(error: BaseException, phase: Phase) -> Finding:
    text = str(error)
    if isinstance(error, Declined):
        cause, _, detail = (text.strip() or "no reason given").partition("\n")
        return Finding(FindingKind.DECLINED, cause, detail, phase=phase)
    if isinstance(error, DeviceError):
        kernel, (file, line) = error.kernel and str(error.kernel), error.place or (None, None)
        return Finding(error.kind, text, phase=phase, kernel=kernel, file=file, line=line)
    if isinstance(error, CompileError):
        return Finding(FindingKind.COMPILE_ERROR, text, phase=phase)
    if isinstance(error, BadResult):
        return Finding(FindingKind.BAD_RESULT, text, phase=phase)
    finding, name = Finding(FindingKind.ENGINE_ERROR, text, phase=phase), type(error).__name__
    if not isinstance(error, HipclaimError):
        last = traceback.extract_tb(error.__traceback__)[-1]
        file, line = users_line(error) or (last.filename, last.lineno)
        place = {"file": Path(file).name, "line": line}
        finding = structs.replace(finding, kind=FindingKind.EXCEPTION, exception=name, **place)
    if says_out_of_memory(f"{name}: {text}"):
        return structs.replace(finding, kind=FindingKind.OUT_OF_MEMORY)
    return finding


def says_out_of_memory(engines_words: str) -> bool:
    return _OUT_OF_MEMORY.search(engines_words) is not None


def _raise_any_fault(device: "Backend") -> None:
    """A library reports a sticky fault as an error of its own; and none may outlive its case."""
    try:
        device.settle()
    except DeviceError as error:
        if error.is_cause:
            raise
