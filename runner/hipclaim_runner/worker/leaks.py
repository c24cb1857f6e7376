"""What an engine leaves behind in its worker, which a later case must not pay for."""

import errno
import mmap
import os
import resource
from contextlib import suppress
from pathlib import Path

from hipclaim.claims.findings import Finding, FindingKind

# Of the room that a worker had at its start. The rest is ample for one more case like the last.
_WORN = 0.25
_EXHAUSTED = 0.9
_MOST_THREADS = 4096
_MOST_MAPPINGS = 65_530
# What the container may use, under cgroup v2 and v1.
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_TASK_LIMITS = ("/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max")


class Leaks:
    """Measures the process against how it was once its engine had opened. It needs Linux."""

    def __init__(self, workers: int) -> None:
        """So many workers share the machine."""
        memory = _least(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE, *_MEMORY_LIMITS)
        self.memory_share = int(memory / workers)
        tasks = min(_limit(resource.RLIMIT_NPROC), _least(float("inf"), *_TASK_LIMITS))
        self._limits = {
            "file descriptors": _limit(resource.RLIMIT_NOFILE),
            "threads": min(tasks / workers, _MOST_THREADS),
            "memory": self.memory_share,
            "address space": _limit(resource.RLIMIT_AS),
            "private memory": _limit(resource.RLIMIT_DATA),
            "memory mappings": _least(_MOST_MAPPINGS, "/proc/sys/vm/max_map_count"),
        }
        self._used = dict.fromkeys(self._limits, 0.0)
        self._measure()
        self._at_start = dict(self._used)

    def wear_out_worker(self) -> bool:
        """Whether the next case should have a fresh one."""
        return self._worst()[0] > _WORN

    def hints(self) -> list[Finding]:
        """For a failure that may be for want of something."""
        share, name = self._worst()
        return [Finding(FindingKind.LEAK, name)] if share > _EXHAUSTED else []

    def _worst(self) -> tuple[float, str]:
        self._measure()
        return max(
            ((self._used[name] - start) / room, name)
            for name, start in self._at_start.items()
            if (room := self._limits[name] - start) > 0
        )

    def _measure(self) -> None:
        used = self._used
        try:
            used["file descriptors"] = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
            used["threads"] = len(os.listdir("/proc/self/task"))  # noqa: PTH208
            pages = Path("/proc/self/statm").read_bytes().split()
            size, resident, shared, _, _, private, _ = (int(n) * mmap.PAGESIZE for n in pages)
            if size != used["address space"]:  # They are slow to count.
                used["memory mappings"] = Path("/proc/self/maps").read_bytes().count(b"\n")
            used |= {"address space": size, "memory": resident - shared, "private memory": private}
        except OSError as error:
            if error.errno == errno.EMFILE:
                used["file descriptors"] = self._limits["file descriptors"]


def _limit(kind: int) -> float:
    soft = resource.getrlimit(kind)[0]
    return float("inf") if soft == resource.RLIM_INFINITY else soft


def _least(known: float, *files: str) -> float:
    for file in files:
        with suppress(OSError, ValueError):  # It may be absent, or say "max".
            known = min(known, int(Path(file).read_text()))
    return known
