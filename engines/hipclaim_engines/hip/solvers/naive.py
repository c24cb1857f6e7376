"""The last resort: one thread for each output, for every convolution that the engine takes."""

from hipclaim import Device, Parameters, Run, Target
from hipclaim_engines.hip.ops import convolution
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import LAUNCH_SECONDS, ConvolutionSolver

_MULTIPLY_ADDS_PER_SECOND = 1e12


class Naive(ConvolutionSolver):
    name, id = "naive", 1

    def check_problem(self, problem: Problem, target: Target) -> None:
        """It takes them all."""

    def seconds(self, problem: Problem) -> float:
        return LAUNCH_SECONDS + problem.output.size * problem.terms / _MULTIPLY_ADDS_PER_SECOND

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        return convolution.workspace_bytes(problem)

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        return convolution.build(problem.node, device).run


SOLVERS = (Naive(),)
