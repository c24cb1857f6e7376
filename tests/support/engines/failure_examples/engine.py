"""An engine that makes the mistake after which each graph is named."""

import ctypes
import os
import resource
import time
from itertools import count
from pathlib import Path

import numpy as np

from hipclaim import Declined, Plan

SOURCE = Path(__file__).with_name("kernels.hip")
LAUNCHES = {
    "empty_grid": {"grid": (0,)},
    "big_block": {"block": (2048,)},
    "big_tile": {"shared_bytes": 100_000},
    "small_tile": {"shared_bytes": 512},
}


class Engine:
    name = "MY_ENGINE"

    def open(self, device):
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))  # So that a leak soon ends.

    def check(self, graph, target):
        if graph.name == "dropped":
            raise Declined("no kernel for abs")

    def build(self, graph, device):
        [x], [y], mistake = graph.inputs, graph.outputs, graph.name
        if mistake == "typo":
            device.compile('extern "C" __global__ void typo(float* y) { y[0] = fabz(y[0]); }')
        if mistake == "hangs":
            time.sleep(600)
        if mistake == "no_plan":
            return None
        has_own_kernel = f"KERNEL({mistake})" in SOURCE.read_text()
        kernel = device.compile(SOURCE).kernel(mistake if has_own_kernel else "absolute")
        size = np.int64(x.size) if mistake == "wide_count" else np.int32(x.size)
        launch = {"grid": (4,), "block": (256,)} | LAUNCHES.get(mistake, {})
        calls = count()

        def run(buffers, workspace):
            misbehave(mistake)
            if mistake != "runs_once" or next(calls) == 0:
                kernel.launch(args=[buffers[x.uid], buffers[y.uid], size], **launch)

        return Plan(run)


def misbehave(mistake):
    if mistake == "raises":
        raise ValueError("no tile size fits")
    if mistake == "greedy":
        raise RuntimeError("hipMalloc: out of memory")
    if mistake == "segfaults":
        print("creating a handle", flush=True)
        ctypes.string_at(8)
    while mistake == "leaks":
        os.open(os.devnull, os.O_RDONLY)
