"""One lane of many small cases over all ops, and the same lane in another version of hipclaim."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from benchmarks.speed.checkout import environment_for
from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.lane import Lane, run_lane
from benchmarks.speed.suites import ALL_OPS, write_small

# The share of the cases with which a version fills its compile cache: one in so many.
_WARMING_SHARDS = 20


def measure(
    options: Options, ops: Sequence[str] = ALL_OPS, of: str = "all ops"
) -> Iterator[Figure]:
    other = environment_for(options.baseline, options.scratch) if options.baseline else None
    root = options.scratch / "suite"
    cases = write_small(root, 0.002 if options.small else options.scale, ops)
    workers = "auto" if options.workers is None else options.workers

    def timed(name: str, environment: dict[str, str] | None) -> Lane:
        run = partial(run_lane, root, name, cases, options.device, environment=environment)
        run(f"--shard=1/{_WARMING_SHARDS}", workers=options.workers or min(8, os.cpu_count() or 1))
        return replace(run(workers=options.workers), may_decline=True)

    ours = timed("lane", None)
    note = f"{ours.counts}; -n {workers}"
    figure = Figure(f"{cases:,} small cases of {of}", ours.seconds, "s", note=note, flaw=ours.flaw)
    if other:
        theirs = timed("baseline", other)
        differs = f"the baseline had {theirs.counts}" if theirs.counts != ours.counts else ""
        figure = replace(
            figure,
            baseline=f"hipclaim at {options.baseline}",
            baseline_value=theirs.seconds,
            at_most=0.5,
            flaw=ours.flaw or theirs.flaw or differs,
        )
    yield figure
