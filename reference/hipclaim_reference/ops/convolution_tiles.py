"""Convolution and its two gradients as nested loops, for the tiled GPU reference."""

from functools import lru_cache
from itertools import product
from math import gcd, prod

from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import strides_for
from hipclaim_reference.gpu.packing import Padded
from hipclaim_reference.gpu.tiles import Contraction, Loop, Tiling
from hipclaim_reference.ops.convolution_numpy import Geometry

_MOST_PHASES = 27  # Each is a launch.


@lru_cache(maxsize=64)
def forward(sizes: Geometry) -> Tiling | None:
    padded, (first_tap, tap) = _padded_x(sizes), _taps(sizes)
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
def weight_gradient(sizes: Geometry) -> Tiling | None:
    padded, (first_tap, tap) = _padded_x(sizes), _taps(sizes)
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
def data_gradient(sizes: Geometry) -> Tiling | None:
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


def _phase(sizes: Geometry, padded: Padded, phase: Dims) -> Contraction:
    x, w, y = map(strides_for, (sizes.x, sizes.w, padded.dims))
    in_w, tap = _taps(sizes)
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


def _padded_x(sizes: Geometry) -> Padded:
    """As far as the windows reach."""
    reach = (
        (sizes.y[2 + i] - 1) * sizes.stride[i] + (sizes.w[2 + i] - 1) * sizes.dilation[i] + 1
        for i in sizes.axes
    )
    return Padded((*sizes.x[:2], *reach), (0, 0, *sizes.padding))


def _taps(sizes: Geometry) -> tuple[int, Dims]:
    """In a packed filter: where the window's first tap is, and the step along each axis."""
    steps = strides_for(sizes.w[2:])
    return (prod(sizes.w[2:]) - 1, tuple(-s for s in steps)) if sizes.flipped else (0, steps)
