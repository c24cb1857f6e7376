"""Attention, forward and backward."""

import ctypes
from collections.abc import Mapping
from itertools import accumulate
from math import prod

from hipclaim import Buffer, Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.axes import axes_of
from hipclaim_engines.hip.elements import FLOAT_BYTES, check_floats, type_code
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.node_by_node import is_scalar

NODE_TYPES = ("SdpaAttributes", "SdpaBackwardAttributes")

_COLUMNS = 128  # `kColumns`
_PACKED = ("q", "k", "v", "do")
_LENGTHS = ("seq_len_q", "seq_len_kv")
# With no dropout, these mean nothing.
_UNREAD = ("seed", "offset", "dropout_scale", "dropout_scale_inv")
_EXTRA_OUTPUTS = ("max", "sum_exp", "rng_dump", "amax_s", "amax_o")
_DECLINED_PORTS = {
    "paged keys or values": ("page_table_k", "page_table_v"),
    "dropout": ("dropout_mask",),
    "fp8 scaling": ("descale_q", "descale_k", "descale_v", "descale_s", "scale_s", "scale_o"),
    "sinks": ("sink_token",),
    "a block mask": ("block_mask",),
    "the extra outputs max, sum_exp, rng_dump, amax_s and amax_o": _EXTRA_OUTPUTS,
}


def check(node: Node, target: Target) -> None:
    for feature, ports in _DECLINED_PORTS.items():
        if any(port in node.ports for port in ports):
            raise Declined(f"attention with {feature}")
    dropout = node.attrs["dropout_probability"]
    if dropout or (dropout is None and "dropout_scale" in node.ports):
        raise Declined("attention with dropout")
    if node.attrs["alibi_mask"]:
        raise Declined("attention with ALiBi")
    check_floats(node, but=(*_LENGTHS, *_UNREAD))
    for lengths in filter(None, map(node.ports.get, _LENGTHS)):
        if lengths.dtype != "int32" or is_scalar(lengths):
            raise Declined("sequence lengths that are not an int32 tensor")


def build(node: Node, device: Device) -> Plan:
    ports, kernels = node.ports, Kernels(device, __file__)
    packs = {port: kernels.over("pack", ports[port].size) for port in _PACKED if port in ports}
    sizes = {port: ports[port].size for port in packs}
    steps = []
    if "do" in ports:
        sizes["deltas"] = prod(ports["q"].dims[:3])
        steps.append((kernels.over("find_deltas", sizes["deltas"]), ports["o"]))
    for port, tensor in node.outputs.items():
        if port != "stats":
            steps.append((kernels.over(f"attend_{port}", _items(port, tensor)), tensor))
    *starts, total = accumulate((FLOAT_BYTES * size for size in sizes.values()), initial=0)

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        held = {name: workspace.address + start for name, start in zip(sizes, starts, strict=True)}
        for port, pack in packs.items():
            pack([_strided(ports[port], buffers), ctypes.c_void_p(held[port])])
        attention = _attention(node, buffers, held)
        for launch, tensor in steps:
            launch([attention, _strided(tensor, buffers)])

    return Plan(run, workspace_bytes=total)


def _items(port: str, out: Tensor) -> int:
    return out.size if port == "dbias" else prod(out.dims[:3]) * tiles_in(out.dims[3], _COLUMNS)


class _Strided(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dims", ctypes.c_int64 * 4),
        ("strides", ctypes.c_int64 * 4),
        ("type", ctypes.c_int),
    )


class _Lengths(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("stride", ctypes.c_int64), ("full", ctypes.c_int64))


class _Attention(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in (*_PACKED, "deltas")),
        *((port, _Strided) for port in ("attn_mask", "scale", "stats")),
        *((port, _Lengths) for port in _LENGTHS),
        *((name, ctypes.c_int64) for name in ("heads", "k_heads", "v_heads", "k_size", "v_size")),
        ("left", ctypes.c_int64),
        ("right", ctypes.c_int64),
        ("attribute_scale", ctypes.c_float),
        ("bottom_right", ctypes.c_bool),
    )


def _strided(tensor: Tensor, buffers: Mapping[int, Buffer], new_last: bool = False) -> _Strided:
    """Made up to four dims with new ones of size 1: the first ones, or else the last."""
    axes = axes_of(tensor)[-4:]
    new = [(1, 0)] * (4 - len(axes))
    dims, strides = zip(*(axes + new if new_last else new + axes), strict=True)
    return _Strided(buffers[tensor.uid].address, dims, strides, type_code(tensor))


def _attention(node: Node, buffers: Mapping[int, Buffer], held: Mapping[str, int]) -> _Attention:
    ports, attrs = node.ports, node.attrs
    q, k, v = (ports[port].dims for port in "qkv")
    unlimited = q[2] + k[2]
    is_causal = attrs["causal_mask"] or attrs["causal_mask_bottom_right"]
    attention = _Attention(
        **held,
        heads=q[1],
        k_heads=k[1],
        v_heads=v[1],
        k_size=k[3],
        v_size=v[3],
        left=min(_bound(attrs["left_bound"], unlimited), unlimited),
        right=min(_bound(attrs["right_bound"], 0 if is_causal else unlimited), unlimited),
        attribute_scale=1.0 if attrs["attn_scale_value"] is None else attrs["attn_scale_value"],
        bottom_right=attrs["causal_mask_bottom_right"]
        or attrs["diagonal_alignment"] == "BOTTOM_RIGHT",
    )
    for port in {"attn_mask", "scale", "stats"} & set(ports):
        setattr(attention, port, _strided(ports[port], buffers, new_last=port == "stats"))
    attention.attn_mask.dims = (*q[:3], k[2])
    for port, full in zip(_LENGTHS, (q[2], k[2]), strict=True):
        lengths = _Lengths(full=full)
        if tensor := ports.get(port):
            lengths.data = buffers[tensor.uid].address
            lengths.stride = tensor.strides[tensor.dims.index(tensor.size)]
        setattr(attention, port, lengths)
    return attention


def _bound(given: int | None, otherwise: int) -> int:
    return otherwise if given is None or given == -1 else given
