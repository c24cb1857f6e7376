"""Copies every window to the workspace, which makes the convolution a matrix product."""

from hipclaim import Declined, Device, Parameters, Run, Target
from hipclaim_engines.hip.calls import Workspace, run_of
from hipclaim_engines.hip.elements import FLOAT_BYTES
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.gemm import Gemm
from hipclaim_engines.hip.solvers.planar import Axis, Layout, Planar, forward
from hipclaim_engines.hip.solvers.resources import check_workspace


class Im2colGemm(ConvolutionSolver):
    name, id = "im2col_gemm", 5

    def check_problem(self, problem: Problem, target: Target) -> None:
        p = forward(problem)
        if p.taps == 1:
            raise Declined("a 1x1 filter has nothing to unfold")
        check_workspace(sum(_part_bytes(p)))
        Gemm(_product(p)).check(target)

    def seconds(self, problem: Problem) -> float:
        p = forward(problem)
        copying = 2 * LAUNCH_SECONDS + 2 * sum(_part_bytes(p)) / BYTES_PER_SECOND
        return copying + Gemm(_product(p)).seconds()

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        return sum(_part_bytes(forward(problem)))

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        p, kernels = forward(problem), Kernels(device, __file__)
        unfold = kernels.over("unfold_windows", p.groups * p.channels * p.pixels)
        windows, filters = Workspace.parts(_part_bytes(p))
        return run_of(
            (unfold, [p, problem.x, windows]),
            (kernels.over("pack_filters", problem.w.size), [p, problem.w, filters]),
            Gemm(_product(p)).call(device, windows, filters, problem.y),
        )


def _part_bytes(p: Planar) -> tuple[int, int]:
    """Of the windows and of the filters."""
    each = FLOAT_BYTES * p.groups * p.channels * p.taps
    return each * p.pixels, each * p.filters


def _product(p: Planar) -> Planar:
    terms, rows, columns = p.channels * p.taps, p.rows.outputs, p.columns.outputs
    windows = Layout.of_floats(
        group=terms * p.pixels, channel=p.pixels, outer=rows * columns, row=columns, column=1
    )
    filters = Layout.of_floats(group=p.filters * terms, outer=terms, channel=1)
    axes = Axis.one_to_one(rows), Axis.one_to_one(columns)
    return Planar(windows, filters, p.y, *axes, p.images, p.groups, terms, p.filters)


SOLVERS = (Im2colGemm(),)
