"""`verify`, `render` and `harvest` on a large suite, against a bare load of the files they read."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.claimed_suite import ClaimedSuite
from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.process import middle, timed
from benchmarks.speed.synthetic_claims import ENGINES, TARGETS

FOLDERS_READ = {
    "verify": ("bundles", "sidecars"),
    "render": ("bundles", "sidecars"),
    "harvest": ("bundles", "sidecars", "reports"),
}
BARE_LOAD = (sys.executable, "-I", Path(__file__).with_name("bare_load.py"))


def measure(options: Options) -> Iterator[Figure]:
    suite = ClaimedSuite.write(options.scratch / "suite", 0.01 if options.small else 1)
    size = f"{suite.cases:,} cases, {len(ENGINES)} engines and {len(TARGETS)} targets"
    for name, folders in FOLDERS_READ.items():
        runs, loads = [], []
        for _ in range(options.repeats):  # In turns, so that both meet the same noise.
            loads.append(timed((*BARE_LOAD, *folders), suite.root).succeeded())
            runs.append(suite.run(name))
        run, load = middle(runs), middle(loads)
        loading = float(load.output)
        yield Figure(
            f"`{name}`, {size}",
            run.seconds,
            "s",
            "a process that only loads the JSON",
            load.seconds,
            at_most=10,
            note=f"the loads alone {loading:.3g} s ({run.seconds / loading:.3g} x); "
            f"CPU {run.cpu_seconds:.3g} s against {load.cpu_seconds:.3g} s "
            f"({run.cpu_seconds / load.cpu_seconds:.3g} x)",
        )
