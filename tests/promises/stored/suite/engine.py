"""A toy for the host device. It keeps each graph, and its first input, in `seen/`."""

import ctypes
import json
from pathlib import Path

import numpy as np

from hipclaim import Declined, Solver, SolverEngine

# What it multiplies the result by, for graphs of these names.
FLAWS = {"broken": 2, "loose": 1.001, "noisy": 1.001}


def view(tensor, buffers):
    memory = (ctypes.c_float * tensor.span).from_address(buffers[tensor.uid].address)
    return np.ndarray(tensor.dims, np.float32, memory, strides=[4 * s for s in tensor.strides])


def keep(name, value):
    path = Path("seen", f"{name}.json")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(value))


def described(graph):
    fields = ("name", "dims", "strides", "dtype", "virtual", "alignment", "value", "runtime_scalar")
    return {
        "tensors": {uid: [getattr(t, f) for f in fields] for uid, t in graph.tensors.items()},
        "nodes": [[n.type, n.name, {p: t.uid for p, t in n.ports.items()}] for n in graph.nodes],
        "attrs": [dict(node.attrs) for node in graph.nodes],
    }


class Plain(Solver):
    name, id = "plain", 1

    def check(self, graph, target):
        keep(f"{graph.name}.graph", described(graph))
        if reason := graph.contradiction():
            raise Declined(reason)
        if graph.name == "unwanted":
            raise Declined("not this one")

    def estimate(self, graph, target):
        return self.id

    def build(self, graph, device, parameters):
        (node,) = graph.nodes

        def run(buffers, workspace):
            x, y = view(graph.inputs[0], buffers), view(graph.outputs[0], buffers)
            keep(f"{graph.name}.input", x.tolist())
            right = 2 * x + node.attrs["offset"] if node.type == "DoubleAttributes" else abs(x)
            y[...] = right * FLAWS.get(graph.name, 1)

        return run


class Tiled(Plain):
    name, id = "tiled", 2

    def default_parameters(self, graph, target):
        return {"tile": 4}

    def all_parameters(self, graph, target):
        return [{"tile": 4}, {"tile": 8}]


class Engine(SolverEngine):
    name = "TOY"
    all_solvers = (Plain(), Tiled())
