"""Gdn and Kda, token by token."""

import ctypes

from hipclaim import Declined, Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats, check_indices
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand, rows_of

NODE_TYPES = ("GdnAttributes", "KdaAttributes")

_INDICES = ("cu_seqlens", "state_indices")
_MOST_KEY_CHANNELS = 256  # A thread holds a row of the state.


class _Settings(ctypes.Structure):
    _fields_ = (
        ("sizes", ctypes.c_int64 * 8),
        ("factors", ctypes.c_float * 3),
        ("flags", ctypes.c_int32 * 4),
    )


def check(node: Node, target: Target) -> None:
    check_floats(node, but=_INDICES)
    check_indices(node, _INDICES)
    if node.ports["q"].dims[2] > _MOST_KEY_CHANNELS:
        raise Declined(f"keys of more than {_MOST_KEY_CHANNELS} channels")


def build(node: Node, device: Device) -> Plan:
    ports, attrs = node.ports, node.attrs

    def by(port: str, axes: int) -> Operand:
        """Its first axes count the rows."""
        return (
            Operand(ports[port], ports[port].dims, range(axes)) if port in ports else rows_of(None)
        )

    operands = [by(port, 2) for port in ("q", "k", "v", "g", "beta")]
    operands += [by("cu_seqlens", 1), by("initial_state", 3)]
    operands += [by(port, 1) for port in ("a_log", "dt_bias", "state_indices")]
    operands += [by("o", 2), by("final_state", 3), by("state_checkpoints", 3)]

    sequences, keys = ports["cu_seqlens"].size - 1, ports["q"].dims[2]
    _, heads, values = ports["o"].dims
    own_heads = (ports[port].dims[1] for port in "qkv")
    floor = attrs.get("gate_lower_bound")
    settings = _Settings(
        (sequences, heads, *own_heads, values, keys, attrs["checkpoint_every_n_tokens"]),
        (
            keys**-0.5 if attrs["scale"] is None else attrs["scale"],
            attrs["use_beta_sigmoid"] + attrs["allow_neg_eigval"],
            -5 if floor is None else floor,
        ),
        (
            attrs["use_qk_l2norm"],
            attrs["safe_gate"],
            attrs["gate_domain"] == "linear",
            node.type == "KdaAttributes",
        ),
    )
    walk = Kernels(device, __file__).over("delta_rule", sequences * heads * values)
    return plan_of((walk, [*operands, settings]))
