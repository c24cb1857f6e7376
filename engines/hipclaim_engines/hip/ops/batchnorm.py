"""Batch normalisation: inference, training and backward."""

from hipclaim import Declined, Device, Node, Plan, Target
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.ops.norm import norm_plan

NODE_TYPES = (
    "BatchnormInferenceAttributes",
    "BatchnormInferenceAttributesVarianceExt",
    "BatchnormAttributes",
    "BatchnormBackwardAttributes",
)


def check(node: Node, target: Target) -> None:
    if node.attrs.get("peer_stats"):
        raise Declined("peer_stats: statistics shared among GPUs")
    check_floats(node)


def build(node: Node, device: Device) -> Plan:
    return norm_plan(node, device, (1,), has_row_parameters=True)
