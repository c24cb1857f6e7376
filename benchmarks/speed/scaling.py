"""How the time and memory of the commands that read a whole suite grow with ten times the cases."""

from collections.abc import Iterator

from benchmarks.speed.claimed_suite import COMMANDS, FEW_ROWS, ClaimedSuite
from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.process import Finished, middle


def measure(options: Options) -> Iterator[Figure]:
    scale = 0.01 if options.small else 1
    usual = ClaimedSuite.write(options.scratch / "usual", scale)
    large = ClaimedSuite.write(options.scratch / "large", scale, copies=10)
    size = f"{large.cases:,} cases"
    run = middle(large.add_one() for _ in range(options.repeats))
    yield Figure(f"`add` of one case, {size}", run.seconds, "s", at_most=2, note=_cpu(run))
    run = middle(large.harvest_few() for _ in range(options.repeats))
    yield Figure(f"`harvest` of {FEW_ROWS} rows, {size}", run.seconds, "s", note=_cpu(run))
    for name in COMMANDS:
        base = middle(usual.run(name, watch_memory=True) for _ in range(options.repeats))
        run = large.run(name, watch_memory=True)
        work, baseline = f"`{name}`, {size}", f"{usual.cases:,} cases"
        note = f"{_cpu(run)} ({run.cpu_seconds / base.cpu_seconds:.3g} x)"
        yield Figure(f"{work}: time", run.seconds, "s", baseline, base.seconds, 12, note=note)
        peak, base_peak = run.peak_bytes / 2**20, base.peak_bytes / 2**20
        yield Figure(f"{work}: memory", peak, "MiB", baseline, base_peak, at_most=12)
        if name == "harvest":
            yield Figure(f"{work}: memory in all", peak, "MiB", at_most=1024)


def _cpu(run: Finished) -> str:
    return f"CPU {run.cpu_seconds:.3g} s"
