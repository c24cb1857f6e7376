"""Keeping a worker on each device from one check to the next."""

import atexit
import codecs
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import Any

from hipclaim.claims.findings import Finding
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, Gap
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.case.requests import ListSolvers, SolverList
from hipclaim_runner.worker import Spec, Worker
from hipclaim_scripts.check.sending.arrival import Member
from hipclaim_scripts.check.sending.origins import FOUNDATIONS, checkouts
from hipclaim_scripts.check.sending.parcel import Parcel, pack
from hipclaim_scripts.check.served import Content, Delivery, Engine, Missed, NotSent, Verified

_ENGINE = f"{Engine.__module__}:{Engine.__name__}"
# A lane only warns of these in a solver that the engine does not choose. A check owes them all.
_GAPS = (Gap.EMULATOR, Gap.MEMORY, Gap.UNGUARDED)

Place = tuple[str, str | None]  # A device and an architecture, as a lane's flags have them.


class Fault(Exception):
    """It ends a case at once. Each further autotune configuration could cost another process."""

    def __init__(self, result: Result) -> None:
        self.result = result


class KeptWorker(Worker):
    """It sends each request with the kernel, and passes on what that prints."""

    def __init__(self, place: Place) -> None:
        self.surroundings = _surroundings()
        self.content_of: Callable[[Any], Content] | None = None  # Set by the check that has it.
        self._missed: set[Member] = set()
        self._solvers: object = SolverList()  # Those of the case that it ran last.
        self._loaded: dict[str, object] = {}
        self._text = codecs.getincrementaldecoder("utf-8")("replace")
        super().__init__(Spec(_ENGINE, *place, preloaded=("torch", Engine.__module__)))

    def _echo(self, data: bytes) -> None:
        with suppress(AttributeError, OSError, ValueError):  # There may be nowhere to print.
            sys.stdout.write(self._text.decode(data))
            sys.stdout.flush()

    def _environment(self) -> dict[str, str]:
        # On a busy machine, PyTorch's threads spin against each other at a formula's every step.
        inherited = {"OMP_WAIT_POLICY": "PASSIVE"} | super()._environment()
        path = [*checkouts(), *filter(None, [inherited.get("PYTHONPATH")])]
        return inherited | ({"PYTHONPATH": os.pathsep.join(path)} if path else {})

    def ask(self, request: Any, timeout: float | None = None, deadline: float = inf) -> Any:
        """Raises `Fault`, or `TypeError` if the kernel cannot be sent."""
        if isinstance(request, ListSolvers):
            return self._solvers
        # PyTorch's compiler looks for `torch` in every module. Only once need that cost a retry.
        self._missed = {each for each in self._missed if _holds_a_foundation(*each)}
        self._solvers = SolverList()
        while isinstance(answer := super().ask(request, timeout, deadline), Missed):
            if answer.members <= self._missed:
                raise not_sent(f"{'.'.join(min(answer.members))} is needed while it is unpickled")
            self._missed |= answer.members
        if isinstance(answer, Verified):
            self._solvers, answer = answer.solvers, answer.result
        if isinstance(answer, NotSent):
            raise not_sent(answer.why)
        if isinstance(answer, Result) and (answer.outcome in FAILED_IN_USE or answer.gap in _GAPS):
            raise Fault(answer)
        return answer

    def _as_sent(self, request: Any) -> Delivery:
        assert self.content_of
        parcel = packed(self.content_of(request), self._missed)
        stamps = {file: _stamp(file) for file in parcel.compiled_files}
        if any(self._loaded.get(file, stamp) != stamp for file, stamp in stamps.items()):
            self._loaded.clear()  # Compiled code that has been built again needs a new process.
            self.rest()
            self.open()
        self._loaded |= stamps
        return Delivery(parcel.data, str(Path.cwd()), tuple(map(str, sys.path)))

    def _last_output(self) -> list[Finding]:
        """It has all been printed, and so is repeated only where it tells how the worker died."""
        return [] if self._connection.has_worker else super()._last_output()


class _Pool:
    """The workers of one process. Its threads take turns."""

    def __init__(self) -> None:
        self.forget()
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._turn = threading.RLock()
        self._workers: dict[Place, KeptWorker] = {}

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    @contextmanager
    def worker(self, place: Place) -> Iterator[KeptWorker]:
        with self._turn:
            # A library may have read a variable once and for all, as it was imported.
            if any(each.surroundings != _surroundings() for each in self._workers.values()):
                self.close()
            if place in self._workers:
                try:
                    self._workers[place].open()
                except HipclaimError:  # Its folder has gone, say.
                    self._workers.pop(place).close()
            try:
                if place not in self._workers:
                    self._workers[place] = KeptWorker(place)
                yield self._workers[place]
            except HipclaimError:
                if place in self._workers:
                    self._workers.pop(place).close()
                raise


POOL = _Pool()


def packed(content: object, missed: Collection[Member] = ()) -> Parcel:
    try:
        return pack(content, missed)
    except Exception as error:
        raise not_sent(f"pickling raised {type(error).__name__}: {error}") from None


def not_sent(why: str) -> TypeError:
    return TypeError(
        f"The kernel and the formula run in another process, but cannot be sent there: {why}. "
        "Make such an object within the function that uses it."
    )


def _holds_a_foundation(module: str, name: str) -> bool:
    held = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return name in FOUNDATIONS and held is not None and held is sys.modules.get(name)


def _surroundings() -> object:
    return {**os.environ, "PYTEST_CURRENT_TEST": ""}, list(sys.path)


def _stamp(file: str) -> object:
    with suppress(OSError):  # A library may be named for the loader to find.
        status = Path(file).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
