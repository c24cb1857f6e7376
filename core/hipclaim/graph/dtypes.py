"""hipDNN's data types, under the names that its JSON gives them, and three more for integers."""

import sys
from dataclasses import dataclass
from math import inf, nan


@dataclass(frozen=True)
class DataType:
    name: str
    label: str  # As case ids and the overview spell it.
    numpy_name: str  # In NumPy or ml_dtypes.
    bits: int
    largest: float
    lowest: float
    precision: int = 0  # Significant bits, the hidden one included; 0 for an integer type.
    smallest_normal: float = 0.0

    @property
    def is_float(self) -> bool:
        return self.precision > 0

    @property
    def is_small_float(self) -> bool:
        return self.is_float and self.bits <= 8

    @property
    def has_infinity(self) -> bool:
        return self.is_float and (self.bits > 8 or self.name == "fp8_e5m2")

    @property
    def item_bytes(self) -> int:
        """Bytes for one element in a golden file, where narrower types take a whole byte."""
        return max(1, self.bits // 8)

    @property
    def roundoff(self) -> float:
        """The largest relative error of rounding to nearest."""
        return 2.0**-self.precision if self.is_float else 0.0

    def decode_byte(self, byte: int) -> float:
        """The number that a raw byte stands for. By hand, so that a graph loads without NumPy."""
        negative, code = divmod(byte % 2**self.bits, 2 ** (self.bits - 1))
        if self.name == "fp8_e8m0":
            return nan if byte == 255 else self.smallest_normal * 2.0**byte
        if not self.is_float:
            return float(code + negative * self.lowest if self.lowest else byte)
        if self.name.endswith("_fnuz") and byte == 0x80:
            return nan
        steps = 2 ** (self.precision - 1)
        exponent, fraction = divmod(code, steps)
        scale = (1 + fraction / steps) * 2.0 ** (exponent - 1) if exponent else fraction / steps
        magnitude: float = self.smallest_normal * scale
        if magnitude > self.largest:
            magnitude = nan if fraction else inf
        return -magnitude if negative else magnitude


def _float(
    name: str, label: str, numpy_name: str, bits: int, precision: int, bias: int, largest: float
) -> DataType:
    return DataType(name, label, numpy_name, bits, largest, -largest, precision, 2.0 ** (1 - bias))


def _signed(name: str, bits: int) -> DataType:
    return DataType(name, name, name, bits, 2.0 ** (bits - 1) - 1, -(2.0 ** (bits - 1)))


def _unsigned(name: str, bits: int) -> DataType:
    return DataType(name, name, name, bits, 2.0**bits - 1, 0.0)


DATA_TYPES = {
    dtype.name: dtype
    for dtype in (
        _float("double", "fp64", "float64", 64, 53, 1023, sys.float_info.max),
        _float("float", "fp32", "float32", 32, 24, 127, (2 - 2.0**-23) * 2.0**127),
        _float("half", "fp16", "float16", 16, 11, 15, 65504.0),
        _float("bfloat16", "bf16", "bfloat16", 16, 8, 127, (2 - 2.0**-7) * 2.0**127),
        _float("fp8_e4m3", "fp8_e4m3", "float8_e4m3fn", 8, 4, 7, 448.0),
        _float("fp8_e5m2", "fp8_e5m2", "float8_e5m2", 8, 3, 15, 57344.0),
        _float("fp8_e4m3_fnuz", "fp8_e4m3_fnuz", "float8_e4m3fnuz", 8, 4, 8, 240.0),
        _float("fp8_e5m2_fnuz", "fp8_e5m2_fnuz", "float8_e5m2fnuz", 8, 3, 16, 57344.0),
        DataType("fp8_e8m0", "fp8_e8m0", "float8_e8m0fnu", 8, 2.0**127, 2.0**-127, 1, 2.0**-127),
        _float("fp6_e2m3", "fp6_e2m3", "float6_e2m3fn", 6, 4, 1, 7.5),
        _float("fp6_e3m2", "fp6_e3m2", "float6_e3m2fn", 6, 3, 3, 28.0),
        _float("fp4_e2m1", "fp4_e2m1", "float4_e2m1fn", 4, 2, 1, 6.0),
        _signed("int4", 4),
        _signed("int8", 8),
        _signed("int16", 16),
        _signed("int32", 32),
        _signed("int64", 64),
        _unsigned("uint8", 8),
        _unsigned("uint16", 16),
        _unsigned("uint32", 32),
        DataType("boolean", "bool", "bool", 8, 1.0, 0.0),
    )
}

# Spellings that people use, but the JSON does not.
ALIASES = {
    spelling: dtype.name
    for dtype in DATA_TYPES.values()
    for spelling in (dtype.label, dtype.numpy_name)
} | {"bfp16": "bfloat16"}
