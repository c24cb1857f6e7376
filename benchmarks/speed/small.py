"""One lane of many small cases over all ops, with a cold compile cache and then a warm one."""

from collections.abc import Iterator

from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.lane import run_lane
from benchmarks.speed.suites import write_small


def measure(options: Options) -> Iterator[Figure]:
    root = options.scratch / "suite"
    cases = write_small(root, 0.002 if options.small else 1)
    workers = "auto" if options.workers is None else options.workers
    for cache, limit in (("cold", 120), ("warm", 60)):
        lane = run_lane(root, cache, cases, options.device, workers=options.workers)
        yield Figure(
            f"{cases:,} small cases over all ops, {cache} cache",
            lane.seconds,
            "s",
            at_most=limit,
            note=f"{lane.counts}; -n {workers}; {lane.process.cpu_seconds:.0f} s of CPU",
            flaw=lane.flaw,
        )
