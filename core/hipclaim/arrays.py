"""Tensors as NumPy arrays. Apart from the rest of the core, because NumPy loads slowly."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.dtypes import DATA_TYPES
from hipclaim.tensor import Tensor

Values = NDArray[np.float64]

# From this size on, a few passes over the bits are quicker than NumPy's conversion to fp16.
_MANY_HALVES = 4096


@cache
def numpy_type(dtype: str) -> np.dtype[Any]:
    name = DATA_TYPES[dtype].numpy_name
    scalar: type[np.generic] | None = getattr(np, name, None)
    if scalar is None:
        import ml_dtypes  # It takes half a second, and most lanes need none of its types.

        scalar = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def every(flags: NDArray[np.bool_]) -> bool:
    """`flags.all()`, in a fraction of its time on a small array."""
    return bool(np.count_nonzero(flags) == flags.size)


@np.errstate(over="ignore", invalid="ignore")
def rounded(values: Values, dtype: str) -> Values:
    """The values that a tensor of this type would hold, converted as upstream converts them."""
    target = DATA_TYPES[dtype]
    if dtype == "double":
        return values
    if dtype == "boolean":
        return np.where(values != 0, 1.0, 0.0)
    if not target.is_float:
        return np.trunc(values).clip(target.lowest, target.largest)
    if target.bits <= 8:
        values = np.clip(values, target.lowest, target.largest)
    if dtype == "fp8_e8m0":
        return np.where(np.isnan(values), np.nan, np.ldexp(0.5, np.frexp(values)[1]))
    singles = values.astype(np.float32)
    if dtype == "bfloat16":  # Without ml_dtypes, which is slow to import.
        return np.where(np.isnan(singles), singles, _shortened(singles, 16)).astype(np.float64)
    if dtype == "half" and values.size >= _MANY_HALVES:
        return _nearest_halves(singles).astype(np.float64)
    return singles.astype(numpy_type(dtype), copy=False).astype(np.float64)


def _shortened(singles: NDArray[np.float32], dropped: int) -> NDArray[np.float32]:
    """The nearest numbers whose last `dropped` bits are 0. Ties go to even."""
    bits = singles.view(np.uint32)
    nearest = bits + (2 ** (dropped - 1) - 1) + (bits >> dropped & 1)
    return np.asarray(nearest & (2**32 - 2**dropped)).view(np.float32)


def _nearest_halves(singles: NDArray[np.float32]) -> NDArray[np.float32]:
    half, nearest, sizes = DATA_TYPES["half"], _shortened(singles, 13), np.abs(singles)
    is_normal = (sizes <= half.largest) & ((sizes >= half.smallest_normal) | (sizes == 0))
    others = np.flatnonzero(~is_normal)
    nearest.flat[others] = singles.flat[others].astype(np.float16)
    return nearest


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
