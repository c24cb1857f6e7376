"""Root-mean-square normalisation, forward and backward."""

from math import prod

from hipclaim import Declined, Device, Node, Plan, Target
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.ops.norm import norm_plan

NODE_TYPES = ("RMSNormAttributes", "RMSNormBackwardAttributes")


def check(node: Node, target: Target) -> None:
    if "dy" in node.ports and "inv_rms" not in node.ports:
        raise Declined("a backward pass with no inv_rms")
    check_floats(node)


def build(node: Node, device: Device) -> Plan:
    x, columns = node.ports["x"].dims, node.ports["scale"].size
    leading = next(axis for axis in range(1, len(x)) if prod(x[axis:]) == columns)
    return norm_plan(node, device, range(leading), is_centred=False)
