"""A tensor stretched over a larger shape. The other side is include/stretched.hpp."""

import ctypes
from collections.abc import Sequence

from hipclaim_engines.hip.axes import MAX_RANK

_PerAxis = ctypes.c_int64 * MAX_RANK


class Stretched(ctypes.Structure):
    _fields_ = (
        ("size", _PerAxis),
        ("run", _PerAxis),
        ("stride", _PerAxis),
        ("rank", ctypes.c_int32),
    )

    @classmethod
    def over(
        cls, dims: Sequence[int], strides: Sequence[int], runs: Sequence[int] | None = None
    ) -> "Stretched":
        """Along each axis, one entry of the tensor serves `runs` places; by default, one."""
        per_axis = (dims, runs or [1] * len(dims), strides)
        return cls(*(_PerAxis(*reversed(values)) for values in per_axis), len(dims))
