"""What a worker's silence and its last output say about the case that it had."""

import re
import signal
from functools import partial
from itertools import groupby

from hipclaim.claims.findings import Finding, FindingKind, Phase
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.util.limits import MAX_FINDING_CHARACTERS
from hipclaim_runner.case.blame import EarlyEnd, end_by, says_out_of_memory
from hipclaim_runner.engines import LOG_PREFIX
from hipclaim_runner.worker.connection import Silence
from hipclaim_runner.worker.messages import MAY_BE_FOR_WANT

_SHOWN_OUTPUT_LINES = 12
# The parts of a crash dump that would crowd out its cause: Python's; then gdb's and glibc's, with
# which a library may follow the message of a failed assertion.
_DUMP_NOISE = re.compile(
    r"Extension modules:|Fatal Python error:"
    r'|  File "(<frozen |.*hipclaim_runner|.*hipclaim_engines/functions).*, line \d+ in '
    r"| *#([3-9]|\d\d+) +(0x|\S+ \()|\d+\t.*No such file|Using host libthread_db"
    r"|\[(New LWP|Thread debugging|Inferior) |\S+\(\S*\) ?\[0x[0-9a-f]+\]$"
)


def result_of(silence: Silence, limit: float, seconds: float) -> Result:
    stage, outcome = silence.stage, Outcome.TIMED_OUT if silence.timed_out else Outcome.CRASHED
    outcome = outcome if stage.in_engine else Outcome.UNVERIFIABLE
    end = EarlyEnd(outcome, finding_of(silence, limit, stage.phase))
    if silence.fault:  # A library may abort on any error.
        end = end_by(silence.fault, stage.phase, outcome)
    return Result(
        outcome=end.outcome,
        findings=end.findings,
        gap=end.gap,
        solver=stage.solver,
        seconds=round(seconds, 4),
    )


def finding_of(silence: Silence, limit: float, phase: Phase | None) -> Finding:
    loss = partial(Finding, text=silence.stage.doing, phase=phase, fill=silence.stage.fill)
    if not silence.timed_out:
        return loss(FindingKind.WORKER_DIED, exit_code=silence.exit_code)
    if silence.gave_up:
        return loss(FindingKind.NO_PROGRESS)
    return loss(FindingKind.TIME_LIMIT, seconds=limit)


def lacked_memory(answer: object) -> bool:
    """Whether a fresh worker, with the GPU to itself, might get further."""
    if not isinstance(answer, Result) or answer.outcome not in MAY_BE_FOR_WANT:
        return False
    return any(
        finding.kind in (FindingKind.OUT_OF_MEMORY, FindingKind.LEAK)
        or finding.exit_code == -signal.SIGKILL
        or (finding.kind is FindingKind.WORKER_OUTPUT and says_out_of_memory(finding.text))
        for finding in answer.findings
    )


def output_findings(printed: str) -> list[Finding]:
    lines = [line for line in printed.splitlines() if line.strip() and not _DUMP_NOISE.match(line)]
    logged = [line.removeprefix(LOG_PREFIX) for line in lines if line.startswith(LOG_PREFIX)]
    # A library may print the same at each call.
    others = [line for line, _ in groupby(lines) if not line.startswith(LOG_PREFIX)]
    if others and others[-1].startswith("Stack (most recent"):
        others.pop()  # The heading of a dump that was all noise.
    tails = {
        FindingKind.WORKER_OUTPUT: "\n".join(t[:300] for t in others[-_SHOWN_OUTPUT_LINES:]),
        FindingKind.PLUGIN_LOG: "\n".join(logged)[-MAX_FINDING_CHARACTERS:],
    }
    return [Finding(kind, tail) for kind, tail in tails.items() if tail]
