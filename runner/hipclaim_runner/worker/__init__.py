"""A long-lived child process that has a device and an engine, and that we can afford to lose.

`owner` holds it through a `connection` to the `fork_server`, whose fork runs `child`. They share
`messages` and a `board`.
"""

from hipclaim_runner.worker.messages import Identity, Spec, WorkerError, WorkerLost, difference
from hipclaim_runner.worker.owner import OUT_OF_TIME, Worker, default_timeout

__all__ = [
    "OUT_OF_TIME",
    "Identity",
    "Spec",
    "Worker",
    "WorkerError",
    "WorkerLost",
    "default_timeout",
    "difference",
]
