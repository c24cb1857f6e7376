"""Any tensor seen as a matrix. The other side is include/matrix.hpp."""

import ctypes
from collections.abc import Mapping, Sequence

from hipclaim import Buffer, Tensor
from hipclaim_engines.hip.axes import MAX_RANK, strides_at_rank
from hipclaim_engines.hip.elements import type_code

_PerAxis = ctypes.c_int64 * MAX_RANK


class _Walk(ctypes.Structure):
    _fields_ = (("size", _PerAxis), ("stride", _PerAxis), ("rank", ctypes.c_int32))


class Matrix(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("rows", _Walk),
        ("columns", _Walk),
        ("type", ctypes.c_int32),
    )


class Operand:
    """A tensor, broadcast to `dims`, whose rows are counted by `row_axes`. It may be absent."""

    def __init__(self, tensor: Tensor | None, dims: Sequence[int], row_axes: Sequence[int]) -> None:
        self._tensor = tensor
        self._matrix = Matrix()
        if tensor:
            axes = list(zip(dims, strides_at_rank(tensor, len(dims)), strict=True))
            rows = _walk([axes[axis] for axis in row_axes])
            columns = _walk([pair for axis, pair in enumerate(axes) if axis not in row_axes])
            self._matrix = Matrix(None, rows, columns, type_code(tensor))

    def within(self, buffers: Mapping[int, Buffer]) -> Matrix:
        """The kernel's argument for one run."""
        matrix = Matrix.from_buffer_copy(self._matrix)
        matrix.data = buffers[self._tensor.uid].address if self._tensor else None
        return matrix


def rows_of(tensor: Tensor | None, dims: Sequence[int] | None = None) -> Operand:
    """Its last axis counts the columns. It is broadcast to `dims`, if they are given."""
    dims = dims or (tensor.dims if tensor else ())
    return Operand(tensor, dims, range(len(dims) - 1))


def _walk(axes: Sequence[tuple[int, int]]) -> _Walk:
    """Neighbouring axes are merged where they can be, which saves divisions."""
    merged: list[tuple[int, int]] = []
    for size, stride in reversed(axes):
        if merged and stride == merged[-1][0] * merged[-1][1]:
            merged[-1] = (merged[-1][0] * size, merged[-1][1])
        elif size > 1:
            merged.append((size, stride))
    sizes, strides = zip(*(merged or [(1, 0)]), strict=True)
    return _Walk(_PerAxis(*sizes), _PerAxis(*strides), len(sizes))
