"""Engines whose one output is a NumPy function of their inputs, by default in fp32."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from hipclaim import Numerics, Plan
from hipclaim.graph.arrays import strided_view
from hipclaim.suite.case import Case
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.settings import Settings
from support.graphs import graph_of
from support.references import PLAIN


@dataclass
class InNumpy:
    function: object  # Of the inputs, in order of uid.
    numerics: Numerics = PLAIN
    reads_output: bool = False  # Then that is its last argument.
    working_type: type = np.float32
    name = "IN_NUMPY"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        [out] = graph.outputs

        @np.errstate(all="ignore")
        def run(buffers, workspace):
            memory = {uid: device.read(b.address, b.nbytes).copy() for uid, b in buffers.items()}
            read = (*graph.inputs, out) if self.reads_output else graph.inputs
            arrays = [strided_view(memory[t.uid], t).astype(self.working_type) for t in read]
            result = strided_view(memory[out.uid], out)
            result[...] = self.working_type(self.function(*arrays)).astype(result.dtype)
            device.write(buffers[out.uid].address, memory[out.uid])

        return Plan(run, numerics=self.numerics)


def run(device, stored, engine, **settings):
    graph = graph_of(stored.graph) if hasattr(stored, "graph") else stored
    with closing(PreparedDevice(device)) as prepared:
        return run_case(
            Case("test", graph), engine, prepared, Settings(**settings), lambda stage: None
        )
