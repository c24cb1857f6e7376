"""Taking turns on a GPU that several workers share, through two locks that die with their holders.

Owners hold `busy` while their workers work: together, or one alone for a case that needs all the
memory. Workers hold `resident` for life, and leave when another's owner is alone, since nothing
less frees what their engines have cached.
"""

import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hipclaim_runner.worker.messages import WorkerError

if sys.platform != "win32":  # There a lane must get far enough to say that it cannot run.
    import fcntl

SECONDS_BETWEEN_TRIES = 0.05
_SECONDS_FOR_A_TURN = 3600
_OPENING_AT_ONCE, _SECONDS_FOR_OPENINGS = 2, 5


class DeadlinePassed(Exception):
    """The deadline passed before the turn came."""


class GpuLock:
    def __init__(self, kind: str, gpu: str) -> None:
        stem = re.sub(r"\W", "-", f"hipclaim-{os.getuid()}-{kind}-{gpu}")
        self._stem = stem
        self._busy, self._resident = _open(f"{stem}.busy"), _open(f"{stem}.resident")
        self._has_turn = False
        self._patience = _SECONDS_FOR_A_TURN

    @contextmanager
    def take(self, *, alone: bool = False, deadline: float = math.inf) -> Iterator[None]:
        """For an owner. Within a turn, this does nothing."""
        if self._has_turn:
            yield
            return
        self._wait(self._busy, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, deadline)
        self._has_turn = True
        try:
            if alone:
                self._wait(self._resident, fcntl.LOCK_EX, deadline)
                fcntl.flock(self._resident, fcntl.LOCK_UN)
            yield
        finally:
            self._has_turn = False
            fcntl.flock(self._busy, fcntl.LOCK_UN)

    def move_in(self) -> None:
        """For a worker, before it opens the device."""
        fcntl.flock(self._resident, fcntl.LOCK_SH)

    @contextmanager
    def turn_to_open(self, seat: int) -> Iterator[None]:
        """For a worker. A driver shares its time among all that open, and all would be late."""
        descriptor = _open(f"{self._stem}.opening-{seat % _OPENING_AT_ONCE}")
        try:
            with suppress(DeadlinePassed):
                _lock(descriptor, fcntl.LOCK_EX, time.monotonic() + _SECONDS_FOR_OPENINGS)
            yield
        finally:
            os.close(descriptor)

    def must_leave(self) -> bool:
        """For an idle worker."""
        try:
            _lock(self._busy, fcntl.LOCK_SH, deadline=-math.inf)
        except DeadlinePassed:
            return True
        fcntl.flock(self._busy, fcntl.LOCK_UN)
        return False

    def close(self) -> None:
        os.close(self._busy)
        os.close(self._resident)

    def _wait(self, descriptor: int, how: int, deadline: float) -> None:
        """A lane that was suspended keeps its locks for ever."""
        limit = time.monotonic() + self._patience
        try:
            _lock(descriptor, how, min(deadline, limit))
        except DeadlinePassed:
            if deadline < limit:
                raise
            self._patience = 0  # Later cases do not wait as long again.
            cause = f"another lane has held the GPU for {_SECONDS_FOR_A_TURN} s; is it suspended?"
            raise WorkerError(cause) from None


def _open(name: str) -> int:
    path = Path(tempfile.gettempdir(), name)
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise WorkerError(f"the lock {path} does not open: {error.strerror}") from None


def _lock(descriptor: int, how: int, deadline: float) -> None:
    while True:
        try:
            return fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise DeadlinePassed from None
            time.sleep(SECONDS_BETWEEN_TRIES)
