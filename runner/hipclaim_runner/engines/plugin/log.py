"""A plug-in's log. It goes to the worker's output line by line, and so outlives a crash."""

import ctypes
import os
import re
from contextlib import suppress

from hipclaim_runner.engines import LOG_PREFIX
from hipclaim_runner.engines.shared_library import text_of

INFO, WARNING = 0, 1
Callback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)

_SEVERITIES = {0: "info", 1: "warning", 2: "error", 3: "fatal"}
# hipDNN's SDK logs the start and the end of every call.
_TRACE = re.compile(r"\bAPI (called|success): \[")
_LINES_KEPT = 1000


class Log:
    def __init__(self) -> None:
        self.level = INFO
        self.lines: dict[str, None] = {}  # Each once, since a plan is run many times.
        self.callback = Callback(self._add)

    def _add(self, severity: int, message: bytes | None) -> None:
        if severity < self.level:
            return
        for line in map(str.strip, text_of(message).splitlines()):
            if line and line not in self.lines and not _TRACE.search(line):
                if len(self.lines) >= _LINES_KEPT:
                    del self.lines[next(iter(self.lines))]
                self.lines[line] = None
                label = _SEVERITIES.get(severity, severity)
                with suppress(OSError):
                    os.write(2, f"\n{LOG_PREFIX}{label}: {line}\n".encode())
