"""An engine for abs on the host device, which notes each call that it gets in the file `calls`."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hipclaim import Buffer, Declined, Graph, Plan, Target


def kind_of(value):
    if hasattr(value, "compile"):
        return "Device"
    kinds = (Buffer, Graph, Target, Mapping, str)
    return next(kind.__name__ for kind in kinds if isinstance(value, kind))


def noted(method):
    def noting(*arguments, **keywords):
        given = [kind_of(value) for value in arguments if not isinstance(value, Engine)]
        given += [f"{name}={kind_of(value)}" for name, value in keywords.items()]
        with Path("calls").open("a") as calls:
            print(f"{method.__qualname__.rpartition('>.')[2]}({', '.join(given)})", file=calls)
        return method(*arguments, **keywords)

    return noting


class Engine:
    name = "WITNESS"

    @noted
    def __init__(self):
        pass

    @noted
    def open(self, device):
        pass

    @noted
    def versions(self):
        return {}

    @noted
    def arch(self, target):
        return target.arch

    @noted
    def check(self, graph, target):
        if not all(tensor.dtype == "float" and tensor.packed for tensor in graph.tensors.values()):
            raise Declined("only packed fp32")

    @noted
    def solvers(self, graph, target):
        return ["first", "second"]

    @noted
    def build(self, graph, device, solver="first"):
        @noted
        def run(buffers, workspace):
            x, y = (
                np.ctypeslib.as_array(
                    (ctypes.c_float * t.size).from_address(buffers[t.uid].address)
                )
                for t in (*graph.inputs, *graph.outputs)
            )
            np.abs(x, out=y)

        return Plan(run, solver=solver)
