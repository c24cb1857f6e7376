"""Ending a search from outside, even in the middle of a case."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class BudgetSpent(BaseException):
    """Like Ctrl-C, it must pass through code that catches `Exception`."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise BudgetSpent

    with handled(signal.SIGALRM, expire):
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def handled(number: int, handler: Callable[..., object] | signal.Handlers) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
