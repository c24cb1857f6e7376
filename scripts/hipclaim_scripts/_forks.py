"""Sharing work that changes nothing among forked processes, for the sake of speed alone."""

import os
import pickle
import select
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

Part = TypeVar("Part")
T = TypeVar("T")


def usable_cores() -> int:
    """One, where a fork is not safe."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return len(os.sched_getaffinity(0))


def map_in_forks(work: Callable[[Part], T], parts: Sequence[Part]) -> list[T]:
    """What `map` gives. A part that fails in its fork, for whatever reason, is done again here."""
    with ExitStack() as stack:
        others = [_started(partial(work, part), stack) for part in parts[1:]]
        return [*map(work, parts[:1]), *(result() for result in others)]


def _started(work: Callable[[], T], stack: ExitStack) -> Callable[[], T]:
    try:
        reading, writing = os.pipe()
        with os.fdopen(writing, "wb") as sender:
            receiver = stack.enter_context(os.fdopen(reading, "rb"))
            if (pid := os.fork()) == 0:
                try:
                    receiver.close()
                    threading.Thread(target=_exit_when_unheard, args=(writing,)).start()
                    pickle.dump(work(), sender)
                    sender.flush()
                finally:
                    os._exit(0)
    except OSError:
        return work
    stack.callback(_end, pid)

    def result() -> T:
        try:
            sent: T = pickle.load(receiver)
        except (EOFError, pickle.UnpicklingError):
            return work()
        return sent

    return result


def _exit_when_unheard(pipe: int) -> None:
    """A parent that is killed cannot end its forks, but its end of the pipe closes."""
    watch = select.poll()
    watch.register(pipe, select.POLLERR)
    watch.poll()
    os._exit(1)


def _end(pid: int) -> None:
    # Where SIGCHLD is ignored, a child that has ended is gone already.
    with suppress(ChildProcessError, ProcessLookupError):
        if os.waitpid(pid, os.WNOHANG) == (0, 0):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
