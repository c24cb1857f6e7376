"""Rotary position embedding."""

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import rows_of

NODE_TYPES = ("RopeAttributes",)
IN_PLACE = True


def check(node: Node, target: Target) -> None:
    check_floats(node)


def build(node: Node, device: Device) -> Plan:
    x, freqs, y = (node.ports[port] for port in ("x", "freqs", "y"))
    columns, width, start = x.dims[-1], freqs.dims[-1], node.attrs["rope_offset_ext"]
    operands = [rows_of(x), rows_of(freqs, (*x.dims[:-1], width)), rows_of(y)]
    sizes = [x.size, columns, columns - width if start is None else start, width // 2]
    rope = Kernels(device, __file__).over("rope", x.size)
    return plan_of((rope, [*operands, *sizes, node.attrs["output_scale"]]))
