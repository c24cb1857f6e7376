"""What attention's kernels know of a tensor. The other side is include/attention.hpp."""

import ctypes
from collections.abc import Mapping

from hipclaim import Buffer, Node, Tensor
from hipclaim_engines.hip.axes import axes_of
from hipclaim_engines.hip.elements import HIP_TYPES, type_code
from hipclaim_engines.hip.sequence import offsets_port

Buffers = Mapping[int, Buffer]

# By the port of their lengths, the tensors that have a row for each query, or for each key.
SIDES = {
    "seq_len_q": ("q", "o", "do", "dq", "stats", "max", "sum_exp"),
    "seq_len_kv": ("k", "v", "dk", "dv"),
}


class Strided(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dims", ctypes.c_int64 * 4),
        ("strides", ctypes.c_int64 * 4),
        ("type", ctypes.c_int),
    )


class Integers(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("stride", ctypes.c_int64), ("is_wide", ctypes.c_bool))


class Lengths(ctypes.Structure):
    _fields_ = (
        ("given", Integers),
        *((name, ctypes.c_int64) for name in ("multiplier", "row_stride", "full")),
    )


def aligned(node: Node) -> str:
    """The value of the define `ALIGNED`."""
    return str(all(t.alignment >= t.type.item_bytes for t in node.ports.values())).lower()


def strided(node: Node, port: str, buffers: Buffers) -> Strided:
    """Made up to four dims with new ones of size 1: the last for stats, else the first ones."""
    tensor = node.ports[port]
    axes = axes_of(tensor)[-4:]
    new = [(1, 0)] * (4 - len(axes))
    dims, strides = zip(*(axes + new if port in SIDES["seq_len_q"] else new + axes), strict=True)
    code = type_code(tensor) if tensor.dtype in HIP_TYPES else 0  # Else `load` cannot read it.
    return Strided(buffers[tensor.uid].address, dims, strides, code)


def integers(tensor: Tensor, buffers: Buffers) -> Integers:
    _, stride = max(axes_of(tensor))
    return Integers(buffers[tensor.uid].address, stride, tensor.dtype == "int64")


def key_count(node: Node) -> int:
    """The most that a batch may have."""
    ports = node.ports
    tables = {port: ports.get(f"page_table_{port}") for port in "kv"}
    if any(tables.values()) and node.attrs["max_seq_len_kv"]:
        return int(node.attrs["max_seq_len_kv"])
    counts = [ports[port].dims[2] for port, table in tables.items() if not table]
    counts += [ports[port].dims[-1] for port in ("attn_mask", "rng_dump") if port in ports]
    room = [table.dims[2] * ports[port].dims[2] for port, table in tables.items() if table]
    return counts[0] if counts else min(room)


def lengths(node: Node, side: str, buffers: Buffers) -> Lengths:
    """Those of the port `side`, or else those that a ragged tensor's offsets leave room for."""
    ports = node.ports
    full = ports["q"].dims[2] if side == "seq_len_q" else key_count(node)
    if side in ports:
        return Lengths(integers(ports[side], buffers), full=full)
    for port in SIDES[side]:
        if (tensor := ports.get(port)) and tensor.ragged:
            given = integers(ports[offsets_port(port)], buffers)
            return Lengths(given, tensor.ragged_multiplier, tensor.strides[2], full)
    return Lengths(full=full)


def attribute_scale(node: Node) -> float:
    scale = node.attrs["attn_scale_value"]
    return 1.0 if scale is None else float(scale)


def band(node: Node) -> tuple[int, int, bool]:
    """The left and right bounds, and whether the diagonal ends at the bottom right."""
    attrs, unlimited = node.attrs, node.ports["q"].dims[2] + key_count(node)
    is_causal = attrs["causal_mask"] or attrs["causal_mask_bottom_right"]
    return (
        min(_bound(attrs["left_bound"], unlimited), unlimited),
        min(_bound(attrs["right_bound"], 0 if is_causal else unlimited), unlimited),
        attrs["causal_mask_bottom_right"] or attrs["diagonal_alignment"] == "BOTTOM_RIGHT",
    )


def _bound(given: int | None, otherwise: int) -> int:
    return otherwise if given is None or given == -1 else given
