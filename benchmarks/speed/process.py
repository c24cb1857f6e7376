"""Timing a whole process, and watching the memory of all that it starts."""

import mmap
import os
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event

from benchmarks.speed.figure import CannotMeasureError

HIPCLAIM = (sys.executable, "-m", "hipclaim_scripts")
SECONDS_BETWEEN_SAMPLES = 0.03


@dataclass(frozen=True)
class Finished:
    command: str
    code: int
    output: str  # With its errors.
    seconds: float
    cpu_seconds: float  # With the children that it waited for.
    peak_bytes: int  # 0 unless memory was watched.

    def succeeded(self) -> "Finished":
        if self.code:
            raise self.failure(f"exited with {self.code}")
        return self

    def failure(self, cause: str) -> CannotMeasureError:
        return CannotMeasureError(f"`{self.command}` {cause}:\n{self.output[-3000:]}")


def timed(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    watch_memory: bool = False,
) -> Finished:
    words, variables = list(map(str, command)), {**os.environ, **(environment or {})}
    ended = Event()
    with TemporaryFile("w+", errors="replace") as output, ThreadPoolExecutor(1) as watcher:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=variables, stdout=output, stderr=output)
        peak = watcher.submit(_peak_bytes, process.pid, ended) if watch_memory else None
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        finally:
            ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Finished(
            shlex.join(words),
            process.returncode,
            output.read(),
            seconds,
            usage.ru_utime + usage.ru_stime,
            peak.result() if peak else 0,
        )


def middle(runs: Iterable[Finished]) -> Finished:
    """The run of median time."""
    ordered = sorted(runs, key=lambda run: run.seconds)
    return ordered[len(ordered) // 2]


def _peak_bytes(root: int, ended: Event) -> int:
    peak = 0
    while not ended.wait(SECONDS_BETWEEN_SAMPLES):
        peak = max(peak, _resident_bytes(root))
    if not peak:
        raise CannotMeasureError("/proc showed no memory for the process")
    return peak


def _resident_bytes(root: int) -> int:
    """Of a process and its descendants. A page that they share counts once for each."""
    children, pages = defaultdict(list), {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # It has ended.
            fields = (path / "stat").read_bytes().rpartition(b")")[2].split()
            pages[int(path.name)] = int(fields[21])
            children[int(fields[1])].append(int(path.name))
    tree = [root]
    for pid in tree:
        tree += children[pid]
    return sum(pages.get(pid, 0) for pid in tree) * mmap.PAGESIZE
