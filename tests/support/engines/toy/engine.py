"""Engines for `abs` of a vector, whose length decides which solvers apply."""

import os
from pathlib import Path

import numpy as np

from hipclaim import Declined, Plan, Solver, SolverEngine


def launcher(graph, device, block=32, scale=1):
    x, y = graph.inputs[0], graph.outputs[0]
    kernel = device.compile(Path(__file__).with_name("scaled_abs.hip")).kernel("scaled_abs")

    def run(buffers, workspace):
        args = [buffers[x.uid], buffers[y.uid], np.int64(x.size), np.float32(scale)]
        kernel.launch(grid=(-(-x.size // block),), block=(block,), args=args)

    return run


class Toy(Solver):
    def check(self, graph, target):
        if graph.inputs[0].size not in self.lengths:
            raise Declined("not of its lengths")

    def estimate(self, graph, target):
        return self.seconds

    def build(self, graph, device, parameters):
        return launcher(graph, device, **parameters)


class General(Toy):
    name, id, seconds, lengths = "general", 1, 2e-6, range(100)


class Blocked(Toy):
    name, id, seconds, lengths = "blocked", 2, 1e-6, (8, 11, 13, 128)

    def default_parameters(self, graph, target):
        return {"block": 32}

    def all_parameters(self, graph, target):
        return [{"block": block} for block in (16, 32, 64)]


class Wrong(Toy):
    name, id, seconds, lengths = "doubling", 3, 4e-6, (11, 13)

    def build(self, graph, device, parameters):
        return launcher(graph, device, scale=2)


class Dying(Toy):
    name, id, seconds, lengths = "dying", 4, 3e-6, (13,)

    def build(self, graph, device, parameters):
        os._exit(3)


class WideOnly(Toy):
    name, id, seconds, lengths = "wide_only", 6, 5e-6, (128,)

    def check(self, graph, target):
        super().check(graph, target)
        if target.wave_size != 64:
            raise Declined("needs a wavefront of 64")


class Engine(SolverEngine):
    name = "TOY"
    all_solvers = (General(), Blocked(), Wrong(), Dying(), WideOnly())
    retired_solvers = {5: "ancient"}  # noqa: RUF012


class WithoutBlocked(Engine):
    all_solvers = (General(), WideOnly())
    retired_solvers = {2: "blocked", 5: "ancient"}  # noqa: RUF012


class PreferringDying(Engine):
    all_solvers = (Wrong(), Dying())


class BadlyTuned(Blocked):
    """With blocks of 64, it is wrong from 3 elements on; with blocks of 16, it dies."""

    lengths = range(200)

    def build(self, graph, device, parameters):
        block = parameters["block"] if graph.inputs[0].size >= 3 else 32
        if block == 16:
            os._exit(3)
        return launcher(graph, device, scale=2 if block == 64 else 1)


class WithBadParameters(Engine):
    all_solvers = (BadlyTuned(),)


class Sloppy(General):
    name, id = "sloppy", 7

    def build(self, graph, device, parameters):
        return launcher(graph, device, scale=0.9)


class WithSloppy(Engine):
    all_solvers = (General(), Sloppy())


class OneName(Engine):
    def arch(self, target):
        return "any"


class Plain:
    """It has no base class. Left to itself it takes a path that it does not list."""

    name = "PLAIN"

    def check(self, graph, target):
        pass

    def solvers(self, graph, target):
        return ["one", "two"] if graph.inputs[0].size < 100 else []

    def build(self, graph, device, solver=None):
        length = graph.inputs[0].size
        is_wrong = (solver, length) in (("two", 11), (None, 13))
        named = "one" if length == 9 else None  # Whichever was asked for.
        return Plan(launcher(graph, device, scale=2 if is_wrong else 1), solver=named)
