"""One case by name, on the host device, in a large suite."""

from collections.abc import Iterator

from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.lane import run_lane
from benchmarks.speed.process import middle
from benchmarks.speed.suites import write_claims
from hipclaim.suite.suite import Suite


def measure(options: Options) -> Iterator[Figure]:
    root = options.scratch / "suite"
    cases = write_claims(root, 0.002 if options.small else 1)
    test = next(e.test for e in Suite.find(root).entries() if "_ConvolutionFwd_" in e.test)
    cold, *lanes = (
        run_lane(root, "one", 1, "host", "--filter", test) for _ in range(1 + options.repeats)
    )
    run = middle(lane.process for lane in lanes)
    yield Figure(
        f"One case by name, on the host, among {cases:,}",
        run.seconds,
        "s",
        at_most=2,
        note=f"{lanes[0].counts}: {test}; cold cache {cold.seconds:.1f} s",
        flaw=max(lane.flaw for lane in lanes),
    )
