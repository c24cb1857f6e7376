"""What GoogleTest's output says of each test."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

_RESULT = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,.]+\.[^\s,]+)( \(\d+ ms\))?")
_STARTED = re.compile(r"\[ RUN +\] ([^\s,.]+\.[^\s,]+)")
_CLOSING = re.compile(r"\[=+\] \d+ tests? from \d+ test (?:suite|case)s? ran\..*")


@dataclass
class GtestResults:
    """Those of one test program, since its last summary."""

    statuses: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    times: dict[str, str] = field(default_factory=dict)
    closing: str = ""
    unfinished: Counter[str] = field(default_factory=Counter)  # Starts, less results.

    def note(self, line: str) -> None:
        if "[" not in line:  # Most lines, and much quicker than the patterns.
            return
        if result := _RESULT.search(line):
            status, test, time = result.groups()
            self.statuses[test].add(status)
            if time:
                self.times[test] = time
            self.unfinished[test] = max(self.unfinished[test] - 1, 0)
        elif started := _STARTED.search(line):
            self.unfinished[started[1]] += 1
        elif closing := _CLOSING.search(line):
            self.closing = closing[0]

    def failed(self) -> set[str]:
        """A test that crashes or hangs prints no result."""
        failed = {test for test, statuses in self.statuses.items() if "FAILED" in statuses}
        return failed | {test for test, count in self.unfinished.items() if count}
