"""Tensors as NumPy arrays. Apart from the rest of the core, because NumPy loads slowly."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.tensor import Tensor

Values = NDArray[np.float64]

# From this size on, a few passes over the bits are quicker than NumPy's conversion to fp16.
_MANY_HALVES = 4096
_QUIET_NAN = 0x7FF8 << 48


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
    return 0 not in flags.tobytes()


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
        clipped = np.clip(values, target.lowest, target.largest)
        values = np.where(np.isinf(values) & target.has_infinity, values, clipped)
    if dtype == "fp8_e8m0":
        return np.where(np.isnan(values), np.nan, np.ldexp(0.5, np.frexp(values)[1]))
    singles = values.astype(np.float32)
    # These two without ml_dtypes, which is slow to import.
    if target.bits <= 8:
        sizes = np.fmax(np.abs(singles), target.smallest_normal)
        unit = np.ldexp(1.0, np.frexp(sizes)[1] - target.precision)
        return np.asarray(np.rint(singles / unit) * unit, np.float64)
    if dtype == "bfloat16":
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


@cache
def every_code(dtype: str) -> Values:
    """What each code of a float type of up to 8 bits stands for. A NaN keeps its code in its last
    byte, from which `encode_small_float` in element.hpp restores it."""
    of = DATA_TYPES[dtype]
    values = np.array([of.decode_byte(code) for code in range(2**of.bits)])
    nans = np.flatnonzero(np.isnan(values))
    values.view(np.int64)[nans] = _QUIET_NAN | nans
    values.flags.writeable = False
    return values


def read_golden(path: Path, tensor: Tensor) -> Values:
    elements = strided_view(np.fromfile(path, np.uint8), tensor)
    if tensor.type.is_small_float:
        return every_code(tensor.dtype).take(elements.view(np.uint8), mode="wrap")
    with np.errstate(invalid="ignore"):
        return elements.astype(np.float64, order="C")
