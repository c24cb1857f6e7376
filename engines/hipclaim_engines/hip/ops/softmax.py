"""Softmax over the last dim."""

from math import log

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import rows_of

NODE_TYPES = ("SoftmaxAttributes",)
IN_PLACE = True


def check(node: Node, target: Target) -> None:
    check_floats(node)


def build(node: Node, device: Device) -> Plan:
    columns = node.ports["p"].dims[-1]
    rows = node.ports["p"].size // columns
    operands = [rows_of(node.ports.get(port)) for port in ("p", "s", "stats")]
    stats_factor = 1 / log(2) if node.attrs["stats_use_log2"] else 1.0
    softmax = Kernels(device, __file__).over_rows("softmax", rows, columns)
    return plan_of((softmax, [*operands, rows, columns, stats_factor]))
