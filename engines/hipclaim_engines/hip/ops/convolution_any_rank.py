"""The slow kernels that convolution.py falls back on, past three spatial dims."""

import ctypes
from math import prod

from hipclaim import Device, Node, Plan, Tensor
from hipclaim_engines.hip.axes import MAX_RANK
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand


class _Geometry(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_int64 * 9), ("axes", ctypes.c_int64 * 6 * (MAX_RANK - 2)))


def plan(node: Node, direction: str, x: Tensor, w: Tensor, y: Tensor, device: Device) -> Plan:
    """The tensors have the shapes of the forward pass's."""
    spatial = [tensor.dims[2:] for tensor in (x, w, y)]
    steps = [node.attrs[name] for name in ("stride", "dilation", "pre_padding")]
    axes = tuple(zip(*spatial, *steps, strict=True))[::-1]
    groups, flips = x.dims[1] // w.dims[1], node.attrs["conv_mode"] == "CONVOLUTION"
    sizes = (x.dims[0], groups, w.dims[1], w.dims[0] // groups, *map(prod, spatial))
    geometry = _Geometry((*sizes, flips, len(axes)), axes)
    operands = [Operand(tensor, tensor.dims, (0, 1)) for tensor in (x, w, y)]
    [output] = node.outputs.values()
    convolve = Kernels(device, __file__).over(direction, output.size)
    return plan_of((convolve, [geometry, *operands, output.size]))
