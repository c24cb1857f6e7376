"""Timing a plan, on the case's own fill and with each buffer at the start of a page."""

import ctypes
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from hipclaim.claims.findings import Phase
from hipclaim_runner.case.blame import Stage, engine_at_work
from hipclaim_runner.case.conditions import NAN, Conditions
from hipclaim_runner.case.context import CaseContext
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices.errors import OutOfMemory

DELAY_SOURCE = Path(__file__).with_name("kernels") / "delay.hip"

_PLAIN = Conditions(NAN, "start", reverse=False)
_WARM_UP_SECONDS = 0.01
_MOST_WARM_UP_RUNS = 10
_SHORTEST_DELAY, _LONGEST_DELAY = 1e-4, 2e-3
_SECONDS_PER_DELAY_STEP = 2e-9  # At least: a dependent multiply-add takes four cycles or more.


def take_samples(context: CaseContext, samples: int) -> tuple[float, ...]:
    """Seconds. Raises `EarlyEnd` or `OutOfMemory`."""
    case, plan, prepared = context.case, context.plan, context.prepared
    device, graph = prepared.device, case.graph
    needed = prepared.arena.mapped_bytes(graph.stored)
    if (needed := needed + plan.workspace_bytes) > prepared.usable_bytes:
        raise OutOfMemory(f"needs {needed >> 20} MiB of {prepared.usable_bytes >> 20}")
    prepared.next_fill()
    sources = sources_for(case, "own", context.settings.seed, plan.numerics)
    execution = Execution(
        prepared, graph, sources, plan.workspace_bytes, _PLAIN, rules=case.metadata
    )
    execution.lend()
    run = partial(plan.run, execution.buffers(), execution.workspace())
    _delay(prepared, 0)  # It compiles here, where a failure is not the engine's.
    device.synchronize()
    with engine_at_work(Stage("timing the plan", Phase.TIME, "own"), device, context.progress):
        delay = min(_SHORTEST_DELAY + 2 * _warm_up(prepared, execution, run), _LONGEST_DELAY)
        times = []
        for _ in range(samples):
            execution.restore()
            _delay(prepared, delay)
            times.append(device.seconds_of(run))
    return tuple(times)


def _warm_up(prepared: PreparedDevice, execution: Execution, run: Callable[[], object]) -> float:
    """Returns how long the host takes to queue one run."""
    queueing: list[float] = []
    until = time.perf_counter() + _WARM_UP_SECONDS
    while not queueing or (len(queueing) < _MOST_WARM_UP_RUNS and time.perf_counter() < until):
        execution.restore()
        started = time.perf_counter()
        run()
        queueing.append(time.perf_counter() - started)
        prepared.device.synchronize()
    return min(queueing)


def _delay(prepared: PreparedDevice, seconds: float) -> None:
    """Without it, a GPU would wait between the events for each of Python's launches."""
    if not prepared.device.on_cpu:
        steps = np.int64(seconds / _SECONDS_PER_DELAY_STEP)
        prepared.launch(DELAY_SOURCE, "delay", 1, steps, np.float32(1), ctypes.c_void_p())
