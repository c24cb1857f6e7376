"""Dequantizing block-scaled values."""

import ctypes
from collections.abc import Sequence

from hipclaim import Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import FLOATS, check_floats
from hipclaim_engines.hip.encoding import NARROW_FLOATS, Encoding, encoding_of
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand
from hipclaim_engines.hip.stretched import Stretched

NODE_TYPES = ("BlockScaleDequantizeAttributes",)


class _Source(ctypes.Structure):
    _fields_ = (("places", Stretched), ("encoding", Encoding))


def check(node: Node, target: Target) -> None:
    check_floats(node, but=("x", "scale"))
    for tensor in node.inputs.values():
        if tensor.dtype not in (*NARROW_FLOATS, *FLOATS, "int8"):
            raise Declined(f"no kernel for {tensor.dtype} tensors")
        if tensor.type.bits < 8 and not tensor.packed:
            raise Declined(f"an {tensor.dtype} tensor that is not dense, and so cannot be packed")


def build(node: Node, device: Device) -> Plan:
    x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
    given = node.attrs["block_size"] or ()
    blocks = [min(size, x.size) for size in (*[1] * (len(x.dims) - len(given)), *given)]
    inputs = [_source(x, y, None), x, _source(scale, y, blocks), scale]
    is_negative = ctypes.c_int32(bool(node.attrs["is_negative_scale"]))
    dequantize = Kernels(device, __file__).over("dequantize", y.size)
    return plan_of((dequantize, [*inputs, is_negative, Operand(y, y.dims, []), y.size]))


def _source(tensor: Tensor, y: Tensor, blocks: Sequence[int] | None) -> _Source:
    return _Source(Stretched.over(y.dims, tensor.strides, blocks), encoding_of(tensor))
