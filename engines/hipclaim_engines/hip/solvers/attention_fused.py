"""Attention's forward pass in one kernel, on matrix cores."""

import ctypes
from collections.abc import Iterable
from math import prod

from hipclaim import Declined, Device, Node, Parameters, Run, Target, Tensor
from hipclaim_engines.hip.elements import HIP_TYPES
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.matrix_cores import CHUNK_BYTES, check_matrix_cores
from hipclaim_engines.hip.ops.attention import has_extras
from hipclaim_engines.hip.ops.attention_tensors import (
    SIDES,
    Buffers,
    Integers,
    Strided,
    attribute_scale,
    band,
    lengths,
    strided,
)
from hipclaim_engines.hip.solvers import LAUNCH_SECONDS, AttentionSolver
from hipclaim_engines.hip.solvers.resources import check_launch

_STRIDED = ("q", "k", "v", "o", "attn_mask", "sink_token", "stats", "scale")
_TILE = 16
_ELEMENT_BYTES = 2
_LARGEST_HEAD = 256
# A block's queries, keys and waves, in order of preference.
_TILES = ((128, 64, 4), (128, 128, 4), (128, 32, 4), (128, 64, 8), (64, 64, 4), (64, 32, 4))
# For heads so large that none of those fits in shared memory.
_LAST_RESORTS = ((64, 16, 4), (32, 16, 2))
_BUSY_BLOCKS = 132
# Positions are 32-bit, and sums of a few of them must be too.
_LONGEST = 2**28
_MULTIPLY_ADDS_PER_SECOND = 150e12


class FusedAttention(AttentionSolver):
    name, id = "attention_fused", 22

    def check_problem(self, node: Node, target: Target) -> None:
        ports = node.ports
        q, k, v = (ports[port] for port in "qkv")
        if {q.dtype, k.dtype, v.dtype} not in ({"half"}, {"bfloat16"}):
            raise Declined("q, k and v are not all fp16 or all bf16")
        check_matrix_cores(target, q.dtype)
        if any(tensor.ragged for tensor in ports.values()):
            raise Declined("a ragged tensor")
        if others := sorted(ports.keys() - {*_STRIDED, *SIDES}):
            raise Declined(f"no support for {', '.join(others)}")
        if has_extras(node) or ports["o"].dtype not in HIP_TYPES:
            raise Declined("ALiBi, dropout or fp8")
        if any(tensor.alignment < tensor.type.item_bytes for tensor in ports.values()):
            raise Declined("a tensor aligned to less than its element's size")
        if any(ports[port].dims[3] > 1 and ports[port].strides[3] != 1 for port in "qkvo"):
            raise Declined("a head whose elements are not packed")
        if max(q.dims[3], v.dims[3]) > _LARGEST_HEAD:
            raise Declined(f"a head size over {_LARGEST_HEAD}")
        if max(q.dims[2], k.dims[2]) > _LONGEST:
            raise Declined("positions that may not fit in 32 bits")
        every = self.candidates(node, target)
        if not every:
            raise Declined("no tile fits in shared memory")
        for each in every:
            check_launch(target, _blocks(node, each), each["waves"] * target.wave_size, 0)

    def seconds(self, node: Node) -> float:
        q, k = node.ports["q"].dims, node.ports["k"].dims
        multiply_adds = prod(q[:2]) * _in_tiles(q[2]) * k[2] * sum(_head_sizes(node))
        return LAUNCH_SECONDS + multiply_adds / _MULTIPLY_ADDS_PER_SECOND

    def default(self, node: Node, target: Target) -> Parameters:
        every = self.candidates(node, target)
        return max(every, key=lambda each: min(_blocks(node, each), _BUSY_BLOCKS))

    def candidates(self, node: Node, target: Target) -> list[Parameters]:
        queries, keys = (node.ports[port].dims[2] for port in "qk")
        half_full = [
            t for t in _TILES if t[0] <= max(2 * queries, 64) and t[1] <= max(2 * keys, 32)
        ]
        return _fitting(node, half_full, target) or _fitting(node, _LAST_RESORTS, target)[:1]

    def launcher(self, node: Node, device: Device, parameters: Parameters) -> Run:
        ports, (k_size, v_size) = node.ports, _head_sizes(node)
        defines = {
            "ELEMENT": HIP_TYPES[ports["q"].dtype],
            "OUTPUT": HIP_TYPES[ports["o"].dtype],
            "BIAS": HIP_TYPES[ports.get("attn_mask", ports["q"]).dtype],
            "HAS_BIAS": int("attn_mask" in ports),
            "K_SIZE": k_size,
            "V_SIZE": v_size,
            "CHUNKED": int(all(_is_chunked(ports[port]) for port in "qkv")),
            "ALIGNED": 1,
            **{name.upper(): value for name, value in parameters.items()},
        }
        grid, threads = (_blocks(node, parameters),), parameters["waves"] * device.target.wave_size
        kernels = Kernels(device, __file__, **defines)
        attend = kernels.in_grid("attend", grid, threads, _shared_bytes(node, parameters))
        return lambda buffers, _: attend([_attention(node, buffers)])


def _in_tiles(size: int) -> int:
    return tiles_in(size, _TILE) * _TILE


def _head_sizes(node: Node) -> tuple[int, int]:
    return _in_tiles(node.ports["k"].dims[3]), _in_tiles(node.ports["v"].dims[3])


def _blocks(node: Node, parameters: Parameters) -> int:
    batches, heads, queries, _ = node.ports["q"].dims
    return batches * heads * tiles_in(queries, parameters["queries"])


def _fitting(node: Node, tiles: Iterable[tuple[int, int, int]], target: Target) -> list[Parameters]:
    return [
        each
        for each in (dict(zip(("queries", "keys", "waves"), tile, strict=True)) for tile in tiles)
        if _fits_registers(node, each, target)
        and _shared_bytes(node, each) <= target.max_shared_bytes
    ]


def _fits_registers(node: Node, parameters: Parameters, target: Target) -> bool:
    """Past these limits the compilers spill, or spill much more."""
    keys, (k_size, v_size) = parameters["keys"], _head_sizes(node)
    queries_per_lane = parameters["queries"] / (parameters["waves"] * target.wave_size)
    if target.arch.startswith("sm_"):
        return queries_per_lane * (keys * (1 + ("attn_mask" in node.ports)) + v_size) <= 192
    return queries_per_lane <= 1 / 2 and keys <= (64 if max(k_size, v_size) <= 128 else 32)


def _shared_bytes(node: Node, parameters: Parameters) -> int:
    k_row, v_row = (_ELEMENT_BYTES * size + CHUNK_BYTES for size in _head_sizes(node))
    return parameters["queries"] * k_row + parameters["keys"] * (k_row + v_row)


def _is_chunked(tensor: Tensor) -> bool:
    *outer, (size, step) = zip(tensor.dims, tensor.strides, strict=True)
    counts = (size, *(stride for dim, stride in outer if dim > 1))
    is_whole = all(count * tensor.type.item_bytes % CHUNK_BYTES == 0 for count in counts)
    return step == 1 and is_whole and tensor.alignment % CHUNK_BYTES == 0


class _Attention(ctypes.Structure):
    _fields_ = (
        *((port, Strided) for port in _STRIDED),
        *((side, Integers) for side in SIDES),
        *((name, ctypes.c_int) for name in ("queries", "keys", "left", "right")),
        ("bottom_right", ctypes.c_bool),
        ("attribute_scale", ctypes.c_float),
    )


def _attention(node: Node, buffers: Buffers) -> _Attention:
    return _Attention(
        *(strided(node, port, buffers) if port in node.ports else Strided() for port in _STRIDED),
        *(lengths(node, side, buffers).given for side in SIDES),
        *(node.ports[port].dims[2] for port in "qk"),
        *band(node),
        attribute_scale(node),
    )


SOLVERS = (FusedAttention(),)
