"""A convolution's three directions as loops for the tiled kernels."""

from functools import lru_cache
from itertools import product
from math import gcd, prod
from typing import NamedTuple

from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import strides_for
from hipclaim_reference.gpu.tiles import Contraction, Loop, Padded, Tiling

_MOST_PHASES = 27  # Each is a launch.


class Sizes(NamedTuple):
    """All that decides a tiling, under the names that the forward pass gives."""

    x: Dims
    w: Dims
    y: Dims
    stride: Dims
    dilation: Dims
    padding: Dims
    flipped: bool

    @property
    def groups(self) -> int:
        return self.x[1] // self.w[1]

    @property
    def filters(self) -> int:
        """Of one group."""
        return self.w[0] // self.groups

    @property
    def axes(self) -> range:
        return range(len(self.stride))

    def padded_x(self) -> Padded:
        """As far as the windows reach."""
        reach = (
            (self.y[2 + i] - 1) * self.stride[i] + (self.w[2 + i] - 1) * self.dilation[i] + 1
            for i in self.axes
        )
        return Padded((*self.x[:2], *reach), (0, 0, *self.padding))

    def taps(self) -> tuple[int, Dims]:
        """In a packed filter: where the window's first tap is, and the step along each axis."""
        steps = strides_for(self.w[2:])
        return (prod(self.w[2:]) - 1, tuple(-s for s in steps)) if self.flipped else (0, steps)


@lru_cache(maxsize=64)
def forward(sizes: Sizes) -> Tiling | None:
    padded, (first_tap, tap) = sizes.padded_x(), sizes.taps()
    x, w, y = map(strides_for, (padded.dims, sizes.w, sizes.y))
    outputs = [Loop(sizes.y[2 + i], a=x[2 + i] * sizes.stride[i], out=y[2 + i]) for i in sizes.axes]
    taps = [Loop(sizes.w[2 + i], a=x[2 + i] * sizes.dilation[i], b=tap[i]) for i in sizes.axes]
    contraction = Contraction(
        groups=[Loop(sizes.groups, sizes.w[1] * x[1], sizes.filters * w[0], sizes.filters * y[1])],
        rows=[Loop(sizes.y[0], a=x[0], out=y[0]), *outputs],
        columns=[Loop(sizes.filters, b=w[0], out=y[1])],
        terms=[Loop(sizes.w[1], a=x[1], b=w[1]), *taps],
        start=(0, first_tap, 0),
    )
    return Tiling.of(padded, Padded(sizes.w), [contraction])


@lru_cache(maxsize=64)
def weight_gradient(sizes: Sizes) -> Tiling | None:
    padded, (first_tap, tap) = sizes.padded_x(), sizes.taps()
    x, w, y = map(strides_for, (padded.dims, sizes.w, sizes.y))
    outputs = [Loop(sizes.y[2 + i], a=x[2 + i] * sizes.stride[i], b=y[2 + i]) for i in sizes.axes]
    taps = [Loop(sizes.w[2 + i], a=x[2 + i] * sizes.dilation[i], out=tap[i]) for i in sizes.axes]
    contraction = Contraction(
        groups=[Loop(sizes.groups, sizes.w[1] * x[1], sizes.filters * y[1], sizes.filters * w[0])],
        rows=[Loop(sizes.w[1], a=x[1], out=w[1]), *taps],
        columns=[Loop(sizes.filters, b=y[1], out=w[0])],
        terms=[Loop(sizes.y[0], a=x[0], b=y[0]), *outputs],
        start=(0, 0, first_tap),
    )
    return Tiling.of(padded, Padded(sizes.y), [contraction])


@lru_cache(maxsize=64)
def data_gradient(sizes: Sizes) -> Tiling | None:
    """Inputs a stride apart meet the same taps, so each such phase is a contraction."""
    phases = [range(min(sizes.stride[i], sizes.x[2 + i])) for i in sizes.axes]
    if prod(map(len, phases)) > _MOST_PHASES:
        return None
    # Wide enough for the output that each tap would pair with each input, be there one or not.
    before = [
        ((sizes.w[2 + i] - 1) * sizes.dilation[i] - sizes.padding[i]) // sizes.stride[i]
        for i in sizes.axes
    ]
    last = [(sizes.x[2 + i] - 1 + sizes.padding[i]) // sizes.stride[i] for i in sizes.axes]
    reach = (max(1, before[i] + last[i] + 1) for i in sizes.axes)
    padded = Padded((*sizes.y[:2], *reach), (0, 0, *before))
    contractions = [_phase(sizes, padded, phase) for phase in product(*phases)]
    return Tiling.of(padded, Padded(sizes.w), contractions)


def _phase(sizes: Sizes, padded: Padded, phase: Dims) -> Contraction:
    x, w, y = map(strides_for, (sizes.x, sizes.w, padded.dims))
    in_w, tap = sizes.taps()
    in_x = in_y = 0
    rows, terms = [Loop(sizes.x[0], a=y[0], out=x[0])], [Loop(sizes.filters, a=y[1], b=w[0])]
    for i, first_input in enumerate(phase):
        stride, dilation, window = sizes.stride[i], sizes.dilation[i], sizes.w[2 + i]
        reach, apart = first_input + sizes.padding[i], stride // gcd(stride, dilation)
        landing = (t for t in range(min(apart, window)) if (reach - t * dilation) % stride == 0)
        taps = range(next(landing, window), window, apart)
        inputs = range(first_input, sizes.x[2 + i], stride)
        rows.append(Loop(len(inputs), a=y[2 + i], out=stride * x[2 + i]))
        terms.append(Loop(len(taps), a=-apart * dilation // stride * y[2 + i], b=apart * tap[i]))
        in_x += first_input * x[2 + i]
        if taps:
            in_y += ((reach - taps[0] * dilation) // stride + padded.before[2 + i]) * y[2 + i]
            in_w += taps[0] * tap[i]
    groups = [Loop(sizes.groups, sizes.filters * y[1], sizes.filters * w[0], sizes.w[1] * x[1])]
    columns = [Loop(sizes.w[1], b=w[1], out=x[1])]
    return Contraction(groups, rows, columns, terms, start=(in_y, in_w, in_x))
