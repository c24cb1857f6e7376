"""The k best of each row."""

from hipclaim import Declined, Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats, check_indices
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import rows_of

NODE_TYPES = ("TopkAttributes",)


def check(node: Node, target: Target) -> None:
    check_floats(node, but=["indices"])
    check_indices(node, ["indices"])
    if node.ports["x"].dims[-1] - 1 > node.ports["indices"].type.largest:
        raise Declined("a row too long for its indices' type")


def build(node: Node, device: Device) -> Plan:
    x, k, largest = node.ports["x"], node.attrs["k"], node.attrs["largest"]
    operands = [rows_of(node.ports.get(port)) for port in ("x", "indices", "values")]
    topk = Kernels(device, __file__).over("topk", x.size)
    return plan_of((topk, [*operands, x.size, x.dims[-1], k, largest]))
