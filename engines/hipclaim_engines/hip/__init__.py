"""HIP_ENGINE: hipclaim's own kernels. It uses only the public interface."""

from dataclasses import replace

from hipclaim import Declined, Device, Graph, Parameters, Plan, SolverEngine, Target, Tensor
from hipclaim_engines.hip.ops import Implementation, implementation_of
from hipclaim_engines.hip.sequence import sequence_of
from hipclaim_engines.hip.solvers import RETIRED, every_solver, solved_node

__all__ = ["DeterministicEngine", "Engine"]


class Engine(SolverEngine):
    """Convolution, matmul and attention go to a solver. Any other graph runs node by node."""

    name = "HIP_ENGINE"
    all_solvers = every_solver()
    retired_solvers = RETIRED

    def check(self, graph: Graph, target: Target) -> None:
        if graph.contradiction():
            raise Declined("the graph contradicts itself")
        implementations = [implementation_of(node) for node in graph.nodes]
        # Only the last node may, so that no other can read what it has changed.
        is_last = set(graph.updated) <= set(graph.nodes[-1].outputs.values())
        if graph.updated and not (is_last and getattr(implementations[-1], "IN_PLACE", False)):
            raise Declined("an output written over an input")
        for node, implementation in zip(sequence_of(graph).nodes, implementations, strict=True):
            for port, tensor in node.ports.items():
                _check_storage(tensor, port, implementation)
            if not all(tensor.nested for tensor in node.outputs.values()):
                raise Declined("an output whose strides interleave, so that elements may overlap")
            implementation.check(node, target)
        if solved_node(graph):
            super().check(graph, target)

    def build(
        self,
        graph: Graph,
        device: Device,
        solver: str | None = None,
        parameters: Parameters | None = None,
    ) -> Plan:
        if solver or solved_node(graph):
            plan = super().build(graph, device, solver, parameters)
        else:
            sequence = sequence_of(graph)
            plans = [implementation_of(node).build(node, device) for node in sequence.nodes]
            plan = sequence.joined(plans, device)
        return replace(plan, may_be_queued=True)


class DeterministicEngine(Engine):
    name = "HIP_ENGINE_DETERMINISTIC"
    all_solvers = tuple(solver for solver in every_solver() if solver.deterministic)


def _check_storage(tensor: Tensor, port: str, implementation: Implementation) -> None:
    if tensor.ragged and port not in getattr(implementation, "RAGGED_PORTS", ()):
        raise Declined("a ragged tensor")
    takes_any = getattr(implementation, "ANY_ALIGNMENT", False)
    if tensor.alignment < tensor.type.item_bytes and not takes_any:
        raise Declined("a tensor aligned to less than its element's size")
