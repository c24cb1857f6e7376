"""Tensors as NumPy arrays. Apart from the rest of the core, because NumPy loads slowly."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.dtypes import DATA_TYPES
from hipclaim.tensor import Tensor

Values = NDArray[np.float64]


def numpy_type(dtype: str) -> np.dtype[Any]:
    name = DATA_TYPES[dtype].numpy_name
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # It takes half a second, and most lanes need none of its types.

    return np.dtype(getattr(ml_dtypes, name))


def rounded(values: Values, dtype: str) -> Values:
    """The values that a tensor of this type would hold, converted as upstream converts them."""
    target = DATA_TYPES[dtype]
    if dtype == "double":
        return values
    if dtype == "boolean":
        return np.where(values != 0, 1.0, 0.0)
    if not target.is_float:
        return np.clip(np.trunc(values), target.lowest, target.largest)
    if target.bits <= 8:
        values = np.clip(values, target.lowest, target.largest)
    if dtype == "fp8_e8m0":
        return np.where(np.isnan(values), np.nan, np.ldexp(0.5, np.frexp(values)[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        singles = values.astype(np.float32)
        if dtype == "bfloat16":
            return _nearest_bfloat16(singles).astype(np.float64)
        return singles.astype(numpy_type(dtype)).astype(np.float64)


def _nearest_bfloat16(singles: NDArray[np.float32]) -> NDArray[np.float32]:
    """The upper half of each number's bits, with ties to even."""
    bits = singles.view(np.uint32)
    nearest = bits + np.uint32(0x7FFF) + (bits >> np.uint32(16) & np.uint32(1))
    return np.where(np.isnan(singles), singles, (nearest & np.uint32(0xFFFF0000)).view(np.float32))


def strided_view(memory: NDArray[np.uint8], tensor: Tensor) -> NDArray[Any]:
    """A tensor's elements within an image of its memory, one byte or more to each."""
    flat = memory.view(numpy_type(tensor.dtype))
    if flat.size < tensor.span:
        raise ValueError(f"{tensor.label} spans {tensor.span} elements, not {flat.size}")
    steps = [stride * flat.itemsize for stride in tensor.strides]
    # By way of integers, since `as_strided` cannot describe fp8_e5m2.
    codes = np.lib.stride_tricks.as_strided(flat.view(f"u{flat.itemsize}"), tensor.dims, steps)
    return codes.view(flat.dtype)


def read_golden(path: Path, tensor: Tensor) -> Values:
    with np.errstate(invalid="ignore"):
        return strided_view(np.fromfile(path, np.uint8), tensor).astype(np.float64, order="C")
