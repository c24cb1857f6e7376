"""Ending in good order when asked to, by Ctrl-C, a job scheduler or a closed terminal."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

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

    known = (each for each in signal.Signals if each.name in _REQUESTS_TO_END)
    heeded = (each for each in known if signal.getsignal(each) is not signal.SIG_IGN)
    before = {each: signal.signal(each, interrupt) for each in heeded}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
