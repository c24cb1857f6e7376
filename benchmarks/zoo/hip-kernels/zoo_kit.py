"""What the zoo's engines share. The other side is tensor.hpp."""

import ctypes
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from hipclaim import Declined, Device, Graph, Node, Tensor
from hipclaim_engines.hip.launch import INCLUDE

FLOATS = ("float", "half", "bfloat16")
FORWARD = "ConvolutionFwdAttributes"
DATA_GRADIENT = "ConvolutionBwdAttributes"
WEIGHT_GRADIENT = "ConvolutionWrwAttributes"

_ROLES = {
    FORWARD: ("x", "w", "y"),
    DATA_GRADIENT: ("dx", "w", "dy"),
    WEIGHT_GRADIENT: ("x", "dw", "dy"),
}
_HIP_TYPES = {
    "float": "float",
    "half": "__half",
    "bfloat16": "hip_bfloat16",
    "int8": "signed char",
    "int32": "int",
    "boolean": "bool",
    "fp8_e8m0": "unsigned char",
    "fp8_e4m3": "E4m3",  # The kernel defines it.
}


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Declined(otherwise)


def lone_node(graph: Graph, types: Collection[str]) -> Node:
    node, *others = graph.nodes
    require(not others and node.type in types, "another operation")
    require(node.attrs["compute_data_type"] == "float", "another compute type")
    return node


def lone_convolution(graph: Graph, types: Collection[str]) -> Node:
    node = lone_node(graph, types)
    require(all(len(tensor.dims) == 4 for tensor in node.ports.values()), "not 2D")
    require(node.attrs["conv_mode"] == "CROSS_CORRELATION", "not a cross-correlation")
    return node


def lone_product(graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
    """The a, b and c of a matmul with at most one dim of batch, which is not broadcast."""
    a, b, c = (lone_node(graph, ["MatmulAttributes"]).ports[port] for port in "abc")
    require(not graph.contradiction(), "an invalid graph")
    require(len(c.dims) <= 3 and a.dims[:-2] == b.dims[:-2], "another batch")
    return a, b, c


def has_one_type(tensors: Collection[Tensor], allowed: Collection[str] = FLOATS) -> bool:
    return any(all(tensor.dtype == dtype for tensor in tensors) for dtype in allowed)


def is_row_major(tensor: Tensor) -> bool:
    return tensor.packed and tensor.has_order(range(len(tensor.dims)))


def operands(node: Node) -> tuple[Tensor, Tensor, Tensor]:
    """A convolution's tensors that have the shapes of the forward pass's x, w and y."""
    x, w, y = (node.ports[port] for port in _ROLES[node.type])
    return x, w, y


def compiled(device: Device, engine_file: str, read: Tensor, written: Tensor) -> Any:
    """The module of the .hip file that has the engine's name."""
    source = Path(engine_file).with_suffix(".hip")
    defines = {
        "INPUT": _HIP_TYPES[read.dtype],
        "OUTPUT": _HIP_TYPES[written.dtype],
        "SUM": "float" if read.dtype in (*FLOATS, "fp8_e4m3") else "int",
    }
    return device.compile(source, defines, [source.parent, INCLUDE])


def blocks_for(items: int, each: int) -> int:
    return -(-items // each)


def indices(*values: int) -> ctypes.Structure:
    """A struct whose fields are all of type Index."""

    class Indices(ctypes.Structure):
        _fields_ = (("values", ctypes.c_int64 * len(values)),)

    return Indices(values)


def layout(tensor: Tensor, rank: int = 0) -> tuple[int, ...]:
    """With dims of 1 in front, if it has fewer than `rank`."""
    missing = rank - len(tensor.dims)
    return (*(1,) * missing, *tensor.dims, *(0,) * missing, *tensor.strides)


def window(node: Node, size: Sequence[int]) -> tuple[int, ...]:
    attrs = node.attrs
    return (*size, *attrs["pre_padding"], *attrs["stride"], *attrs.get("dilation", (1, 1)))


def convolution(node: Node) -> ctypes.Structure:
    x, w, y = operands(node)
    group_filters = w.dims[0] * w.dims[1] // x.dims[1]
    return indices(*layout(x), *layout(w), *layout(y), *window(node, w.dims[2:]), group_filters)
