"""An engine for `abs` that misbehaves as the length of its tensor tells it to."""

import ctypes
import os
import subprocess
import sys
from enum import StrEnum
from pathlib import Path

from hipclaim import Declined, Plan

HERE = Path(__file__).parent
FIRST_LENGTH = 20
MOODS = (
    *("fine", "declines", "chatters", "raises", "exits", "vanishes", "segfaults", "loops"),
    *("spawns", "doubled", "spin", "stray"),
)


class Solver(StrEnum):
    ONLY = "only"


def mood_of(graph):
    return MOODS[graph.inputs[0].size - FIRST_LENGTH]


def note(name, line):
    with (HERE / name).open("a") as file:
        print(line, file=file)


class Engine:
    name = "MOODY"

    def open(self, device):
        if (HERE / "refuse_to_open").exists():
            raise RuntimeError("the licence has run out")
        note("opened", f"{os.getpid()} {os.environ.get('OMP_NUM_THREADS')}")

    def versions(self):
        return {"moody": 7}

    def check(self, graph, target):
        if mood_of(graph) == "declines":
            raise Declined("not [red]today[/red] \x1b[2J\udcff")

    def build(self, graph, device):
        mood, (x,), (y,) = mood_of(graph), graph.inputs, graph.outputs
        name = mood if mood in ("doubled", "spin", "stray") else "absolute"
        kernel = device.compile(HERE / "kernels.hip").kernel(name)

        def run(buffers, workspace):
            misbehave(mood)
            kernel.launch(grid=(1,), block=(x.size,), args=[buffers[x.uid], buffers[y.uid]])

        return Plan(run, solver=Solver.ONLY)


def misbehave(mood):
    if mood == "chatters":
        print("chatter\n" * 100_000)
        os.write(2, b"\xff more chatter\n")
    elif mood == "raises":
        print("about to raise")
        raise ValueError("first line\nsecond line")
    elif mood == "exits":
        sys.exit(0)
    elif mood == "vanishes":
        os._exit(0)
    elif mood == "segfaults":
        print("last words", file=sys.stderr)
        print("once more\n" * 20, file=sys.stderr)
        for frame in range(20):  # As gdb and glibc print a stack.
            print(f"#{frame:<2} 0x00007f3a in run () from lib.so", file=sys.stderr)
            print("/lib/lib.so(run+0x1f)[0x7f3a]", file=sys.stderr)
        ctypes.string_at(8)
    elif mood == "spawns":
        for detached in (False, True):
            note("spawned", subprocess.Popen(["sleep", "600"], start_new_session=detached).pid)
    while mood in ("loops", "spawns"):
        pass
