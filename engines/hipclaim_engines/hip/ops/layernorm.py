"""Layer normalisation, forward and backward."""

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.ops.norm import norm_plan

NODE_TYPES = ("LayernormAttributes", "LayernormBackwardAttributes")


def check(node: Node, target: Target) -> None:
    check_floats(node)


def build(node: Node, device: Device) -> Plan:
    leading = len(node.ports["x"].dims) - node.attrs["normalized_dim_count"]
    return norm_plan(node, device, range(leading))
