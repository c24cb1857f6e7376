"""The owner's handle on a worker: starting it, asking it, and replacing it when it is lost."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self, TypeVar

from hipclaim.claims.finding_words import worded
from hipclaim.claims.findings import Finding
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.ops.user.stock import StockOp
from hipclaim.suite.case import Case
from hipclaim.util.errors import HipclaimError
from hipclaim.util.time_limits import DEFAULT_SECONDS, HOW_TO_RAISE, stage_seconds
from hipclaim_runner.case.blame import Stage
from hipclaim_runner.case.requests import CaseRequest, Verify
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices import KINDS, head_start, runs_on_cpu
from hipclaim_runner.devices.discovery import Placement
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.worker.choice import arch_hint, named_kind
from hipclaim_runner.worker.connection import Silence, WorkerConnection
from hipclaim_runner.worker.environment import environment_for
from hipclaim_runner.worker.gpu_lock import DeadlinePassed, GpuLock
from hipclaim_runner.worker.messages import (
    CloseEngine,
    Enclosed,
    FindSolver,
    Identity,
    Last,
    Spec,
    WorkerError,
    WorkerLost,
    difference,
)
from hipclaim_runner.worker.post_mortem import finding_of, lacked_memory, output_findings, result_of

T = TypeVar("T")

OUT_OF_TIME = Result.of(Outcome.NOT_RUN, "the lane reached its tier's time limit")
_ENDS_WITH_OUTPUT = (
    *FAILED_IN_USE,
    Outcome.QUERY_ERROR,
    Outcome.UNVERIFIABLE,
    Outcome.NOT_REJECTED,
)
_ATTEMPTS_TO_RESTART = 3
_FORMULA_ELEMENTS_PER_SECOND, _MOST_FORMULA_ELEMENTS = 1e5, 2e7


def default_timeout(case: Case, kind: str) -> float:
    """Seconds enough for cold compiles, and for every execution on a slow, busy machine."""
    work_per_second = 1e6 if runs_on_cpu(kind) else 1e9
    # A stock formula is run about a hundred times, on the CPU whatever the device.
    nodes = () if case.metadata.expected_rejection else case.graph.nodes
    made = sum(n.op.elements_made(n) for n in nodes if isinstance(n.op, StockOp))
    formulas = min(made, _MOST_FORMULA_ELEMENTS) / _FORMULA_ELEMENTS_PER_SECOND
    return DEFAULT_SECONDS + round(case.work() / work_per_second + formulas)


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
        # Workers that share a GPU, or hide others, have to settle that before they touch it.
        is_free = not (expected or spec.placement or spec.seat.count > 1)
        self._connection = self._new_connection(is_free and spec.device == head_start.KIND)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def spec(self) -> Spec:
        return self._spec

    def open(self) -> Identity:
        """Start the process if none is running. Raises `HipclaimError` if none will start."""
        if self._identity is None:
            self._identity = self._start_first()
        elif not self._connection.has_worker:
            self._restart(self._identity)
        return self._identity

    def run(
        self,
        case: Case,
        settings: Settings,
        timeout: float | None = None,
        deadline: float = math.inf,
    ) -> Result:
        return self.ask(Verify(case, settings), timeout, deadline)

    def ask(
        self, request: CaseRequest[T], timeout: float | None = None, deadline: float = math.inf
    ) -> T | Result:
        """A case that the monotonic `deadline` cuts short is `not_run`: no fault of the engine."""
        kind = self.open().kind
        seconds = default_timeout(request.case, kind) if timeout is None else timeout
        if self._gpu_lock is None:
            was_used, answer = self._is_used, self._ask(request, seconds, deadline)
            if not (was_used and lacked_memory(answer)):
                return answer
            self.rest()  # The engine may have kept the memory of earlier cases.
            return self._ask(request, seconds, deadline)
        try:
            with self._gpu_lock.take(deadline=deadline):
                answer = self._ask(request, seconds, deadline)
            if not lacked_memory(answer):
                return answer
            self.rest()
            with self._gpu_lock.take(alone=True, deadline=deadline), self._whole_gpu():
                return self._ask(request, seconds, deadline)
        except DeadlinePassed:
            return OUT_OF_TIME

    def meanwhile(self, job: Callable[[], object]) -> None:
        """Call `job` while the worker answers its next request, if there is one."""
        self._connection.meanwhile = job

    def close_engine(self, timeout: float | None = None) -> Result | None:
        """After the last case. Returns how the engine failed to close, if it did."""
        if not self._connection.has_worker:
            return None
        self._connection.take_output()
        started, seconds = time.perf_counter(), timeout or stage_seconds()
        reply = self._connection.ask(CloseEngine(), Stage("closing the engine"), seconds)
        if isinstance(reply, Silence):
            lost = result_of(reply, seconds, time.perf_counter() - started)
            return lost.with_findings(*self._last_output())
        if reply:
            self.rest()
        return None

    def rest(self) -> None:
        """Give up the device until the next case."""
        self._connection.dismiss_worker()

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

    def _ask(self, request: CaseRequest[T], seconds: float, deadline: float) -> T | Result:
        self.open()
        self._connection.take_output()
        started, allowed = time.perf_counter(), min(seconds, deadline - time.monotonic())
        reply = self._connection.ask(self._as_sent(request), Stage("reading the case"), allowed)
        self._is_used = True
        if isinstance(reply, Silence):
            if reply.timed_out and allowed < seconds and not reply.gave_up:
                return OUT_OF_TIME
            reply = result_of(reply, seconds, time.perf_counter() - started)
        elif isinstance(reply, Last):
            reply = reply.answer
            self._connection.kill_worker()
        answer: T | Result = reply
        if isinstance(answer, Result) and answer.outcome in _ENDS_WITH_OUTPUT:
            hints = self._connection.hints() if answer.outcome in FAILED_IN_USE else []
            return answer.with_findings(*hints, *self._last_output())
        return answer

    def _as_sent(self, request: CaseRequest[T]) -> CaseRequest[T] | Enclosed:
        return request

    def call(self, job: Callable[..., T], seconds: float) -> T:
        """Run `job(prepared, progress)` in a worker with no engine, and raise what it raises.

        A job that raises costs the process, since its device may have faulted.
        """
        answer: T | HipclaimError = self._insist(job, seconds)
        if isinstance(answer, HipclaimError):
            self._connection.kill_worker()
            raise answer
        return answer

    def require_solver(self, name: str) -> None:
        """Raise `HipclaimError` if the engine is sure to have no solver of this name."""
        if why := self._insist(FindSolver(name), stage_seconds()):
            raise HipclaimError(why)

    def _insist(self, request: object, seconds: float) -> Any:
        """For a request that has no `Result` in which to say that the worker was lost."""
        self.open()
        self._connection.take_output()
        answer = self._connection.ask(request, Stage("starting"), seconds)
        if isinstance(answer, Silence):
            raise WorkerLost(self._account_of(answer, seconds), answer.stage, answer.timed_out)
        return answer

    def close(self) -> None:
        self._connection.close()
        if self._gpu_lock:
            self._gpu_lock.close()
            self._gpu_lock = None

    def _new_connection(self, at_once: bool = False) -> WorkerConnection:
        return WorkerConnection(self._environment(), self._spec.preloaded, self._echo, at_once)

    def _echo(self, data: bytes) -> None:
        """Given all that the worker prints. A lane shows only the end, and only with a failure."""

    def _environment(self) -> dict[str, str]:
        return environment_for(self._spec)

    def _start_first(self) -> Identity:
        spec = replace(self._spec, is_guess=self._spec.device == "auto")
        if kind := named_kind(spec):
            try:
                return self._start(replace(spec, device=kind))
            except DeviceUnavailable as error:
                cause = f"the {kind} device does not open: {error}{arch_hint(self._spec, kind)}"
                raise DeviceUnavailable(cause) from error
        for kind in KINDS:
            try:
                return self._start(replace(spec, device=kind))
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
                self._connection.kill_worker()
                raise WorkerError(f"something changed during the lane: {cause}")
            except HipclaimError as error:
                self._failed_restarts.append(error)
        raise WorkerError(f"no new worker starts: {self._failed_restarts[-1]}")

    def _start(self, spec: Spec) -> Identity:
        if not self._connection.has_fresh_worker:
            self._connection.kill_worker()
            if not self._connection.can_fork:
                self._connection.close()
                self._connection = self._new_connection()
            self._connection.fork()
        self._is_used = False
        return self._introduce(spec)

    def _introduce(self, spec: Spec) -> Identity:
        first, seconds = Stage("opening the device"), stage_seconds()
        with self._gpu_lock.take() if self._gpu_lock else nullcontext():
            answer = self._connection.ask(spec, first, seconds, each_stage=True)
        if isinstance(answer, Placement):
            if answer.sharers > 1:
                self._gpu_lock = GpuLock(spec.device, answer.gpu)
            proceed = self._start if answer.hides_others else self._introduce
            identity = proceed(replace(spec, placement=answer))
            self._spec = replace(self._spec, placement=answer)
            return identity
        if isinstance(answer, Identity):
            return answer
        self._connection.kill_worker()
        if isinstance(answer, Silence):
            advice = f" ({HOW_TO_RAISE})" if answer.timed_out else ""
            cause = self._account_of(answer, seconds, advice)
            raise WorkerError(cause) if answer.stage.in_engine else DeviceUnavailable(cause)
        self._connection.take_output()
        raise answer

    def _account_of(self, silence: Silence, limit: float, advice: str = "") -> str:
        """With no phase, since there is no case whose engine went unjudged."""
        loss = worded([finding_of(silence, limit, phase=None)]) + advice
        return f"{loss}\n{worded(self._last_output())}".rstrip()

    def _last_output(self) -> list[Finding]:
        return output_findings(self._connection.take_output())
