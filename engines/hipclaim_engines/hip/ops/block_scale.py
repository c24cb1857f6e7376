"""Dequantizing block-scaled values."""

import ctypes
from collections.abc import Mapping, Sequence
from enum import IntEnum

from hipclaim import Buffer, Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.elements import FLOATS, check_floats, type_code
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand
from hipclaim_engines.hip.stretched import Stretched

NODE_TYPES = ("BlockScaleDequantizeAttributes",)

# In the order of its twin in block_scale.hip.
_Specials = IntEnum("_Specials", "NONE LIKE_IEEE ALL_ONES_IS_NAN MINUS_ZERO_IS_NAN", start=0)

# The bits of the exponent and of the fraction, the bias, and the codes that are not numbers.
_NARROW_FLOATS = {
    "fp8_e4m3": (4, 3, 7, _Specials.ALL_ONES_IS_NAN),
    "fp8_e5m2": (5, 2, 15, _Specials.LIKE_IEEE),
    "fp8_e4m3_fnuz": (4, 3, 8, _Specials.MINUS_ZERO_IS_NAN),
    "fp8_e5m2_fnuz": (5, 2, 16, _Specials.MINUS_ZERO_IS_NAN),
    "fp8_e8m0": (8, 0, 127, _Specials.ALL_ONES_IS_NAN),
    "fp6_e2m3": (2, 3, 1, _Specials.NONE),
    "fp6_e3m2": (3, 2, 3, _Specials.NONE),
    "fp4_e2m1": (2, 1, 1, _Specials.NONE),
}


class _Encoding(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int32)
        for name in ("exponent_bits", "fraction_bits", "bias", "specials", "type")
    )


class _Source(ctypes.Structure):
    _fields_ = (("places", Stretched), ("encoding", _Encoding))


def check(node: Node, target: Target) -> None:
    check_floats(node, but=("x", "scale"))
    for tensor in node.inputs.values():
        if tensor.dtype not in (*_NARROW_FLOATS, *FLOATS, "int8"):
            raise Declined(f"no kernel for {tensor.dtype} tensors")
        if tensor.type.bits < 8 and not tensor.packed:
            raise Declined(f"an {tensor.dtype} tensor that is not dense, and so cannot be packed")


def build(node: Node, device: Device) -> Plan:
    x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
    given = node.attrs["block_size"] or ()
    blocks = [min(size, x.size) for size in (*[1] * (len(x.dims) - len(given)), *given)]
    x_source, scale_source = _source(x, y, None), _source(scale, y, blocks)
    out = Operand(y, y.dims, [])
    is_negative, count = ctypes.c_int32(bool(node.attrs["is_negative_scale"])), y.size
    dequantize = Kernels(device, __file__).over("dequantize", count)

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        inputs = [x_source, buffers[x.uid], scale_source, buffers[scale.uid], is_negative]
        dequantize([*inputs, out.within(buffers), ctypes.c_int64(count)])

    return Plan(run)


def _source(tensor: Tensor, y: Tensor, blocks: Sequence[int] | None) -> _Source:
    narrow = _NARROW_FLOATS.get(tensor.dtype)
    encoding = _Encoding(*narrow) if narrow else _Encoding(type=type_code(tensor))
    return _Source(Stretched.over(y.dims, tensor.strides, blocks), encoding)
