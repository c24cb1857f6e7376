"""Attention, forward and backward."""

import ctypes
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from math import prod

from hipclaim import Buffer, Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.axes import packed_strides
from hipclaim_engines.hip.calls import Call
from hipclaim_engines.hip.elements import FLOAT_BYTES, check_floats
from hipclaim_engines.hip.encoding import FP8, Encoding, encoding_of
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.attention_staging import AMAXES, Staging, staged_sizes
from hipclaim_engines.hip.ops.attention_tensors import (
    SIDES,
    Buffers,
    Integers,
    Lengths,
    Strided,
    aligned,
    attribute_scale,
    band,
    integers,
    key_count,
    lengths,
    strided,
)
from hipclaim_engines.hip.sequence import offsets_port
from hipclaim_engines.node_by_node import is_scalar

NODE_TYPES = ("SdpaAttributes", "SdpaBackwardAttributes")
ANY_ALIGNMENT = True

_COLUMNS = 128  # `kColumns`
_IN_WORKSPACE = ("q", "k", "v", "do", "deltas", "peaks")
_BY_ROW = ("stats", "max", "sum_exp")
_TABLES = ("page_table_k", "page_table_v")
_COUNTERS = ("seed", "offset")
_DROPOUT_SCALES = ("dropout_scale", "dropout_scale_inv")
_STRIDED = ("attn_mask", "block_mask", "sink_token", *_BY_ROW, "scale", "scale_s", "descale_s")
_EXTRAS = {"block_mask", "scale_s", "descale_s"}
_FP8_PORTS = ("q", "k", "v", "o", "attn_mask")
RAGGED_PORTS = (*(port for ports in SIDES.values() for port in ports), *_TABLES)
_INDICES = (*SIDES, *_COUNTERS, *_TABLES, *map(offsets_port, RAGGED_PORTS))
_INTEGER_TYPES = {
    **dict.fromkeys(_INDICES, ("int32", "int64")),
    "block_mask": ("uint8", "int32"),
}


def check(node: Node, target: Target) -> None:
    ports = node.ports
    unread = () if _has_dropout(node) else (*_COUNTERS, *_DROPOUT_SCALES)
    fp8 = [port for port in _FP8_PORTS if "do" not in ports and _is_fp8(node, port)]
    check_floats(node, but=(*_INTEGER_TYPES, *unread, *fp8))
    for port, tensor in ports.items():
        if port in _INTEGER_TYPES and port not in unread:
            if tensor.dtype not in _INTEGER_TYPES[port]:
                raise Declined(f"{port} of type {tensor.dtype}")
            if is_scalar(tensor) and port not in _COUNTERS:
                raise Declined(f"{port} passed by value")
    if _drawn_probability(node) and "rng_dump" not in ports:
        raise Declined("dropout by seed with no rng_dump, without which nothing can check it")
    if node.attrs["alibi_mask"] and band(node)[1:] != (0, False):
        raise Declined("ALiBi with no causal mask from the top left, which hipDNN does not define")
    if _has_older_dims(node):
        raise Declined("ragged tensors with the dims [B, S, H, D]")


def _has_older_dims(node: Node) -> bool:
    """Such a tensor is row-major, and its offsets count elements or steps of dim 1."""
    ragged = [t for t in node.ports.values() if t.ragged and t.dims[3:] > (1,)]
    return any(t.dims[1] > 1 and t.strides[1] > t.strides[2] for t in ragged) and all(
        t.strides == packed_strides(t.dims) and t.ragged_multiplier in (1, t.strides[1])
        for t in ragged
    )


def _is_fp8(node: Node, port: str) -> bool:
    return port in node.ports and node.ports[port].dtype in FP8


def has_extras(node: Node) -> bool:
    has_port = not _EXTRAS.isdisjoint(node.ports) or _is_fp8(node, "attn_mask")
    return has_port or _has_dropout(node) or bool(node.attrs["alibi_mask"])


def _has_dropout(node: Node) -> bool:
    probability = node.attrs["dropout_probability"]
    is_scaled = probability is None and "dropout_scale" in node.ports
    return bool(probability) or is_scaled or "dropout_mask" in node.ports


def _drawn_probability(node: Node) -> float:
    return 0.0 if "dropout_mask" in node.ports else node.attrs["dropout_probability"] or 0.0


def build(node: Node, device: Device) -> Plan:
    kernels = Kernels(device, __file__, EXTRAS=str(has_extras(node)).lower(), ALIGNED=aligned(node))
    staging = Staging(node, device)
    sizes, steps = _held_sizes(node), {}
    if "do" in node.ports:
        steps["o"] = kernels.over("find_deltas", sizes["deltas"])
    for port, tensor in node.outputs.items():
        if port not in (*_BY_ROW, *AMAXES):
            steps[port] = kernels.over(f"attend_{port}", _items(port, tensor))
    *starts, total = accumulate((FLOAT_BYTES * size for size in sizes.values()), initial=0)

    # Making the arguments takes longer than a small problem's kernels do.
    @lru_cache(maxsize=1)
    def calls(placed: tuple[tuple[int, int, float | None], ...], workspace: int) -> list[Call]:
        buffers = {uid: Buffer(address, 0, value) for uid, address, value in placed}
        held = {name: workspace + start for name, start in zip(sizes, starts, strict=True)}
        attention = _attention(node, buffers, staging, held)
        return [
            *staging.reading(buffers, held),
            *((steps[port], [attention, staging.seen(port, buffers, held)]) for port in steps),
            *staging.writing(buffers, held),
        ]

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        placed = tuple((uid, buffer.address, buffer.value) for uid, buffer in buffers.items())
        for launch, arguments in calls(placed, workspace.address):
            launch(arguments)

    return Plan(run, workspace_bytes=total)


def workspace_bytes(node: Node) -> int:
    return FLOAT_BYTES * sum(_held_sizes(node).values())


def _held_sizes(node: Node) -> dict[str, int]:
    sizes = staged_sizes(node)
    if "do" in node.ports:
        sizes["deltas"] = prod(node.ports["q"].dims[:3])
    return sizes


def _items(port: str, out: Tensor) -> int:
    is_by_share = port in ("o", "dq", "dk", "dv")
    return prod(out.dims[:3]) * tiles_in(out.dims[3], _COLUMNS) if is_by_share else out.size


class _Counter(ctypes.Structure):
    _fields_ = (("held", Integers), ("value", ctypes.c_int64))


class _Dropout(ctypes.Structure):
    _fields_ = (
        ("mask", Strided),
        *((port, _Counter) for port in _COUNTERS),
        ("probability", ctypes.c_float),
    )


class _Attention(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in _IN_WORKSPACE),
        *((port, Strided) for port in (*_STRIDED, *_DROPOUT_SCALES)),
        ("dropout", _Dropout),
        *((port, Lengths) for port in SIDES),
        ("biases", Encoding),
        ("weights", Encoding),
        *((name, ctypes.c_int64) for name in ("heads", "k_heads", "v_heads", "k_size", "v_size")),
        ("left", ctypes.c_int64),
        ("right", ctypes.c_int64),
        ("attribute_scale", ctypes.c_float),
        ("usual_dropout_scale", ctypes.c_float),
        ("usual_dropout_scale_inv", ctypes.c_float),
        ("bottom_right", ctypes.c_bool),
        ("alibi", ctypes.c_bool),
    )


def _attention(
    node: Node, buffers: Buffers, staging: Staging, held: Mapping[str, int]
) -> _Attention:
    ports, attrs = node.ports, node.attrs
    q, k, v = (ports[port].dims for port in "qkv")
    scores = (*q[:3], key_count(node))
    left, right, bottom_right = band(node)
    kept = 1 - _drawn_probability(node)
    attention = _Attention(
        **{name: held.get(name) for name in _IN_WORKSPACE},
        **{side: lengths(node, side, buffers) for side in SIDES},
        heads=q[1],
        k_heads=k[1],
        v_heads=v[1],
        k_size=k[3],
        v_size=v[3],
        left=left,
        right=right,
        attribute_scale=attribute_scale(node),
        usual_dropout_scale=1 / kept if kept else 0.0,
        usual_dropout_scale_inv=kept,
        bottom_right=bottom_right,
        alibi=attrs["alibi_mask"],
    )
    read = set(_STRIDED)
    if _has_dropout(node):
        read.update(_DROPOUT_SCALES)
        attention.dropout = _dropout(node, buffers)
    for port in read.intersection(ports):
        setattr(attention, port, staging.seen(port, buffers, held))
    for broadcast in (attention.attn_mask, attention.dropout.mask, attention.sink_token):
        broadcast.dims = scores
    if "attn_mask" in ports:
        attention.biases = encoding_of(ports["attn_mask"])
    if _is_fp8(node, "q") and not {"scale_s", "descale_s"}.isdisjoint(ports):
        attention.weights = encoding_of(ports["q"])
    return attention


def _dropout(node: Node, buffers: Buffers) -> _Dropout:
    dropout = _Dropout(probability=_drawn_probability(node))
    if "dropout_mask" in node.ports:
        dropout.mask = strided(node, "dropout_mask", buffers)
    for port in set(_COUNTERS).intersection(node.ports):
        tensor = node.ports[port]
        if (value := buffers[tensor.uid].value) is None:
            setattr(dropout, port, _Counter(integers(tensor, buffers)))
        else:
            setattr(dropout, port, _Counter(value=int(value)))
    return dropout
