"""Elements that may be floats of 8 bits or fewer. The other side is include/encoding.hpp."""

import ctypes
from enum import IntEnum

from hipclaim import Tensor
from hipclaim_engines.hip.elements import type_code

# In the order of `enum Specials`.
_Specials = IntEnum("_Specials", "NONE LIKE_IEEE ALL_ONES_IS_NAN MINUS_ZERO_IS_NAN", start=0)

# The bits of the exponent and of the fraction, the bias, and the codes that are not numbers.
NARROW_FLOATS = {
    "fp8_e4m3": (4, 3, 7, _Specials.ALL_ONES_IS_NAN),
    "fp8_e5m2": (5, 2, 15, _Specials.LIKE_IEEE),
    "fp8_e4m3_fnuz": (4, 3, 8, _Specials.MINUS_ZERO_IS_NAN),
    "fp8_e5m2_fnuz": (5, 2, 16, _Specials.MINUS_ZERO_IS_NAN),
    "fp8_e8m0": (8, 0, 127, _Specials.ALL_ONES_IS_NAN),
    "fp6_e2m3": (2, 3, 1, _Specials.NONE),
    "fp6_e3m2": (3, 2, 3, _Specials.NONE),
    "fp4_e2m1": (2, 1, 1, _Specials.NONE),
}
# Those that a kernel can write.
FP8 = frozenset({"fp8_e4m3", "fp8_e5m2", "fp8_e4m3_fnuz", "fp8_e5m2_fnuz"})


class Encoding(ctypes.Structure):
    _fields_ = (
        *(
            (name, ctypes.c_int32)
            for name in ("exponent_bits", "fraction_bits", "bias", "specials")
        ),
        ("largest", ctypes.c_float),
        ("type", ctypes.c_int32),
    )


def encoding_of(tensor: Tensor) -> Encoding:
    narrow = NARROW_FLOATS.get(tensor.dtype)
    return Encoding(*narrow, tensor.type.largest) if narrow else Encoding(type=type_code(tensor))
