"""The commands of the pre-commit hooks, on the project's own suite."""

import shlex
from collections.abc import Iterator

import yaml

from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.process import HIPCLAIM, middle, timed
from benchmarks.speed.resnet50 import PROJECT


def measure(options: Options) -> Iterator[Figure]:
    for hook in yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text()):
        command = (*HIPCLAIM, *shlex.split(hook["entry"])[1:])
        first, *runs = (timed(command, PROJECT).succeeded() for _ in range(1 + options.repeats))
        run = middle(runs)
        note = f"{run.cpu_seconds:.2f} s of CPU; first run {first.seconds:.2f} s"
        yield Figure(f"The hook `{hook['entry']}`", run.seconds, "s", at_most=1, note=note)
