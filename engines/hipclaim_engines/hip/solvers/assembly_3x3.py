"""A 3x3 convolution whose inner loop is assembly, for the architectures that it was written for."""

import math

from hipclaim import Declined, Device, Parameters, Run, Target
from hipclaim_engines.hip.calls import run_of
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import ConvolutionSolver
from hipclaim_engines.hip.solvers.planar import Planar, as_forward
from hipclaim_engines.hip.solvers.resources import check_launch

_ARCHITECTURES = ("gfx908", "gfx90a", "gfx942", "gfx950")
_ROWS, _FILTERS, _LANES = 4, 4, 64
_MOST_BUFFER_BYTES = 2**31


class Assembly3x3(ConvolutionSolver):
    name, id = "assembly_3x3", 24

    def check_problem(self, problem: Problem, target: Target) -> None:
        if target.arch not in _ARCHITECTURES:
            raise Declined(f"its assembly is for {', '.join(_ARCHITECTURES)}, not {target.arch}")
        p = _with_taps_in_order(problem)
        if any(tensor.dtype != "float" for tensor in problem.inputs):
            raise Declined("inputs that are not fp32")
        if any((axis.taps, axis.stride, axis.dilation) != (3, 1, 1) for axis in p.axes):
            raise Declined("not a 3x3 filter at stride 1 with no dilation")
        if (p.w.row, p.w.column) != (3, 1):
            raise Declined("a filter whose nine weights are not adjacent, row after row")
        if problem.inputs[0].nbytes > _MOST_BUFFER_BYTES:
            raise Declined("an input that spans more than 2 GiB")
        grid = _grid(p)
        check_launch(target, grid[0], _LANES, 0)
        if any(size > most for size, most in zip(grid, target.max_grid, strict=True)):
            raise Declined("too many filters or groups for one launch")

    def seconds(self, problem: Problem) -> float:
        # Only a GPU can show a missing wait, so it is left for `tune` to verify and choose there.
        return math.inf

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        p = _with_taps_in_order(problem)
        convolve = Kernels(device, __file__).in_grid(self.name, _grid(p), _LANES)
        return run_of((convolve, [p, *problem.inputs, problem.output]))


def _with_taps_in_order(problem: Problem) -> Planar:
    """One load takes a filter as it lies. In place of a flipped filter, the images are mirrored."""
    p = as_forward(problem)
    if p.w.column < 0:
        for name, axis in zip(("row", "column"), p.axes, strict=True):
            for layout, size in ((p.x, axis.inputs), (p.w, axis.taps), (p.y, axis.outputs)):
                layout.origin += (size - 1) * getattr(layout, name)
                setattr(layout, name, -getattr(layout, name))
            axis.padding = axis.outputs + axis.taps - 1 - axis.inputs - axis.padding
    return p


def _grid(p: Planar) -> tuple[int, int, int]:
    columns = p.images * tiles_in(p.rows.outputs, _ROWS) * (p.columns.outputs + 2)
    return tiles_in(columns - 2, _LANES - 2), tiles_in(p.filters, _FILTERS), p.groups


SOLVERS = (Assembly3x3(),)
