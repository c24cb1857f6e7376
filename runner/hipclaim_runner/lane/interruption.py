"""Ending in good order when asked to, by Ctrl-C, a job scheduler or a closed terminal."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hipclaim.util.time_limits import handled

_REQUESTS_TO_END = ("SIGINT", "SIGTERM", "SIGHUP")
# One request often comes twice: `timeout` signals its child, and then the child's whole group.
_SECONDS_OF_ECHO = 1


@contextmanager
def signals_as_interrupt() -> Iterator[None]:
    """Each raises `KeyboardInterrupt`, unless it was being ignored, as under `nohup`."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_OF_ECHO:
            last = time.monotonic()
            raise KeyboardInterrupt

    with handled(interrupt, *_heeded()):
        yield


@contextmanager
def signals_held_back() -> Iterator[None]:
    """Until the end. A process that starts meanwhile has them blocked, and must be killed."""
    caught: list[int] = []
    with handled(lambda number, _: caught.append(number), *_heeded()):
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _heeded())
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if caught:
        signal.raise_signal(caught[0])


def _heeded() -> list[signal.Signals]:
    known = (each for each in signal.Signals if each.name in _REQUESTS_TO_END)
    return [each for each in known if signal.getsignal(each) is not signal.SIG_IGN]
