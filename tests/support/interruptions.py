"""Ctrl-C in the middle of a command's writes."""

import os
from contextlib import suppress
from itertools import count


def interruptions(monkeypatch, action):
    """Run `action` with its first write cut short, then its second, until it gets to its end."""
    for allowed in count():
        writes = []

        def fsync(_, allowed=allowed, writes=writes):
            writes.append(None)
            if len(writes) > allowed:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(os, "fsync", fsync)
            action()
        if len(writes) <= allowed:
            assert allowed, "it wrote nothing"
            return
        yield
