"""A long-lived child process that owns a device and an engine, and that we can afford to lose."""

import math
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Self, TypeVar

from msgspec import structs

from hipclaim.case import Case
from hipclaim.errors import DeviceUnavailable, HipclaimError
from hipclaim.report import Result
from hipclaim.time_limits import DEFAULT_SECONDS, HOW_TO_RAISE, stage_seconds
from hipclaim.verdict import FAILED_IN_USE, Outcome
from hipclaim_runner.devices import KINDS, OFFLINE, runs_on_cpu
from hipclaim_runner.devices.discovery import Placement
from hipclaim_runner.devices.rocm import rocm_variables
from hipclaim_runner.progress import Stage
from hipclaim_runner.settings import Settings
from hipclaim_runner.worker.choice import arch_hint, named_kind
from hipclaim_runner.worker.gpu_lock import DeadlinePassed, GpuLock, lacked_memory
from hipclaim_runner.worker.link import Link, Silence
from hipclaim_runner.worker.messages import (
    Identity,
    Last,
    Spec,
    WorkerError,
    WorkerLost,
    difference,
)

__all__ = [
    "OUT_OF_TIME",
    "Identity",
    "Spec",
    "Worker",
    "WorkerError",
    "WorkerLost",
    "default_timeout",
    "difference",
]

T = TypeVar("T")

OUT_OF_TIME = Result(outcome=Outcome.NOT_RUN, reason="the lane reached its tier's time limit")
_ATTEMPTS_TO_RESTART = 3
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_SHOWN_OUTPUT_LINES = 12
# The parts of Python's crash dump that say nothing of the engine.
_DUMP_NOISE = re.compile(
    r'Extension modules:|Fatal Python error:|  File "(<frozen |.*hipclaim_runner).*, line \d+ in '
)


def default_timeout(case: Case, kind: str) -> float:
    """Seconds enough for cold compiles, and for every execution on a slow, busy machine."""
    work_per_second = 1e6 if runs_on_cpu(kind) else 1e9
    return DEFAULT_SECONDS + round(case.work() / work_per_second)


class Worker:
    """Runs cases one at a time. A crash or a time-out costs that case, and a new process."""

    def __init__(self, spec: Spec, expected: Identity | None = None) -> None:
        """Returns while the process warms up. It must open what `expected` says, if given."""
        if not hasattr(os, "fork"):
            raise WorkerError("running kernels needs a POSIX system, such as Linux or WSL")
        self.passed_over: dict[str, str] = {}  # The devices that `auto` tried, and why not.
        self._spec = spec
        self._identity = expected
        self._failed_restarts: list[HipclaimError] = []
        self._gpu_lock: GpuLock | None = None  # Set if other workers share the GPU.
        self._is_used = False  # Whether the present process has had a case.
        self._link = self._new_link()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self) -> Identity:
        """Start the process if none is running. Raises `HipclaimError` if none will start."""
        if self._identity is None:
            self._identity = self._start_first()
        elif not self._link.has_worker:
            self._restart(self._identity)
        return self._identity

    def run(
        self,
        case: Case,
        settings: Settings,
        timeout: float | None = None,
        deadline: float = math.inf,
    ) -> Result:
        """A case that the monotonic `deadline` cuts short is `not_run`: no fault of the engine."""
        kind = self.open().kind
        seconds = default_timeout(case, kind) if timeout is None else timeout
        if self._gpu_lock is None:
            was_used, result = self._is_used, self._run(case, settings, seconds, deadline)
            if not (was_used and lacked_memory(result)):
                return result
            self.rest()  # The engine may have kept the memory of earlier cases.
            return self._run(case, settings, seconds, deadline)
        try:
            with self._gpu_lock.take(deadline=deadline):
                result = self._run(case, settings, seconds, deadline)
            if not lacked_memory(result):
                return result
            self.rest()
            with self._gpu_lock.take(alone=True, deadline=deadline), self._whole_gpu():
                return self._run(case, settings, seconds, deadline)
        except DeadlinePassed:
            return OUT_OF_TIME

    def rest(self) -> None:
        """Give up the device until the next case."""
        self._link.dismiss_worker()

    @contextmanager
    def _whole_gpu(self) -> Iterator[None]:
        shared = self._spec
        assert shared.placement
        self._spec = replace(shared, placement=replace(shared.placement, sharers=1))
        try:
            yield
        finally:
            self._spec = shared
            self.rest()

    def _run(self, case: Case, settings: Settings, seconds: float, deadline: float) -> Result:
        self.open()
        self._link.take_output()
        started, allowed = time.perf_counter(), min(seconds, deadline - time.monotonic())
        answer = self._link.ask((case, settings), Stage("reading the case", False), allowed)
        self._is_used = True
        if isinstance(answer, Silence):
            if answer.timed_out and allowed < seconds and not answer.gave_up:
                return OUT_OF_TIME
            result = _result_of(answer, seconds, time.perf_counter() - started)
        elif isinstance(answer, Last):
            result = answer.result
            self._link.kill_worker()
        else:
            result = answer
        if result.outcome in FAILED_IN_USE:
            result = structs.replace(result, reason="\n".join([result.reason, *self._link.hints()]))
        if result.outcome in (*FAILED_IN_USE, Outcome.QUERY_ERROR, Outcome.UNVERIFIABLE):
            return structs.replace(result, reason=result.reason + self._output_tail())
        return result

    def call(self, job: Callable[..., T], seconds: float) -> T:
        """Run `job(prepared, progress)` in a worker with no engine, and raise what it raises.

        A job that raises costs the process, since its device may have faulted.
        """
        self.open()
        self._link.take_output()
        answer: T | HipclaimError | Silence = self._link.ask(job, Stage("starting", False), seconds)
        if isinstance(answer, Silence):
            cause = _ending(answer, seconds) + self._output_tail()
            raise WorkerLost(cause, answer.stage, answer.timed_out)
        if isinstance(answer, HipclaimError):
            self._link.kill_worker()
            raise answer
        return answer

    def close(self) -> None:
        self._link.close()
        if self._gpu_lock:
            self._gpu_lock.close()
            self._gpu_lock = None

    def _new_link(self) -> Link:
        limits = dict.fromkeys(_THREAD_COUNTS, "1") if self._spec.shares_cores else {}
        # NumPy's samples have threads of their own, which a pool under each would only hinder.
        limits["OPENBLAS_NUM_THREADS"] = "1"
        rocm = rocm_variables(self._spec.suite) if self._spec.device == OFFLINE else {}
        return Link(limits | dict(os.environ) | rocm)

    def _start_first(self) -> Identity:
        if kind := named_kind(self._spec):
            try:
                return self._start(replace(self._spec, device=kind))
            except DeviceUnavailable as error:
                cause = f"the {kind} device does not open: {error}{arch_hint(self._spec, error)}"
                raise DeviceUnavailable(cause) from error
        for kind in KINDS:
            try:
                return self._start(replace(self._spec, device=kind))
            except DeviceUnavailable as error:
                self.passed_over[kind] = str(error)
        causes = "".join(f"\n  {kind}: {cause}" for kind, cause in self.passed_over.items())
        raise DeviceUnavailable(f"no device opens:{causes}")

    def _restart(self, before: Identity) -> None:
        """Open the same device again. Results from any other would be filed under this one."""
        arch = self._spec.arch or before.target.arch  # With its features, if it has any.
        while len(self._failed_restarts) < _ATTEMPTS_TO_RESTART:
            try:
                now = self._start(replace(self._spec, device=before.kind, arch=arch))
                if not (cause := difference(before, now)):
                    self._failed_restarts.clear()
                    return
                self._link.kill_worker()
                raise WorkerError(f"something changed during the lane: {cause}")
            except HipclaimError as error:
                self._failed_restarts.append(error)
        raise WorkerError(f"no new worker starts: {self._failed_restarts[-1]}")

    def _start(self, spec: Spec) -> Identity:
        self._link.kill_worker()
        if not self._link.can_fork:
            self._link.close()
            self._link = self._new_link()
        self._link.fork()
        self._is_used = False
        return self._introduce(spec)

    def _introduce(self, spec: Spec) -> Identity:
        first, seconds = Stage("opening the device", False), stage_seconds()
        with self._gpu_lock.take() if self._gpu_lock else nullcontext():
            answer = self._link.ask(spec, first, seconds, each_stage=True)
        if isinstance(answer, Placement):
            if answer.sharers > 1:
                self._gpu_lock = GpuLock(spec.device, answer.gpu)
            proceed = self._start if answer.hides_others else self._introduce
            identity = proceed(replace(spec, placement=answer))
            self._spec = replace(self._spec, placement=answer)
            return identity
        if isinstance(answer, Identity):
            return answer
        self._link.kill_worker()
        if isinstance(answer, Silence):
            advice = f" ({HOW_TO_RAISE})" if answer.timed_out else ""
            cause = _ending(answer, seconds) + advice + self._output_tail()
            raise WorkerError(cause) if answer.stage.in_engine else DeviceUnavailable(cause)
        self._link.take_output()
        raise answer

    def _output_tail(self) -> str:
        printed = self._link.take_output().splitlines()
        lines = [line for line in printed if line.strip() and not _DUMP_NOISE.match(line)]
        tail = "".join(f"\n  {line[:300]}" for line in lines[-_SHOWN_OUTPUT_LINES:])
        return f"\nThe worker's last output:{tail}" if tail else ""


def _result_of(silence: Silence, limit: float, seconds: float) -> Result:
    reason = _ending(silence, limit)
    if silence.stage.in_engine:
        outcome = Outcome.TIMED_OUT if silence.timed_out else Outcome.CRASHED
    else:
        outcome = Outcome.UNVERIFIABLE
        reason += ", in hipclaim's own code, so the engine was not judged"
    return Result(
        outcome=outcome, reason=reason, solver=silence.stage.solver, seconds=round(seconds, 4)
    )


def _ending(silence: Silence, limit: float) -> str:
    code = silence.exit_code
    if silence.timed_out and silence.gave_up:
        how = "was stopped before its time limit, since a kernel made no progress"
    elif silence.timed_out:
        how = f"reached the time limit of {limit:g} s"
    elif code is None:
        how = "was lost"
    elif code >= 0:
        how = f"exited with status {code}"
    else:
        names = {member.value: member.name for member in signal.Signals}
        how = f"died of {names.get(-code, f'signal {-code}')}"
        if -code == signal.SIGKILL:
            how += " (out of memory?)"
    return f"the worker {how} while {silence.stage.doing}"
