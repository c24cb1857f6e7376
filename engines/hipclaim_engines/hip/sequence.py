"""Running a graph node by node. Virtual tensors and scalars live in the workspace, so an op's
kernels see nothing but ordinary tensors."""

from collections.abc import Mapping

import msgspec
import numpy as np

from hipclaim import Buffer, Device, Graph, Node, Plan, Tensor
from hipclaim_engines.hip.axes import packed_strides
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.memo import remembering_last
from hipclaim_engines.node_by_node import is_scalar, joined_numerics

_ALIGNMENT = 256


def offsets_port(port: str) -> str:
    """The port that an op's node gains for the offsets of a ragged tensor."""
    return f"{port}_offsets"


class Sequence:
    def __init__(self, graph: Graph) -> None:
        self._scalars = [t for t in graph.inputs if t.type.is_float and is_scalar(t)]
        virtual = [tensor for tensor in graph.tensors.values() if tensor.virtual]
        self._held = {tensor.uid: _as_held(tensor) for tensor in (*self._scalars, *virtual)}
        self._offsets, self.held_bytes = {}, 0
        for uid, tensor in self._held.items():
            self._offsets[uid] = self.held_bytes
            self.held_bytes += tiles_in(tensor.nbytes, _ALIGNMENT) * _ALIGNMENT
        self.nodes = [self._as_run(node, graph) for node in graph.nodes]

    def _as_run(self, node: Node, graph: Graph) -> Node:
        offsets = {
            offsets_port(port): graph.tensors[tensor.ragged_offsets]
            for port, tensor in node.ports.items()
            if tensor.ragged_offsets is not None
        }
        ports = {port: self._held.get(t.uid, t) for port, t in {**node.ports, **offsets}.items()}
        return msgspec.structs.replace(node, ports=ports)

    def joined(self, plans: list[Plan], device: Device) -> Plan:
        """One plan from one for each of `nodes`, which take turns at the rest of the workspace."""
        if len(plans) == 1 and not self._held:
            return plans[0]
        offsets, held_bytes = self._offsets, self.held_bytes
        set_scalar = Kernels(device, __file__).over("set_scalar", 1) if self._scalars else None

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            own = {
                uid: Buffer(workspace.address + offset, self._held[uid].nbytes)
                for uid, offset in offsets.items()
            }
            for scalar in self._scalars:
                assert set_scalar is not None
                set_scalar([own[scalar.uid], np.float32(buffers[scalar.uid].value)])
            for plan in plans:
                rest = Buffer(workspace.address + held_bytes, plan.workspace_bytes)
                plan.run({**buffers, **own}, rest)

        return Plan(
            run,
            workspace_bytes=held_bytes + max(plan.workspace_bytes for plan in plans),
            solver=next((plan.solver for plan in plans if plan.solver), None),
            deterministic=all(plan.deterministic for plan in plans),
            numerics=joined_numerics(plan.numerics for plan in plans),
        )


@remembering_last
def sequence_of(graph: Graph) -> Sequence:
    return Sequence(graph)


def _as_held(tensor: Tensor) -> Tensor:
    """Packed, and in fp32 if it is a float that fp32 can stand in for."""
    widens = tensor.type.is_float and (tensor.type.bits <= 32 or not tensor.virtual)
    strides = packed_strides(tensor.dims)
    dtype = "float" if widens else tensor.dtype
    return Tensor(tensor.uid, tensor.name, tensor.dims, strides, dtype, alignment=_ALIGNMENT)
