"""The tiled matrix product that solvers share. It is given as a convolution with a 1x1 filter."""

from hipclaim import Device, Target
from hipclaim_engines.hip.calls import Call
from hipclaim_engines.hip.elements import FLOAT_BYTES
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.solvers import LAUNCH_SECONDS
from hipclaim_engines.hip.solvers.planar import Planar
from hipclaim_engines.hip.solvers.resources import check_launch

_SIDE, _DEPTH, _PITCH, _THREADS = 64, 16, 68, 256

_MULTIPLY_ADDS_PER_SECOND = 1e13
# However few blocks there are, each takes its steps in turn.
_SECONDS_PER_STEP = 1e-6


class Gemm:
    def __init__(self, p: Planar) -> None:
        self._p = p
        self._blocks: int = p.groups * tiles_in(p.filters, _SIDE) * tiles_in(p.pixels, _SIDE)

    def check(self, target: Target) -> None:
        check_launch(target, self._blocks, _THREADS, 2 * _DEPTH * _PITCH * FLOAT_BYTES)

    def seconds(self) -> float:
        step = max(self._blocks * _SIDE**2 * _DEPTH / _MULTIPLY_ADDS_PER_SECOND, _SECONDS_PER_STEP)
        # Storing a tile takes about as long as a step.
        return LAUNCH_SECONDS + (tiles_in(self._p.channels, _DEPTH) + 1) * step

    def call(self, device: Device, x: object, w: object, y: object) -> Call:
        multiply = Kernels(device, __file__).in_grid("gemm", (self._blocks,), _THREADS)
        return multiply, [self._p, x, w, y]
