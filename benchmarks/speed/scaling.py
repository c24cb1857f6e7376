"""How the time and memory of the commands that read a whole suite grow with ten times the cases."""

from collections.abc import Iterator

from benchmarks.speed.claimed_suite import COMMANDS, ClaimedSuite
from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.process import middle


def measure(options: Options) -> Iterator[Figure]:
    scale = 0.01 if options.small else 1
    usual = ClaimedSuite.write(options.scratch / "usual", scale)
    large = ClaimedSuite.write(options.scratch / "large", scale, copies=10)
    for name in COMMANDS:
        base = middle(usual.run(name, watch_memory=True) for _ in range(options.repeats))
        run = large.run(name, watch_memory=True)
        work, baseline = f"`{name}`, {large.cases:,} cases", f"{usual.cases:,} cases"
        note = f"{run.cpu_seconds / base.cpu_seconds:.3g} x in CPU time"
        yield Figure(f"{work}: time", run.seconds, "s", baseline, base.seconds, 12, note=note)
        peak, base_peak = run.peak_bytes / 2**20, base.peak_bytes / 2**20
        yield Figure(f"{work}: memory", peak, "MiB", baseline, base_peak, at_most=12)
