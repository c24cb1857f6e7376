"""The time limit on each stage of a command that is no case, such as importing an engine."""

import faulthandler
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager

# It carries the limit to every process that a command starts.
SECONDS_VARIABLE = "_HIPCLAIM_STAGE_SECONDS"
DEFAULT_SECONDS = 120
HOW_TO_RAISE = "a longer --timeout allows more"
_LEAST_SECONDS = 60
_MOST_SECONDS = 1e8  # Within what every system's timer takes.
_SECONDS_OF_GRACE = 5
_STANDARD_ERROR = 2


class _Expired(BaseException):
    """Like Ctrl-C, it must pass through code that catches `Exception`."""


def stage_seconds() -> float:
    return float(os.environ.get(SECONDS_VARIABLE, DEFAULT_SECONDS))


@contextmanager
def stages_within(timeout: float | None) -> Iterator[None]:
    """Follow `--timeout`, if it is given. A short one is meant for cases, not for a start."""
    before = stage_seconds()
    seconds = before if timeout is None else min(max(timeout, _LEAST_SECONDS), _MOST_SECONDS)
    os.environ[SECONDS_VARIABLE] = str(seconds)
    try:
        yield
    finally:
        os.environ[SECONDS_VARIABLE] = str(before)


def leave_limits_to_owner() -> None:
    """For a process that another kills at its limit, which for a case may be far longer."""
    os.environ[SECONDS_VARIABLE] = str(math.inf)


@contextmanager
def limited_stage() -> Iterator[None]:
    """For others' code in a process that nobody watches. Raises `TimeoutError` at the limit.

    It also returns to the current folder, from which the command's paths start.
    """
    seconds = stage_seconds()
    with ExitStack() as stack:
        if seconds < math.inf:
            stack.enter_context(chdir(os.curdir))
        if seconds < math.inf and not _has_alarm():
            stack.callback(faulthandler.cancel_dump_traceback_later)
            end_process_in(seconds + _SECONDS_OF_GRACE)
            if os.name == "posix" and threading.current_thread() is threading.main_thread():
                stack.enter_context(_limit(seconds))
        yield


def end_process_in(seconds: float) -> None:
    """The last resort, which also stops compiled code. It prints where each thread was."""
    faulthandler.dump_traceback_later(min(seconds, _MOST_SECONDS), exit=True, file=_STANDARD_ERROR)


def _has_alarm() -> bool:
    """Whether a limit is running already."""
    return os.name == "posix" and signal.getitimer(signal.ITIMER_REAL)[0] > 0


@contextmanager
def _limit(seconds: float) -> Iterator[None]:
    try:
        with alarm(seconds, _Expired, again=1):  # Again, for code that catches anything.
            yield
    except _Expired as expired:
        cause = f"it reached the time limit of {seconds:g} s ({HOW_TO_RAISE})"
        raise TimeoutError(cause).with_traceback(expired.__traceback__) from None


@contextmanager
def alarm(seconds: float, raised: type[BaseException], again: float = 0) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise raised

    with handled(expire, signal.SIGALRM):
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds, again)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def handled(handler: Callable[..., object] | signal.Handlers, *signals: int) -> Iterator[None]:
    before = {each: signal.signal(each, handler) for each in signals}
    try:
        yield
    finally:
        for each, earlier in before.items():
            signal.signal(each, earlier)
