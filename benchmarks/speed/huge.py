"""One dense case of more than 2^32 elements: its time, and its memory on the host."""

from collections.abc import Iterator

from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.lane import run_lane
from benchmarks.speed.suites import write_huge
from hipclaim.suite.suite import Suite


def measure(options: Options) -> Iterator[Figure]:
    root = options.scratch / "suite"
    cases = write_huge(root, 2**-16 if options.small else 1)
    [entry] = Suite.find(root).entries()
    cold = run_lane(root, "cold", cases, options.device)
    # A second failure would tell no more than the first.
    lane = cold if cold.flaw else run_lane(root, "warm", cases, options.device, watch_memory=True)
    work, note = f"A dense tensor, {entry.id}", f"{lane.counts}; cold cache {cold.seconds:.1f} s"
    yield Figure(f"{work}: time", lane.seconds, "s", at_most=20, note=note, flaw=lane.flaw)
    if lane is not cold:
        peak, note = lane.process.peak_bytes / 2**30, "the sum over all processes, at its peak"
        yield Figure(f"{work}: host memory", peak, "GiB", at_most=2, note=note, flaw=lane.flaw)
