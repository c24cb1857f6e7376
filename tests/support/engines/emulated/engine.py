"""An engine for `abs` that misbehaves on the emulator as the length of its tensor tells it to."""

import os
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

from hipclaim import Buffer, Declined, Plan

FIRST_LENGTH = 20
TRANSLATOR = "hipclaim_runner.devices.host.hipcc.device_code.rewrite"
# Those of kernels.hip, in its order; then this file's own; then library.hip's.
MOODS = (
    *("fine", "wrong", "overruns", "races", "unwritten", "barrier", "traps", "unsupported"),
    *("other_target", "declines", "no_kernel", "hides_unsupported"),
    *("hides_race", "hides_untranslated", "copies_too_much"),
    *("aborts_on_race", "aborts_on_unsupported", "refused", "copy_overruns", "own_memory"),
    *("precompiled", "host_reads"),
)


class Engine:
    name = "EMULATED"

    def arch(self, target):
        return os.environ.get("ARCH_NAME", target.arch)

    def check(self, graph, target):
        if MOODS[graph.inputs[0].size - FIRST_LENGTH] == "declines":
            raise Declined(f"not on {target.arch}, with waves of {target.wave_size}")

    def build(self, graph, device):
        (x,), (y,) = graph.inputs, graph.outputs
        mood = MOODS[x.size - FIRST_LENGTH]
        options = os.environ.get("OPTIONS", "").split()
        module = device.compile(Path(__file__).with_name("kernels.hip"), options=options)
        kernel = module.kernel("absolute<float>")
        if mood == "hides_untranslated":
            with patch(TRANSLATOR, side_effect=KeyError), suppress(Exception):
                device.compile("__global__ void never_translated() {}")

        def launch(source, target, mood):
            kernel.launch((1,), (128,), [source, target, *np.int32([x.size, MOODS.index(mood)])])

        def run(buffers, workspace):
            source, target = buffers[x.uid], buffers[y.uid]
            if mood == "no_kernel":
                values = device.read(source.address, source.nbytes).view(np.float32)
                device.copy(target, abs(values))
            elif mood == "hides_unsupported":
                with suppress(Exception):
                    launch(source, target, "unsupported")
                launch(Buffer(0, 0), target, "fine")
            elif mood == "hides_race":
                with suppress(Exception):
                    launch(source, target, "races")
                with suppress(Exception):
                    device.synchronize()
                launch(source, target, "fine")
            elif mood == "copies_too_much":
                device.copy(target, Buffer(source.address + 1, source.nbytes))
                launch(source, target, "fine")
            else:
                launch(source, target, mood)

        return Plan(run)
