"""Copies between attention's tensors and packed fp32 ones in the workspace."""

import ctypes
from collections.abc import Iterator, Mapping
from math import prod

from hipclaim import Device, Node
from hipclaim_engines.hip.axes import packed_strides
from hipclaim_engines.hip.calls import Call
from hipclaim_engines.hip.elements import FLOATS
from hipclaim_engines.hip.encoding import Encoding, encoding_of
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.attention_tensors import (
    SIDES,
    Buffers,
    Integers,
    Lengths,
    Strided,
    aligned,
    integers,
    key_count,
    lengths,
    strided,
)
from hipclaim_engines.hip.sequence import offsets_port

_RUN = 8  # `kRun`
_SIDE_OF = {port: side for side, ports in SIDES.items() for port in ports}
_FACTORS = {"q": "descale_q", "k": "descale_k", "v": "descale_v", "o": "scale_o"}
# By output, the part of the workspace whose largest magnitude it is.
AMAXES = {"amax_o": "o", "amax_s": "peaks"}


class _Starts(ctypes.Structure):
    _fields_ = (("offsets", Integers), ("multiplier", ctypes.c_int64))


class _Pages(ctypes.Structure):
    _fields_ = (
        ("table", Integers),
        ("starts", _Starts),
        *((name, ctypes.c_int64) for name in ("stride", "count", "rows")),
    )


class _Stored(ctypes.Structure):
    _fields_ = (
        ("x", Strided),
        ("encoding", Encoding),
        ("starts", _Starts),
        ("pages", _Pages),
        ("lengths", Lengths),
        ("factor", Strided),
    )


class Staging:
    """Its methods take `held`, the addresses of the parts of the workspace that `sizes` lists."""

    def __init__(self, node: Node, device: Device) -> None:
        self._node, kernels = node, Kernels(device, __file__, ALIGNED=aligned(node))
        self.dims, self.sizes = _staged_dims(node), staged_sizes(node)
        runs = {port: prod(d[:3]) * tiles_in(d[3], _RUN) for port, d in self.dims.items()}
        self._packs, self._unpacks = (
            {port: kernels.over(name, runs[port]) for port in ports if port in self.dims}
            for name, ports in (("pack", node.inputs), ("unpack", node.outputs))
        )
        self._amaxes = {
            port: kernels.over_rows("find_amax", 1, self.sizes[part])
            for port, part in AMAXES.items()
            if port in node.ports
        }

    def reading(self, buffers: Buffers, held: Mapping[str, int]) -> Iterator[Call]:
        for port, pack in self._packs.items():
            yield pack, [self._stored(port, buffers), ctypes.c_void_p(held[port])]

    def writing(self, buffers: Buffers, held: Mapping[str, int]) -> Iterator[Call]:
        for port, unpack in self._unpacks.items():
            yield unpack, [self._stored(port, buffers), ctypes.c_void_p(held[port])]
        for port, find in self._amaxes.items():
            amax, part = strided(self._node, port, buffers), AMAXES[port]
            yield find, [amax, ctypes.c_void_p(held[part]), ctypes.c_int64(self.sizes[part])]

    def seen(self, port: str, buffers: Buffers, held: Mapping[str, int]) -> Strided:
        """The port's copy, or else its own tensor."""
        if dims := self.dims.get(port):
            return Strided(held[port], dims, packed_strides(dims))
        return strided(self._node, port, buffers)

    def _stored(self, port: str, buffers: Buffers) -> _Stored:
        node = self._node
        tensor, x = node.ports[port], strided(node, port, buffers)
        x.dims = self.dims[port]
        stored = _Stored(x, encoding_of(tensor), _starts(node, port, x, buffers))
        stored.lengths = lengths(node, _SIDE_OF[port], buffers)
        if (table_port := f"page_table_{port}") in node.ports:
            table = strided(node, table_port, buffers)
            starts = _starts(node, table_port, table, buffers)
            entries = Integers(table.data, 1, node.ports[table_port].dtype == "int64")
            stored.pages = _Pages(entries, starts, table.strides[2], *tensor.dims[::2])
        if _FACTORS.get(port) in node.ports:
            stored.factor = strided(node, _FACTORS[port], buffers)
        return stored


def staged_sizes(node: Node) -> dict[str, int]:
    sizes = {port: prod(dims) for port, dims in _staged_dims(node).items()}
    if "amax_s" in node.ports:
        sizes["peaks"] = prod(node.ports["q"].dims[:3])
    return sizes


def _staged_dims(node: Node) -> dict[str, tuple[int, ...]]:
    return {port: _copy_dims(node, port) for port in _SIDE_OF if _is_staged(node, port)}


def _is_staged(node: Node, port: str) -> bool:
    if (tensor := node.ports.get(port)) is None:
        return False
    is_scaled = port == "o" and not {"scale_o", "amax_o"}.isdisjoint(node.ports)
    return port in ("q", "k", "v", "do") or tensor.ragged or tensor.dtype not in FLOATS or is_scaled


def _copy_dims(node: Node, port: str) -> tuple[int, ...]:
    dims = (*node.ports[port].dims, 1)[:4]
    if f"page_table_{port}" in node.ports:
        return (node.ports["q"].dims[0], dims[1], key_count(node), dims[3])
    return dims


def _starts(node: Node, port: str, x: Strided, buffers: Buffers) -> _Starts:
    if (tensor := node.ports[port]).ragged:
        return _Starts(integers(node.ports[offsets_port(port)], buffers), tensor.ragged_multiplier)
    return _Starts(multiplier=x.strides[0])
