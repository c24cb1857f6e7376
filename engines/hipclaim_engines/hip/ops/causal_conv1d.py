"""CausalConv1d."""

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats, check_indices
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import rows_of

NODE_TYPES = ("CausalConv1dAttributes",)

_INDICES = ("cu_seqlens", "state_indices")
_PORTS = ("x", "weight", "cu_seqlens", "bias", "initial_state", "state_indices", "y", "final_state")


def check(node: Node, target: Target) -> None:
    check_floats(node, but=_INDICES)
    check_indices(node, _INDICES)


def build(node: Node, device: Device) -> Plan:
    sequences, (channels, taps) = node.ports["cu_seqlens"].size - 1, node.ports["weight"].dims
    operands = [rows_of(node.ports.get(port)) for port in _PORTS]
    silu = node.attrs["activation"] == "silu"
    convolve = Kernels(device, __file__).over("causal_conv1d", sequences * channels)
    return plan_of((convolve, [*operands, sequences, channels, taps, silu]))
