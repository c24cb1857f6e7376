"""PyTorch's types, and the wide ones that stand in for them."""

from collections.abc import Mapping

import torch

_SPELLINGS = {
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "boolean": "bool",
    "fp8_e4m3": "float8_e4m3fn",
    "fp8_e5m2": "float8_e5m2",
    "fp8_e4m3_fnuz": "float8_e4m3fnuz",
    "fp8_e5m2_fnuz": "float8_e5m2fnuz",
    "fp8_e8m0": "float8_e8m0fnu",
    **{name: name for name in ("bfloat16", "int8", "int16", "int32", "int64")},
    **{name: name for name in ("uint8", "uint16", "uint32")},
}
NAMES: Mapping[torch.dtype, str] = {getattr(torch, own): name for name, own in _SPELLINGS.items()}
# A type that PyTorch lacks looks like the least that holds it.
DTYPES: Mapping[str, torch.dtype] = {
    **dict.fromkeys(("fp4_e2m1", "fp6_e2m3", "fp6_e3m2"), torch.float8_e4m3fn),
    "int4": torch.int8,
    **{name: dtype for dtype, name in NAMES.items()},
}


def widened(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def holds(wide: torch.dtype, narrow: torch.dtype) -> bool:
    """Whether one floating type has every value of another."""
    return bool(wide == narrow or wide.itemsize > narrow.itemsize)


def is_narrow(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point and dtype.itemsize <= 2)
