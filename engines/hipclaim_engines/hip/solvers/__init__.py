"""The solvers of convolution, matmul and attention. Each module here lists its own in `SOLVERS`;
no central list does."""

import pkgutil
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import ClassVar, Generic, TypeVar

from hipclaim import Declined, Device, Graph, Node, Parameters, Plan, Run, Solver, Target
from hipclaim_engines.hip.ops import convolution, implementation_of, matmul
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.sequence import sequence_of
from hipclaim_engines.memo import remembering_last

# Names by id, reserved for ever.
RETIRED: Mapping[int, str] = {}
# What estimates assume of a large GPU.
LAUNCH_SECONDS = 4e-6
BYTES_PER_SECOND = 2e12

P = TypeVar("P")


@remembering_last
def solved_node(graph: Graph) -> Node | None:
    """Solvers are for a graph of one node of their types, and any pointwise nodes."""
    rest = [node for node in sequence_of(graph).nodes if node.type != "PointwiseAttributes"]
    return rest[0] if len(rest) == 1 and rest[0].type in _solved_types() else None


class NodeSolver(Solver, Generic[P]):
    """Computes one node, and leaves the pointwise nodes around it to their own kernel.

    It sees only what the engine has accepted: consistent shapes, and types that it has.
    """

    node_types: ClassVar[tuple[str, ...]]
    noun: ClassVar[str]

    @property
    def tunable(self) -> bool:
        return type(self).candidates is not NodeSolver.candidates

    @abstractmethod
    def problem_of(self, node: Node) -> P:
        """The form in which the methods below take the node."""

    @abstractmethod
    def check_problem(self, problem: P, target: Target, /) -> None: ...

    @abstractmethod
    def seconds(self, problem: P, /) -> float: ...

    @abstractmethod
    def launcher(self, problem: P, device: Device, parameters: Parameters, /) -> Run: ...

    def workspace(self, problem: P, parameters: Parameters, /) -> int:
        return 0

    def default(self, problem: P, target: Target, /) -> Parameters:
        return {}

    def candidates(self, problem: P, target: Target, /) -> Iterable[Parameters]:
        return [self.default(problem, target)]

    def check(self, graph: Graph, target: Target) -> None:
        self.check_problem(self._problem(graph), target)

    def estimate(self, graph: Graph, target: Target) -> float:
        # Each pointwise node reads and writes the node's output once more.
        size = max(tensor.size for tensor in self._node(graph).outputs.values())
        each = LAUNCH_SECONDS + 8 * size / BYTES_PER_SECOND
        return self.seconds(self._problem(graph)) + (len(graph.nodes) - 1) * each

    def workspace_bytes(self, graph: Graph, target: Target, parameters: Parameters) -> int:
        return sequence_of(graph).held_bytes + self.workspace(self._problem(graph), parameters)

    def default_parameters(self, graph: Graph, target: Target) -> Parameters:
        return self.default(self._problem(graph), target)

    def all_parameters(self, graph: Graph, target: Target) -> Iterable[Parameters]:
        return self.candidates(self._problem(graph), target)

    def build(self, graph: Graph, device: Device, parameters: Parameters) -> Run:
        sequence, problem = sequence_of(graph), self._problem(graph)
        own = Plan(self.launcher(problem, device, parameters), self.workspace(problem, parameters))
        plans = [
            own if node.type in self.node_types else implementation_of(node).build(node, device)
            for node in sequence.nodes
        ]
        return sequence.joined(plans, device).run

    def _node(self, graph: Graph) -> Node:
        node = solved_node(graph)
        if node is None or node.type not in self.node_types:
            raise Declined(f"not one {self.noun} with pointwise nodes alone")
        return node

    def _problem(self, graph: Graph) -> P:
        return self.problem_of(self._node(graph))


_convolution_of = remembering_last(Problem.of)


class ConvolutionSolver(NodeSolver[Problem]):
    node_types, noun = convolution.NODE_TYPES, "convolution"

    def problem_of(self, node: Node) -> Problem:
        return _convolution_of(node)


class _PlainNodeSolver(NodeSolver[Node]):
    def problem_of(self, node: Node) -> Node:
        return node


class MatmulSolver(_PlainNodeSolver):
    node_types, noun = matmul.NODE_TYPES, "matmul"


class AttentionSolver(_PlainNodeSolver):
    node_types, noun = ("SdpaAttributes",), "forward attention"


class AttentionBackwardSolver(_PlainNodeSolver):
    node_types, noun = ("SdpaBackwardAttributes",), "backward attention"


@cache
def every_solver() -> tuple[Solver, ...]:
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    found = [solver for module in modules for solver in getattr(module, "SOLVERS", ())]
    return tuple(sorted(found, key=lambda solver: solver.id))


@cache
def _solved_types() -> set[str]:
    return {name for solver in every_solver() for name in getattr(solver, "node_types", ())}
