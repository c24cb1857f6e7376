"""A convolution with a 1x1 filter is a matrix product, on the tensors as they lie."""

from hipclaim import Declined, Device, Parameters, Run, Target
from hipclaim_engines.hip.calls import run_of
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import ConvolutionSolver
from hipclaim_engines.hip.solvers.gemm import Gemm
from hipclaim_engines.hip.solvers.planar import as_forward


class Gemm1x1(ConvolutionSolver):
    name, id = "gemm_1x1", 4

    def check_problem(self, problem: Problem, target: Target) -> None:
        p = as_forward(problem)
        if p.taps > 1:
            raise Declined("the filter is not 1x1")
        Gemm(p).check(target)

    def seconds(self, problem: Problem) -> float:
        return Gemm(as_forward(problem)).seconds()

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        return run_of(Gemm(as_forward(problem)).call(device, *problem.inputs, problem.output))


SOLVERS = (Gemm1x1(),)
