"""Floating-point convolutions over rows and columns. The other side is include/planar.hpp."""

import ctypes

from hipclaim import Declined, Tensor
from hipclaim_engines.hip.elements import FLOATS, HIP_TYPES
from hipclaim_engines.hip.launch import tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.spatial import view_of

# Kernels count in an int, and may step a tile past the end.
_MOST_PLACES = 2**30
_LONGEST_TILE = 32


class Axis(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int32)
        for name in ("inputs", "taps", "outputs", "stride", "dilation", "padding")
    )

    @classmethod
    def one_to_one(cls, size: int) -> "Axis":
        return cls(size, 1, size, 1, 1, 0)


class Layout(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("origin", "outer", "group", "channel")),
        *((name, ctypes.c_int64) for name in ("row", "column")),
        ("type", ctypes.c_int32),
    )

    @classmethod
    def of(
        cls, tensor: Tensor, groups: int, grouped_dim: int = 1, flipped: bool = False
    ) -> "Layout":
        view = view_of(tensor, flipped=flipped)
        group = view.size[grouped_dim] // groups * view.stride[grouped_dim] if groups > 1 else 0
        outer, channel, _, row, column = view.stride
        return cls(view.origin, outer, group, channel, row, column, view.type)

    @classmethod
    def of_floats(cls, **strides: int) -> "Layout":
        return cls(type=list(HIP_TYPES).index("float"), **strides)


class Planar(ctypes.Structure):
    """Always a forward pass. `channels` and `filters` are those of one group."""

    _fields_ = (
        *((name, Layout) for name in ("x", "w", "y")),
        *((name, Axis) for name in ("rows", "columns")),
        *((name, ctypes.c_int32) for name in ("images", "groups", "channels", "filters")),
    )

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.rows, self.columns

    @property
    def taps(self) -> int:
        return int(self.rows.taps * self.columns.taps)

    @property
    def pixels(self) -> int:
        """Of the output, over all images."""
        return int(self.images * self.rows.outputs * self.columns.outputs)


def forward(problem: Problem) -> Planar:
    """Raises `Declined` for what `Planar` cannot describe."""
    if problem.direction != "forward":
        raise Declined("not a forward convolution")
    return _as_given(problem, problem.flips)


def as_forward(problem: Problem) -> Planar:
    """Also a data gradient of stride 1, which convolves dy with flipped, transposed filters."""
    if problem.direction == "forward":
        return forward(problem)
    if problem.direction == "weight_gradient":
        raise Declined("a weight gradient")
    if max(problem.node.attrs["stride"]) > 1:
        raise Declined("a data gradient with a stride")
    p = _as_given(problem, not problem.flips)
    p.w.outer, p.w.channel = p.w.channel, p.w.outer
    axes = (
        Axis(a.outputs, a.taps, a.inputs, 1, a.dilation, (a.taps - 1) * a.dilation - a.padding)
        for a in p.axes
    )
    return Planar(p.y, p.w, p.x, *axes, p.images, p.groups, p.filters, p.channels)


def _as_given(problem: Problem, flipped: bool) -> Planar:
    x, w, y, groups = problem.x, problem.w, problem.y, problem.groups
    for tensor in (x, w, y):
        if tensor.dtype not in FLOATS:
            raise Declined(f"{tensor.dtype} tensors")
        if tensor.size >= _MOST_PLACES:
            raise Declined("a tensor of 2^30 elements or more")
    if len(x.dims) > 4:
        raise Declined("more than 2 spatial dims")
    axes = [Axis.one_to_one(1), *(_axis(problem, dim) for dim in range(2, len(x.dims)))]
    layouts = Layout.of(x, groups), Layout.of(w, groups, 0, flipped), Layout.of(y, groups)
    return Planar(*layouts, *axes[-2:], x.dims[0], groups, w.dims[1], w.dims[0] // groups)


def _axis(problem: Problem, dim: int) -> Axis:
    inputs, taps, outputs = (tensor.dims[dim] for tensor in (problem.x, problem.w, problem.y))
    stride, dilation, padding = (
        problem.node.attrs[name][dim - 2] for name in ("stride", "dilation", "pre_padding")
    )
    if (outputs + _LONGEST_TILE) * stride + taps * dilation + abs(padding) >= _MOST_PLACES:
        raise Declined("windows that span about 2^30 places or more")
    return Axis(inputs, taps, outputs, stride, dilation, padding)


def check_transformable(p: Planar) -> None:
    """A transform's error comes from every tap, so the result has to as well."""
    for axis in p.axes:
        if axis.dilation > 1 and axis.taps > 1:
            raise Declined("a dilated filter")
        first = tiles_in(max(axis.padding, 0), axis.stride)
        if first >= axis.outputs or first * axis.stride - axis.padding + axis.taps > axis.inputs:
            raise Declined("no window lies wholly inside the input")
