"""The structures that reference kernels take, each the twin of one in include/."""

import ctypes
from collections.abc import Sequence
from functools import cache
from math import log2, prod
from pathlib import Path
from typing import Protocol

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.tensor import strides_for
from hipclaim.util.limits import MAX_RANK
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.sums import SumRule

INCLUDE = Path(__file__).with_name("include")
ESTIMATE_BYTES = 16  # The size of `Estimate` in a kernel.
VALUE_BYTES, ERROR_BYTES = 8, 4  # Of an element of a tensor that a reference makes.

# In the order of `Kind` in element.hpp.
_FLOAT_KINDS = ("double", "float", "half", "bfloat16")
_KINDS = (*_FLOAT_KINDS, "int8", "uint8", "int16", "int32", "int64", "boolean")
_SAME_KIND = {"int4": "int8", "uint16": "uint8", "uint32": "uint8"}
_SMALL_FLOAT, _SMALL_FLOAT_FNUZ, _EXPONENT_ONLY = range(len(_KINDS), len(_KINDS) + 3)


class Gpu(Protocol):
    """What a reference needs of a device."""

    # The multiply-adds from which tiles repay their launches. They need blocks of 256 threads.
    least_tiled_work: float

    @property
    def kind(self) -> str:
        """`amd`, `nvidia` or `host`."""

    def launch(self, source: Path, kernel: str, items: int, *args: object) -> None:
        """Run a kernel that spreads `items` over its threads, however many there are."""

    def launch_blocks(self, source: Path, kernel: str, items: int, *args: object) -> None:
        """The same for a kernel that gives each item to a whole block."""

    def scratch(self, nbytes: int) -> int:
        """The address of memory that lasts until the next fill."""

    def spare(self, nbytes: int) -> int | None:
        """The same until the next call, for work that can do without: None if it is too much."""


class Format(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("bits", ctypes.c_int),
        ("precision", ctypes.c_int),
        ("bias", ctypes.c_int),
        ("largest", ctypes.c_double),
        ("lowest", ctypes.c_double),
        ("smallest_normal", ctypes.c_double),
        ("roundoff", ctypes.c_double),
    )


@cache
def format_of(dtype: str) -> Format:
    of = DATA_TYPES[dtype]
    if dtype in (*_KINDS, *_SAME_KIND):
        kind = _KINDS.index(_SAME_KIND.get(dtype, dtype))
    elif dtype == "fp8_e8m0":
        kind = _EXPONENT_ONLY
    else:
        kind = _SMALL_FLOAT_FNUZ if dtype.endswith("fnuz") else _SMALL_FLOAT
    bits = 8 if dtype == "int4" else of.bits
    bias = 1 - int(log2(of.smallest_normal)) if of.is_float else 0
    return Format(
        kind, bits, of.precision, bias, of.largest, of.lowest, of.smallest_normal, of.roundoff
    )


class View(ctypes.Structure):
    """A strided tensor on the device. One that a reference made has an error for each element."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("error", ctypes.c_void_p),
        ("format", Format),
        ("size", ctypes.c_longlong),
        ("rank", ctypes.c_longlong),
        ("dims", ctypes.c_longlong * MAX_RANK),
        ("strides", ctypes.c_longlong * MAX_RANK),
    )

    @classmethod
    def of(
        cls, address: int, dtype: str, dims: Sequence[int], strides: Sequence[int], error: int = 0
    ) -> "View":
        size = prod(dims)
        return cls(address, error, format_of(dtype), size, len(dims), tuple(dims), tuple(strides))

    def axes(self) -> list[tuple[int, int]]:
        """Each axis as (size, stride)."""
        return list(zip(self.dims[: self.rank], self.strides[: self.rank], strict=True))

    def with_axes(self, axes: Sequence[tuple[int, int]]) -> "View":
        dims, strides = zip(*(axes or [(1, 0)]), strict=True)
        return View(self.data, self.error, self.format, prod(dims), len(dims), dims, strides)

    def broadcast(self, dims: Sequence[int]) -> "View":
        own = [(1, 0)] * (len(dims) - self.rank) + self.axes()
        pairs = zip(dims, own, strict=True)
        return self.with_axes([(dim, stride if size > 1 else 0) for dim, (size, stride) in pairs])

    def spatial_3d(self) -> "View":
        """N, C and three spatial dims, of which the first may be new and of size 1."""
        axes = self.axes()
        return self.with_axes([*axes[:2], *[(1, 0)] * (5 - len(axes)), *axes[2:]])

    def with_first(self, axes: Sequence[int]) -> "View":
        """These axes moved to the front: a matrix whose rows they count, in row-major order."""
        own = self.axes()
        order = [*axes, *(axis for axis in range(self.rank) if axis not in axes)]
        return self.with_axes([own[axis] for axis in order])

    @classmethod
    def logical_order(cls, dims: Sequence[int]) -> "View":
        """No data: its offsets are logical indices, to be rearranged like another view's."""
        return cls.of(0, "double", dims, strides_for(dims))

    def merged(self) -> "View":
        """The same elements in the same order, in as few axes as can be: quicker to walk."""
        axes: list[tuple[int, int]] = []
        for size, stride in self.axes():
            if axes and axes[-1][1] == size * stride:
                axes[-1] = (axes[-1][0] * size, stride)
            elif size > 1:
                axes.append((size, stride))
        return self.with_axes(axes)


class Result(ctypes.Structure):
    """Where a kernel puts an output's values and bounds, both in logical order."""

    _fields_ = (
        ("value", ctypes.c_void_p),
        ("bound", ctypes.c_void_p),
        ("largest_error", ctypes.c_void_p),
        ("format", Format),
        ("size", ctypes.c_longlong),
        ("is_virtual", ctypes.c_int),
        ("rounds_to_even", ctypes.c_int),
        ("is_only_rounding", ctypes.c_int),
        ("has_nan", ctypes.c_void_p),
    )


def errors_from(words: Values) -> Values:
    """A view's errors, from their `ShortError`s read as int32."""
    return (words.astype(np.int64) << 32).view(np.float64)


class DeviceSumRule(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_double) for name in SumRule._fields)


class DevicePrecision(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_double) for name in Precision._fields)
