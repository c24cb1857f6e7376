"""Picking slices along one axis."""

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats, check_indices
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand

NODE_TYPES = ("GatherAttributes",)


def check(node: Node, target: Target) -> None:
    check_floats(node, but=["indices"])
    check_indices(node, ["indices"])


def build(node: Node, device: Device) -> Plan:
    x, indices, y = (node.ports[port] for port in ("x", "indices", "y"))
    axis = node.attrs["axis"]
    operands = [
        Operand(x, x.dims, [axis]),
        Operand(indices, indices.dims, []),
        Operand(y, y.dims, range(axis, axis + len(indices.dims))),
    ]
    gather = Kernels(device, __file__).over("gather", y.size)
    return plan_of((gather, [*operands, y.size, y.size // indices.size, x.dims[axis]]))
