"""Convolutions in which each output plane comes from one input plane."""

import ctypes

from hipclaim import Declined, Device, Parameters, Run, Target
from hipclaim_engines.hip.calls import run_of
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.planar import Planar, as_forward

_STRIP = 4
_MULTIPLY_ADDS_PER_SECOND = 2e12
# However few threads there are, each takes its taps in turn.
_SECONDS_PER_TAP = 2e-7


class Depthwise(ConvolutionSolver):
    name, id = "depthwise", 3

    def check_problem(self, problem: Problem, target: Target) -> None:
        if as_forward(problem).channels > 1:
            raise Declined("more than one channel in a group")

    def seconds(self, problem: Problem) -> float:
        p = as_forward(problem)
        work = _strips(p) * _STRIP * p.taps / _MULTIPLY_ADDS_PER_SECOND
        traffic = sum(t.size * t.type.item_bytes for t in (problem.x, problem.y)) / BYTES_PER_SECOND
        return LAUNCH_SECONDS + p.taps * _SECONDS_PER_TAP + max(work, traffic)

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        p = as_forward(problem)
        launch = Kernels(device, __file__).over("depthwise", _strips(p))
        return run_of((launch, [p, ctypes.c_int32(_strips(p)), *problem.inputs, problem.output]))


def _strips(p: Planar) -> int:
    planes = p.images * p.groups * p.filters
    return int(planes * tiles_in(p.rows.outputs, _STRIP) * p.columns.outputs)


SOLVERS = (Depthwise(),)
