"""Convolution's solvers. Each module here lists its own in `SOLVERS`; no central list does."""

import pkgutil
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module

from hipclaim import Declined, Device, Graph, Parameters, Plan, Run, Solver, Target
from hipclaim_engines.hip.ops import convolution, implementation_of
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.sequence import sequence_of
from hipclaim_engines.memo import remembering_last

# Names by id, reserved for ever.
RETIRED: Mapping[int, str] = {}
# What estimates assume of a large GPU.
LAUNCH_SECONDS = 4e-6
BYTES_PER_SECOND = 2e12


@remembering_last
def problem_of(graph: Graph) -> Problem | None:
    """Solvers are for a graph of one convolution and any pointwise nodes."""
    rest = [node for node in sequence_of(graph).nodes if node.type != "PointwiseAttributes"]
    if len(rest) == 1 and rest[0].type in convolution.NODE_TYPES:
        return Problem.of(rest[0])
    return None


class ConvolutionSolver(Solver):
    """Computes the convolution, and leaves the pointwise nodes around it to their own kernel.

    It sees only what the engine has accepted: consistent shapes, and types that it has.
    """

    @property
    def tunable(self) -> bool:
        return type(self).candidates is not ConvolutionSolver.candidates

    @abstractmethod
    def check_problem(self, problem: Problem, target: Target) -> None: ...

    @abstractmethod
    def seconds(self, problem: Problem) -> float: ...

    @abstractmethod
    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run: ...

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        return 0

    def default(self, problem: Problem) -> Parameters:
        return {}

    def candidates(self, problem: Problem) -> Iterable[Parameters]:
        return [self.default(problem)]

    def check(self, graph: Graph, target: Target) -> None:
        self.check_problem(_required(graph), target)

    def estimate(self, graph: Graph, target: Target) -> float:
        # Each pointwise node reads and writes the convolution's output once more.
        problem = _required(graph)
        each = LAUNCH_SECONDS + 8 * problem.output.size / BYTES_PER_SECOND
        return self.seconds(problem) + (len(graph.nodes) - 1) * each

    def workspace_bytes(self, graph: Graph, target: Target, parameters: Parameters) -> int:
        return sequence_of(graph).held_bytes + self.workspace(_required(graph), parameters)

    def default_parameters(self, graph: Graph, target: Target) -> Parameters:
        return self.default(_required(graph))

    def all_parameters(self, graph: Graph, target: Target) -> Iterable[Parameters]:
        return self.candidates(_required(graph))

    def build(self, graph: Graph, device: Device, parameters: Parameters) -> Run:
        sequence, problem = sequence_of(graph), _required(graph)
        own = Plan(self.launcher(problem, device, parameters), self.workspace(problem, parameters))
        plans = [
            own if node.type == problem.node.type else implementation_of(node).build(node, device)
            for node in sequence.nodes
        ]
        return sequence.joined(plans, device).run


def _required(graph: Graph) -> Problem:
    if problem := problem_of(graph):
        return problem
    raise Declined("not one convolution with pointwise nodes alone")


@cache
def every_solver() -> tuple[Solver, ...]:
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    found = [solver for module in modules for solver in getattr(module, "SOLVERS", ())]
    return tuple(sorted(found, key=lambda solver: solver.id))
