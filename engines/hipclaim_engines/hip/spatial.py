"""Tensors of N, C and spatial dims, and windows over them. The other side is include/spatial.hpp.

Kernels see three spatial dims. Those that a problem lacks come first, and have size 1.
"""

import ctypes
from collections.abc import Sequence

from hipclaim import Declined, Node, Tensor
from hipclaim_engines.hip.axes import axes_of
from hipclaim_engines.hip.elements import INT32_MAX, type_code

SPATIAL_DIMS = 3
WINDOW_ATTRIBUTES = ("pre_padding", "post_padding", "stride", "dilation", "window")

PerAxis = ctypes.c_int64 * SPATIAL_DIMS
_PerDim = ctypes.c_int64 * (2 + SPATIAL_DIMS)


class View(ctypes.Structure):
    _fields_ = (
        ("size", _PerDim),
        ("stride", _PerDim),
        ("origin", ctypes.c_int64),
        ("type", ctypes.c_int32),
        ("channels_last", ctypes.c_int32),
    )


def view_of(tensor: Tensor, *, flipped: bool = False) -> View:
    """A flipped view runs backwards along each spatial dim."""
    lacking = 2 + SPATIAL_DIMS - len(tensor.dims)
    used = [stride for _, stride in axes_of(tensor)]
    sizes = [*tensor.dims[:2], *[1] * lacking, *tensor.dims[2:]]
    strides = [*used[:2], *[0] * lacking, *used[2:]]
    channels_last = 0 < strides[1] < strides[-1]
    origin = 0
    if flipped:
        origin = sum((size - 1) * step for size, step in zip(sizes[2:], strides[2:], strict=True))
        strides[2:] = [-step for step in strides[2:]]
    return View(_PerDim(*sizes), _PerDim(*strides), origin, type_code(tensor), channels_last)


def per_axis(values: Sequence[int], lacking: int) -> ctypes.Array[ctypes.c_int64]:
    """An attribute's values, with `lacking` for each spatial dim that the problem lacks."""
    return PerAxis(*[lacking] * (SPATIAL_DIMS - len(values)), *values)


def check_window(node: Node) -> None:
    for name in WINDOW_ATTRIBUTES:
        if name in node.attrs and max(node.attrs[name]) > INT32_MAX:
            raise Declined(f"a {name} of 2^31 or more")
