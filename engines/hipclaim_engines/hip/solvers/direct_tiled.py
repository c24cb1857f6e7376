"""Direct convolution from tiles in shared memory. The other side is include/direct_tile.hpp."""

import ctypes
from math import prod

from hipclaim import Device, Parameters, Run, Target
from hipclaim_engines.hip.calls import Call, run_of
from hipclaim_engines.hip.elements import FLOAT_BYTES
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.planar import Planar, forward
from hipclaim_engines.hip.solvers.resources import check_launch, shared_limit

_SIDE, _FILTERS, _FILTER_PITCH, _THREADS = 8, 32, 36, 64
# More would leave room for too few blocks at once.
_WANTED_SHARED_BYTES = 12 * 1024

_MULTIPLY_ADDS_PER_SECOND = 6e12
# However few blocks there are, each takes its terms in turn.
_SECONDS_PER_TERM = 1e-7
_FIRST_LOAD_SECONDS = 2e-6


class Tiling:
    def __init__(self, p: Planar) -> None:
        self._p = p
        squares = prod(tiles_in(axis.outputs, _SIDE) for axis in p.axes)
        self._blocks: int = p.images * p.groups * tiles_in(p.filters, _FILTERS) * squares
        patch = prod((_SIDE - 1) * a.stride + (a.taps - 1) * a.dilation + 1 for a in p.axes)
        self._channel_bytes = FLOAT_BYTES * (patch + p.taps * _FILTER_PITCH)

    def check(self, target: Target) -> None:
        check_launch(target, self._blocks, _THREADS, self._channel_bytes)

    def seconds(self) -> float:
        terms: int = self._p.channels * self._p.taps
        work = self._blocks * _SIDE**2 * _FILTERS * terms / _MULTIPLY_ADDS_PER_SECOND
        return LAUNCH_SECONDS + _FIRST_LOAD_SECONDS + max(work, terms * _SECONDS_PER_TERM)

    def call(self, device: Device, module_file: str, name: str, *arguments: object) -> Call:
        """Given the kernel's arguments that follow `staged_channels`."""
        room = min(_WANTED_SHARED_BYTES, shared_limit(device.target))
        staged = max(1, min(self._p.channels, room // self._channel_bytes))
        shared_bytes = staged * self._channel_bytes
        launch = Kernels(device, module_file).in_grid(name, (self._blocks,), _THREADS, shared_bytes)
        return launch, [self._p, ctypes.c_int32(staged), *arguments]


class DirectTiled(ConvolutionSolver):
    name, id = "direct_tiled", 2

    def check_problem(self, problem: Problem, target: Target) -> None:
        Tiling(forward(problem)).check(target)

    def seconds(self, problem: Problem) -> float:
        return Tiling(forward(problem)).seconds()

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        tensors = problem.x, problem.w, problem.y
        return run_of(Tiling(forward(problem)).call(device, __file__, self.name, *tensors))


SOLVERS = (DirectTiled(),)
