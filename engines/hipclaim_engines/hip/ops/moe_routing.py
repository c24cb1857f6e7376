"""Sorting the pairs of a token and its choice by expert."""

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_indices
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand

NODE_TYPES = ("MoeRoutingAttributes",)

_PORTS = ("topk_ids", "first_token_offset", "token_index", "token_ks")


def check(node: Node, target: Target) -> None:
    check_indices(node, _PORTS)


def build(node: Node, device: Device) -> Plan:
    ids, experts = node.ports["topk_ids"], node.attrs["num_experts"]
    lists = [Operand(node.ports[port], node.ports[port].dims, []) for port in _PORTS]
    route = Kernels(device, __file__).over("route", experts + 1)
    return plan_of((route, [*lists, ids.size, ids.dims[1], experts]))
