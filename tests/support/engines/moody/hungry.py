"""The moody engine, wanting most of a 16 MiB GPU in two moods, and noting who else is on it."""

import os
from dataclasses import replace

import engine as moody

from support.lanes import is_running, noted

WORKSPACE_BYTES = 10 * 2**20


def company():
    pids = (pid for pid, _ in noted(moody.HERE.parent, "seated"))
    return [pid for pid in pids if pid != str(os.getpid()) and is_running(pid)]


class Engine(moody.Engine):
    def open(self, device):
        moody.note("seated", f"{os.getpid()} {os.environ.get('HIP_VISIBLE_DEVICES')}")

    def build(self, graph, device):
        plan, mood = super().build(graph, device), moody.mood_of(graph)
        if mood == "fine":
            return plan
        (x,), (y,) = graph.inputs, graph.outputs
        kernel = device.compile(moody.HERE / "kernels.hip").kernel("absolute")

        def run(buffers, workspace):
            if mood == "exits" or company():
                raise RuntimeError("HIP out of memory")
            kernel.launch(grid=(1,), block=(x.size,), args=[buffers[x.uid], buffers[y.uid]])

        # One asks hipclaim for the memory, and the others take it themselves.
        return replace(plan, run=run, workspace_bytes=WORKSPACE_BYTES * (mood == "chatters"))
