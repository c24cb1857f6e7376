"""Convolution by FFTs of overlapping tiles, whose cost hardly grows with the filter."""

import ctypes

from hipclaim import Declined, Device, Numerics, Parameters, Run, Target
from hipclaim_engines.hip.calls import Workspace, run_of
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.planar import Axis, Planar, check_transformable, forward
from hipclaim_engines.hip.solvers.resources import check_launch, check_workspace

_SHORTEST_FILTER, _LONGEST_SIDE, _THREADS = 5, 32, 64
_COMPLEX_BYTES = 16
_SHARED_BYTES = _COMPLEX_BYTES * (_LONGEST_SIDE * (_LONGEST_SIDE + 1) + _LONGEST_SIDE // 2)
_KERNELS = "transform_inputs", "transform_filters", "multiply_and_invert"

_TRANSFORMED_POINTS_PER_SECOND = 1e11
# However few blocks there are, a thread transforms a whole line.
_TRANSFORM_SECONDS = 6e-6


class _Cut(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int32) for name in ("length", "outputs", "tiles"))

    @classmethod
    def of(cls, axis: Axis) -> "_Cut":
        reach = (axis.outputs - 1) * axis.stride + axis.taps
        length = min(_LONGEST_SIDE, 1 << (reach - 1).bit_length())
        outputs = (length - axis.taps) // axis.stride + 1  # Later windows would wrap around.
        return cls(length, outputs, tiles_in(axis.outputs, outputs))


class _Tiling(ctypes.Structure):
    _fields_ = (("rows", _Cut), ("columns", _Cut))


class _Spectra:
    def __init__(self, p: Planar) -> None:
        rows, columns = map(_Cut.of, p.axes)
        tiles = p.images * p.groups * rows.tiles * columns.tiles
        self.tiling = _Tiling(rows, columns)
        self.points: int = rows.length * columns.length
        self.each_bytes: int = _COMPLEX_BYTES * rows.length * (columns.length // 2 + 1)
        # Of inputs, filters and outputs. Those of outputs never leave shared memory.
        self.counts: tuple[int, ...] = (
            tiles * p.channels,
            p.groups * p.filters * p.channels,
            tiles * p.filters,
        )
        self.part_bytes = tuple(count * self.each_bytes for count in self.counts[:2])


class Fft(ConvolutionSolver):
    name, id = "fft", 7
    numerics = Numerics(transform=True)

    def check_problem(self, problem: Problem, target: Target) -> None:
        p = forward(problem)
        if not _SHORTEST_FILTER <= max(axis.taps for axis in p.axes) <= _LONGEST_SIDE:
            raise Declined(f"the filter's longer side is not {_SHORTEST_FILTER} to {_LONGEST_SIDE}")
        check_transformable(p)
        spectra = _Spectra(p)
        check_workspace(sum(spectra.part_bytes))
        check_launch(target, max(spectra.counts), _THREADS, _SHARED_BYTES)

    def seconds(self, problem: Problem) -> float:
        spectra = _Spectra(forward(problem))
        transforms = sum(spectra.counts) * spectra.points / _TRANSFORMED_POINTS_PER_SECOND
        # A product reads two spectra, but mostly from the cache.
        products = spectra.counts[-1] * problem.w.dims[1] * spectra.each_bytes / BYTES_PER_SECOND
        return len(_KERNELS) * (LAUNCH_SECONDS + _TRANSFORM_SECONDS) + transforms + products

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        return sum(_Spectra(forward(problem)).part_bytes)

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        p = forward(problem)
        spectra = _Spectra(p)
        of_inputs, of_filters, to_outputs = (
            Kernels(device, __file__).in_grid(name, (blocks,), _THREADS)
            for name, blocks in zip(_KERNELS, spectra.counts, strict=True)
        )
        inputs, filters = Workspace.parts(spectra.part_bytes)
        return run_of(
            (of_inputs, [p, spectra.tiling, problem.x, inputs]),
            (of_filters, [p, spectra.tiling, problem.w, filters]),
            (to_outputs, [p, spectra.tiling, inputs, filters, problem.y]),
        )


SOLVERS = (Fft(),)
