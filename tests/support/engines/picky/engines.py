"""Engines that go wrong on some targets only. None of their plans may be run."""

import os
from pathlib import Path

from hipclaim import Declined, Plan

SOURCE = Path(__file__).with_name("kernels.hip")


def never(buffers, workspace):
    os.abort()


class Fine:
    name = "PICKY"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        device.compile(SOURCE).kernel("plain")
        return Plan(never)


class Declining(Fine):
    def check(self, graph, target):
        if target.arch == "gfx1030" or target.platform == "windows":
            raise Declined(f"not on {target.arch}, {target.platform}")


class Unportable(Fine):
    def build(self, graph, device):
        device.compile(SOURCE, {"NEEDS_WAVE64": 1}).kernel("plain")
        return Plan(never)


class Varied(Fine):
    """A case's length picks one of `PLANS`."""

    def build(self, graph, device):
        plan = PLANS[graph.inputs[0].dims[0] - 1]
        if plan == "crash":
            os.abort()
        if plan != "library":
            module = device.compile(SOURCE)
        if plan in KERNELS:
            module.kernel(KERNELS[plan])
        return Plan(never)


KERNELS = {
    "shared": "through_shared<16384>",
    "greedy": "through_shared<16385>",
    "spills": "in_registers<160>",
}
PLANS = ("crash", *KERNELS, "library", "late")
