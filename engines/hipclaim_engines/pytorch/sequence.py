"""Running a graph node by node. Virtual tensors live in memory that PyTorch allocates."""

from collections.abc import Mapping

from hipclaim import Buffer, Declined, Device, Graph, Plan, Target
from hipclaim.engine.supervision import Workspace
from hipclaim_engines.node_by_node import joined_numerics
from hipclaim_engines.pytorch.allocator import UNGUARDED, lending
from hipclaim_engines.pytorch.backend import release_cache, wrapped
from hipclaim_engines.pytorch.dtypes import held_as
from hipclaim_engines.pytorch.ops import Step, step_for


def steps_of(graph: Graph, target: Target) -> list[Step]:
    """One for each node. Raises `Declined`."""
    if graph.contradiction():
        raise Declined("the graph contradicts itself")
    others = (node for node in graph.nodes if node.type != "PointwiseAttributes")
    if any(tensor in graph.updated for node in others for tensor in node.outputs.values()):
        raise Declined("an output written over an input")
    steps = [step_for(node, target) for node in graph.nodes]
    check_storage(graph)
    return steps


def plan_of(graph: Graph, device: Device) -> Plan:
    release_cache(device.kind)
    steps = steps_of(graph, device.target)

    def compute(buffers: Mapping[int, Buffer]) -> None:
        held = {t.uid: wrapped(t, buffers[t.uid], device.kind) for t in graph.stored}
        for node, step in zip(graph.nodes, steps, strict=True):
            given = {port: held[t.uid] for port, t in node.ports.items() if t.uid in held}
            results = step.compute(given)
            for port, tensor in node.outputs.items():
                result = results[port]
                if tensor.virtual:
                    held[tensor.uid] = result.reshape(tensor.dims).to(held_as(tensor))
                elif result is not given[port]:
                    given[port].copy_(result.reshape(tensor.dims))

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        lender = workspace.lender if isinstance(workspace, Workspace) else None
        if not (lender and lender.is_spot_check):
            compute(buffers)
            return
        with lending(lender, device) as is_guarded:
            compute(buffers)
        if not is_guarded:
            lender.note_unguarded(f"its results {UNGUARDED}")

    return Plan(
        run,
        solver="+".join(step.function for step in steps),
        deterministic=all(step.deterministic for step in steps),
        numerics=joined_numerics(step.numerics for step in steps),
        may_be_queued=True,
    )


def check_storage(graph: Graph) -> None:
    """Raises `Declined` for a tensor that PyTorch cannot hold."""
    for tensor in graph.tensors.values():
        if tensor.ragged:
            raise Declined("a ragged tensor")
        if tensor.alignment < held_as(tensor).itemsize and tensor.value is None:
            raise Declined("a tensor aligned to less than its element's size")
    if not all(tensor.nested for tensor in graph.outputs):
        raise Declined("an output whose strides interleave, so that elements may overlap")
