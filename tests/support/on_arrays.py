"""An engine that hands a NumPy function the memory of its buffers, on any device."""

from dataclasses import dataclass

import numpy as np

from hipclaim import Plan
from hipclaim.authoring.registry import problem_of
from hipclaim.graph.arrays import strided_view
from hipclaim.ops.registry import knowing
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import parse_metadata
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from support.graphs import graph_of


@dataclass
class OnArrays:
    kernel: object  # It takes each tensor by name, and writes into those that it changes.
    moved: object = None  # Gives the addresses that it uses, from the true ones by name.
    name = "ON_ARRAYS"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        @np.errstate(all="ignore")
        def run(buffers, workspace):
            at = {t.name: buffers[t.uid].address for t in graph.stored}
            at |= self.moved(**at) if self.moved else {}
            # A ragged tensor's buffer is shorter than its dims imply.
            first = {
                t.name: np.resize(device.read(at[t.name], buffers[t.uid].nbytes), t.nbytes)
                for t in graph.stored
            }
            memory = {name: content.copy() for name, content in first.items()}
            self.kernel(**{t.name: strided_view(memory[t.name], t) for t in graph.stored})
            for name in (name for name in memory if (memory[name] != first[name]).any()):
                device.write(at[name], memory[name])

        return Plan(run)


def case_of(op, storage="fp32", **dims):
    with knowing(op):
        draft = problem_of(op, **dims).stored(storage)
        return case_from(draft.graph, draft.metadata)


def case_from(document, metadata):
    graph = graph_of(document)
    return Case("test", graph, parse_metadata(metadata, graph, ""))


def judged(prepared, case, kernel, moved=None, **settings):
    return run_case(case, OnArrays(kernel, moved), prepared, Settings(**settings), lambda _: None)
