"""A convolution as products of matrices whose elements lie wherever the strides put them.

The result's rows, its columns and the summed terms are each counted by three digits. A digit
steps through some of the tensors, and may move the window over the gathered operand's image.
The other side is spaces.hpp.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import gcd, prod

from hipclaim import Declined, Tensor
from hipclaim_engines.hip.axes import axes_of
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.memo import remembering_last

# Offsets, counts and coordinates are 32-bit, and sums of a few of them must be too.
LARGEST_SPAN, _LARGEST_ATTRIBUTE = 2**30, 2**12
_MOST_PHASES = 16


@dataclass(frozen=True)
class Step:
    """In elements of the plain operand, the gathered one and the result; and in the image."""

    plain: int = 0
    gathered: int = 0
    result: int = 0
    down: int = 0
    across: int = 0


# Each digit's size and step, from the slowest to the fastest.
Space = tuple[tuple[int, Step], ...]


@dataclass(frozen=True)
class Gemm:
    """result[row, column] = sum over terms of plain[row, term] * gathered[term, column]."""

    rows: Space
    columns: Space
    terms: Space
    origin: Step
    group: Step
    image: tuple[int, int]  # Of the gathered operand. Outside it are zeros.

    @cached_property
    def sizes(self) -> tuple[int, int, int]:
        return _count(self.rows), _count(self.columns), _count(self.terms)

    def runs_along_terms(self, operand: str) -> bool:
        """Whether this operand's memory is closer together along the terms than across them."""
        across = self.rows if operand == "plain" else self.columns
        return _fastest_step(self.terms, operand) < _fastest_step(across, operand)

    def result_runs_along_rows(self) -> bool:
        return _fastest_step(self.rows, "result") < _fastest_step(self.columns, "result")


def _count(space: Space) -> int:
    return prod(size for size, _ in space)


def _fastest_step(space: Space, tensor: str) -> float:
    moving = [abs(getattr(step, tensor)) for size, step in space if size > 1]
    return float(moving[-1]) if moving else float("inf")


@dataclass(frozen=True)
class Planes:
    """A tensor as [outer, channel, height, width]; a 1D one has a height of 1."""

    dims: tuple[int, ...]
    strides: tuple[int, ...]
    origin: int
    group: int  # From one group's first element to the next's.
    channels_last: bool

    @classmethod
    def of(cls, tensor: Tensor, groups: int, axis: int = 1, flipped: bool = False) -> "Planes":
        """`axis` is the one that the groups divide."""
        axes = axes_of(tensor)
        axes[2:2] = [(1, 0)] * (4 - len(axes))
        origin = sum((d - 1) * s for d, s in axes[2:]) if flipped else 0
        dims = tuple(d for d, _ in axes)
        strides = tuple(-s if flipped and at >= 2 else s for at, (_, s) in enumerate(axes))
        group = dims[axis] // groups * strides[axis]
        return cls(dims, strides, origin, group, 0 < strides[1] < max(strides[2:]))

    def ordered(self, channels: tuple[int, Step], taps: list[tuple[int, Step]]) -> Space:
        """Channels and taps, in the order of this tensor's memory."""
        return (*taps, channels) if self.channels_last else (channels, *taps)


def planes_of(problem: Problem) -> tuple[Planes, Planes, Planes]:
    """x, w and y."""
    groups = problem.groups
    w = Planes.of(problem.w, groups, axis=0, flipped=problem.flips)
    return Planes.of(problem.x, groups), w, Planes.of(problem.y, groups)


class _Geometry:
    def __init__(self, problem: Problem, x: Planes, w: Planes, y: Planes) -> None:
        self.x, self.w, self.y = x, w, y
        attrs = problem.node.attrs
        self.stride, self.dilation = ((1, *attrs[name])[-2:] for name in ("stride", "dilation"))
        self.padding = (0, *attrs["pre_padding"])[-2:]
        self.channels, self.filters = self.w.dims[1], self.w.dims[0] // problem.groups

    def forward(self) -> Iterator[Gemm]:
        x, w, y = self.x, self.w, self.y
        taps = [
            (w.dims[2 + a], _moving(x, a, self.dilation[a], plain=w.strides[2 + a])) for a in (0, 1)
        ]
        pixels = [
            (y.dims[2 + a], _moving(x, a, self.stride[a], result=y.strides[2 + a])) for a in (0, 1)
        ]
        yield Gemm(
            rows=((self.filters, Step(plain=w.strides[0], result=y.strides[1])),),
            columns=((y.dims[0], Step(gathered=x.strides[0], result=y.strides[0])), *pixels),
            terms=x.ordered((self.channels, Step(w.strides[1], x.strides[1])), taps),
            origin=_placed(x, -self.padding[0], -self.padding[1], plain=w.origin),
            group=Step(w.group, x.group, y.group),
            image=(x.dims[2], x.dims[3]),
        )

    def weight_gradient(self) -> Iterator[Gemm]:
        x, w, y = self.x, self.w, self.y
        taps = [
            (w.dims[2 + a], _moving(x, a, self.dilation[a], result=w.strides[2 + a]))
            for a in (0, 1)
        ]
        pixels = [
            (y.dims[2 + a], _moving(x, a, self.stride[a], plain=y.strides[2 + a])) for a in (0, 1)
        ]
        channels = (self.channels, Step(gathered=x.strides[1], result=w.strides[1]))
        yield Gemm(
            rows=((self.filters, Step(plain=y.strides[1], result=w.strides[0])),),
            columns=x.ordered(channels, taps),
            terms=((y.dims[0], Step(y.strides[0], x.strides[0])), *pixels),
            origin=_placed(x, -self.padding[0], -self.padding[1], result=w.origin),
            group=Step(y.group, x.group, w.group),
            image=(x.dims[2], x.dims[3]),
        )

    def data_gradient(self) -> Iterator[Gemm]:
        """One product for each phase of the stride, since each meets only some of the taps."""
        x, w, y = self.x, self.w, self.y
        for phase in product(*(range(min(self.stride[a], x.dims[2 + a])) for a in (0, 1))):
            pixels, taps, first_taps, first_outputs = [], [], [], []
            for a in (0, 1):
                stride, dilation = self.stride[a], self.dilation[a]
                reach = phase[a] + self.padding[a]
                period = stride // gcd(stride, dilation)
                landing = [t for t in range(period) if (reach - t * dilation) % stride == 0]
                met = range(landing[0], w.dims[2 + a], period) if landing else range(0)
                count = len(range(phase[a], x.dims[2 + a], stride))
                pixels.append((count, _moving(y, a, 1, result=stride * x.strides[2 + a])))
                back = -(period * dilation // stride)
                taps.append((len(met), _moving(y, a, back, plain=period * w.strides[2 + a])))
                first_taps.append(met.start * w.strides[2 + a])
                first_outputs.append((reach - met.start * dilation) // stride)
            down, across = first_outputs
            start = phase[0] * x.strides[2] + phase[1] * x.strides[3]
            yield Gemm(
                rows=((self.channels, Step(plain=w.strides[1], result=x.strides[1])),),
                columns=((x.dims[0], Step(gathered=y.strides[0], result=x.strides[0])), *pixels),
                terms=y.ordered((self.filters, Step(w.strides[0], y.strides[1])), taps),
                origin=_placed(y, down, across, w.origin + sum(first_taps), start),
                group=Step(w.group, y.group, x.group),
                image=(y.dims[2], y.dims[3]),
            )


def _placed(image: Planes, down: int, across: int, plain: int = 0, result: int = 0) -> Step:
    return Step(plain, down * image.strides[2] + across * image.strides[3], result, down, across)


def _moving(image: Planes, axis: int, by: int, plain: int = 0, result: int = 0) -> Step:
    return _placed(image, by * (axis == 0), by * (axis == 1), plain, result)


def check_spaces(problem: Problem) -> None:
    """Decline what these products cannot express, or would not suit."""
    attrs = problem.node.attrs
    if len(problem.x.dims) > 4:
        raise Declined("3 spatial dims")
    if problem.groups > 1 and problem.w.dims[1] == 1:
        raise Declined("depthwise, which would leave its tiles empty")
    names = ("pre_padding", "post_padding", "stride", "dilation")
    if max(max(attrs[name]) for name in names) > _LARGEST_ATTRIBUTE or any(
        max(t.span, t.size) > LARGEST_SPAN for t in (problem.x, problem.w, problem.y)
    ):
        raise Declined("offsets that may not fit in 32 bits")
    if problem.direction == "data_gradient" and prod(attrs["stride"]) > _MOST_PHASES:
        raise Declined(f"strides whose product is over {_MOST_PHASES}")


def gemms_over(problem: Problem, x: Planes, w: Planes, y: Planes) -> tuple[Gemm, ...]:
    return tuple(getattr(_Geometry(problem, x, w, y), problem.direction)())


@remembering_last
def gemms_of(problem: Problem) -> tuple[Gemm, ...]:
    return gemms_over(problem, *planes_of(problem))
