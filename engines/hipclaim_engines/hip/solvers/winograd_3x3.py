"""Winograd's F(2x2, 3x3): 16 products for a tile of four outputs, in place of 36."""

from math import prod

from hipclaim import Declined, Device, Numerics, Parameters, Run, Target
from hipclaim_engines.hip.calls import Workspace, run_of
from hipclaim_engines.hip.elements import FLOAT_BYTES
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.gemm import Gemm
from hipclaim_engines.hip.solvers.planar import (
    Axis,
    Layout,
    Planar,
    as_forward,
    check_transformable,
)
from hipclaim_engines.hip.solvers.resources import check_workspace

_TILE_SIDE, _POINTS = 2, 16


class Winograd3x3(ConvolutionSolver):
    name, id = "winograd_3x3", 6
    numerics = Numerics(transform=True)

    def check_problem(self, problem: Problem, target: Target) -> None:
        p = as_forward(problem)
        if any(axis.taps != 3 for axis in p.axes):
            raise Declined("the filter is not 3x3")
        if any(axis.stride > 1 for axis in p.axes):
            raise Declined("a stride above 1")
        if p.channels == 1:
            raise Declined("one channel in a group, so no sum shares the transforms")
        check_transformable(p)
        check_workspace(sum(_part_bytes(p)))
        Gemm(_product(p)).check(target)

    def seconds(self, problem: Problem) -> float:
        p = as_forward(problem)
        transforms = 3 * LAUNCH_SECONDS + 2 * sum(_part_bytes(p)) / BYTES_PER_SECOND
        return transforms + Gemm(_product(p)).seconds()

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        return sum(_part_bytes(as_forward(problem)))

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        p, kernels = as_forward(problem), Kernels(device, __file__)
        names = "transform_inputs", "transform_filters", "transform_outputs"
        of_inputs, of_filters, to_outputs = map(kernels.over, names, _transforms(p))
        (x, w), (inputs, filters, products) = problem.inputs, Workspace.parts(_part_bytes(p))
        return run_of(
            (of_inputs, [p, x, inputs]),
            (of_filters, [p, w, filters]),
            Gemm(_product(p)).call(device, inputs, filters, products),
            (to_outputs, [p, products, problem.output]),
        )


def _tiles(p: Planar) -> int:
    return int(p.images * prod(tiles_in(axis.outputs, _TILE_SIDE) for axis in p.axes))


def _transforms(p: Planar) -> tuple[int, int, int]:
    """How many there are of inputs, of filters and of outputs."""
    channels, tiles = p.groups * p.channels, _tiles(p)
    return channels * tiles, channels * p.filters, p.groups * p.filters * tiles


def _part_bytes(p: Planar) -> tuple[int, ...]:
    return tuple(count * _POINTS * FLOAT_BYTES for count in _transforms(p))


def _product(p: Planar) -> Planar:
    """Each point of each group is a group, and each tile a pixel."""
    tiles = _tiles(p)
    inputs = Layout.of_floats(group=p.channels * tiles, channel=tiles, column=1)
    filters = Layout.of_floats(group=p.filters * p.channels, outer=p.channels, channel=1)
    products = Layout.of_floats(group=p.filters * tiles, channel=tiles, column=1)
    axes = Axis.one_to_one(1), Axis.one_to_one(tiles)
    return Planar(inputs, filters, products, *axes, 1, _POINTS * p.groups, p.channels, p.filters)


SOLVERS = (Winograd3x3(),)
