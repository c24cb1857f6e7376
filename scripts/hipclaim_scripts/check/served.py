"""What a check asks of a worker: unpack the kernel, make an engine of it, and answer as ever."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hipclaim import FunctionEngine
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.engine.plan import Numerics
from hipclaim.suite.case import Case
from hipclaim_runner.case.blame import Progress, Stage
from hipclaim_runner.case.requests import ListSolvers, Verify
from hipclaim_runner.worker.messages import Enclosed, Last
from hipclaim_scripts.check.sending import arrival
from hipclaim_scripts.check.sending.arrival import Member
from hipclaim_scripts.check.sending.parcel import unpack
from hipclaim_scripts.check.sending.torch_state import TorchState


class Engine(FunctionEngine):
    """A worker opens one with no function, and each request then has one of its own."""

    name = "CHECK"


@dataclass(frozen=True)
class Content:
    """What a parcel holds."""

    kernel: Callable[..., Any]
    numerics: Numerics
    deterministic: bool
    torch: TorchState
    # Cases to run first, each with the kernel as it is called there. They share its globals.
    earlier: Sequence[tuple[Callable[..., Any], Case]]
    request: Verify


@dataclass(frozen=True)
class Verified:
    """An answer. Only the engine that has run a kernel knows its autotune configurations."""

    result: Result
    solvers: object


@dataclass(frozen=True)
class Missed:
    """An answer: the kernel reached these by names that its code does not hold."""

    members: frozenset[Member]


@dataclass(frozen=True)
class NotSent:
    """An answer: something that the kernel needs cannot be had in another process."""

    why: str


@dataclass(frozen=True)
class Delivery(Enclosed):
    data: bytes
    folder: str
    path: tuple[str, ...]

    def answered(self, prepared: Any, progress: Progress) -> object:
        progress(Stage("unpacking the kernel and the formula"))
        with self._in_users_place(), arrival.visit() as visit:
            try:
                reply = self._reply(prepared, progress)
            except Exception:
                if not visit.missed:
                    raise
                return Last(Missed(frozenset(visit.missed)))
            is_unfit = isinstance(reply, Result) and reply.outcome is Outcome.CRASHED
            if visit.missed:
                reply = Missed(frozenset(visit.missed))
            elif visit.refusals:
                reply = NotSent(visit.refusals[0])
        return Last(reply) if is_unfit else reply

    def _reply(self, prepared: Any, progress: Progress) -> object:
        try:
            content = unpack(self.data)
        except Exception as error:
            return NotSent(f"unpickling raised {type(error).__name__}: {error}")
        if "torch._dynamo" in sys.modules:  # What it has compiled may hold earlier globals.
            sys.modules["torch._dynamo"].reset()
        for kernel, case in content.earlier:
            request = replace(content.request, case=case)
            reply = _answer(replace(content, kernel=kernel, request=request), prepared, progress)
            if not isinstance(reply, Verified):
                return reply
        return _answer(content, prepared, progress)

    @contextmanager
    def _in_users_place(self) -> Iterator[None]:
        import resource  # Windows has none, and must get far enough to say that it has no worker.

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would land in the user's folder.
        environment = dict(os.environ)
        os.chdir(self.folder)
        sys.path[:] = self.path
        try:
            yield
        finally:
            _set_environment(environment)


def _answer(content: Content, prepared: Any, progress: Progress) -> object:
    from hipclaim_runner.case.case import answer  # The user's process needs none of that.

    request = content.request
    [node] = request.case.graph.nodes
    engine = Engine()
    engine.functions = {node.name: content.torch.around(content.kernel)}
    engine.numerics, engine.deterministic = content.numerics, content.deterministic
    engine.open(prepared.device)
    with content.torch.applied():
        result = answer(request, engine, prepared, progress)
        assert isinstance(result, Result)
        if result.outcome is not Outcome.VERIFIED or request.settings.solver:
            return result
        listing = ListSolvers(request.case, request.settings)
        return Verified(result, answer(listing, engine, prepared, progress))


def _set_environment(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
