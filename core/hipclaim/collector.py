"""Keeping Python's cycle collector from walking, again and again, what is no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For imports: whatever exists at the end is never walked again, not even on exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def rare_collections() -> Iterator[None]:
    """For a process that holds a whole suite, and no memory of a device."""
    before = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a short command: a suite and its reports are millions of objects, and no cycles."""
    gc.disable()
    try:
        yield
    finally:
        # These two make every object old, or the next collection would search them after all.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
