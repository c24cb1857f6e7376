"""A tensor's strides at other sizes."""

from collections.abc import Callable

from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import Tensor


def strides_like(tensor: Tensor, dims: Dims, lower: Callable[[int], int]) -> Dims:
    """Each stride lies as far past the same landmark of the smaller ones, with that gap lowered.

    So packed stays packed and padded stays padded, a broadcast stays one, the dims keep their
    order, and a stride keeps any remainder that the sizes and the gaps keep.
    """
    landmarks = {0: 0, 1: 1}  # From old to new.
    strides, extent, new_extent = [0] * len(dims), 1, 1
    for axis in sorted(range(len(dims)), key=lambda a: (tensor.strides[a], tensor.dims[a] == 1)):
        size, stride = tensor.dims[axis], tensor.strides[axis]
        below = max(landmark for landmark in landmarks if landmark <= stride)
        new = strides[axis] = landmarks[below] + lower(stride - below)
        if size > 1 and stride:
            extent += (size - 1) * stride
            new_extent += (dims[axis] - 1) * new
            # Earlier ones go: where dims overlap, they may now lie below this stride.
            landmarks = {extent: new_extent, size * stride: dims[axis] * new, stride: new}
    return tuple(strides)
