"""The flags that the zoo's commands share."""

import os

import click

from benchmarks.zoo.hunt import EMULATOR, worker_for
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.devices import KINDS
from hipclaim_runner.worker import Identity

device = click.option(
    "--device", type=click.Choice([*KINDS, EMULATOR]), default="host", show_default=True
)
only = click.option("--only", default="*", metavar="GLOB", help="Keep the names that match.")
gpu_code = click.option(
    "--gpu-code", is_flag=True, help="Only the faults in code that the plain host does not compile."
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(1),
    default=min(16, os.cpu_count() or 1),
    help="Workers at a time. One for each core by default, up to 16.",
)


def identity_of(kind: str) -> Identity:
    try:
        with worker_for(None, kind, None) as worker:
            return worker.open()
    except HipclaimError as error:
        raise click.ClickException(str(error)) from None
