"""Rounding fp64 arrays of NumPy's or PyTorch's to a narrower type."""

from math import frexp, isfinite, ldexp
from types import ModuleType

import numpy as np

from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim_reference.bounds.phases import Array

HUGE = 2.0**1000  # In place of an infinity, where that would make a NaN.
SINGLE = DATA_TYPES["float"]
TF32 = DataType("tf32", "tf32", "", 19, SINGLE.largest, SINGLE.lowest, 11, 2.0**-126)


def at_most(x: Array, most: float) -> Array:
    """On a small array, most of what NumPy's `clip` costs is Python."""
    return np.minimum(x, most) if type(x) is np.ndarray else x.clip(None, most)


def may_have(mask: Array) -> bool:
    """False only if none is set. NumPy tells at once, but a GPU would have to be waited for."""
    return type(mask) is not np.ndarray or 1 in mask.tobytes()


def is_inexact(xp: ModuleType, x: Array) -> Array:
    return xp.asarray(x, dtype=xp.float32) != x


def constant_error(value: float, dtype: DataType) -> float:
    """0 if the type holds it."""
    if not isfinite(value):
        return 0.0
    size = max(abs(value), dtype.smallest_normal)
    spacing = ldexp(dtype.roundoff, frexp(size)[1])
    return min(size * dtype.roundoff, abs(value)) if value % spacing else 0.0


def rounding_error(xp: ModuleType, x: Array, dtype: DataType, roundoff: float) -> Array:
    size = abs(x)
    return xp.minimum(size.clip(dtype.smallest_normal, None) * roundoff, size)


def nearest_in(xp: ModuleType, x: Array, dtype: DataType) -> Array:
    """Ties go to even. What is too large for the type stays so."""
    bits = abs(x).clip(dtype.smallest_normal, HUGE).reshape(-1).view(xp.int64)
    unit = (bits & (0x7FF << 52)).view(xp.float64).reshape(x.shape) * (2 * dtype.roundoff)
    return xp.round(x / unit) * unit
