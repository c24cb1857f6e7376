"""Convolution and its two gradients, as products of matrices of windows."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from itertools import product
from math import gcd, prod
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.graph.tensor import strides_for
from hipclaim.ops.convolution import Convolution
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import (
    SumRule,
    sum_of_present_products,
    sum_of_products,
    sum_rule,
)
from hipclaim_reference.fills import Recipe, factor_recipes
from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View
from hipclaim_reference.gpu.tiles import Contraction, Loop, Padded, Tiling, is_large
from hipclaim_reference.ops.base import Batch, Problem, Reference
from hipclaim_reference.windows import Shape, Window, gather, scatter, window_sources

# About as many elements of windows as stay in the cache.
_TAPS_AT_ONCE = 2**17
_MOST_PHASES = 27  # Each is a launch.
SOURCE = Path(__file__).with_suffix(".hip")


class Geometry:
    """A node's shapes, under the names that the forward pass gives them."""

    def __init__(self, node: Node) -> None:
        self.op = cast(Convolution, node.op)
        self.x, self.w, self.y = (tensor.dims for tensor in self.op.operands(node))
        self.attrs = node.attrs
        self.groups = self.x[1] // self.w[1]
        self.flipped = node.attrs["conv_mode"] == "CONVOLUTION"

    def sources(self) -> NDArray[np.int64]:
        sources = window_sources(self.x[2:], self.w[2:], self.y[2:], self.attrs)
        return sources[::-1] if self.flipped else sources

    def copies_input(self) -> bool:
        """Whether each output position reads its own input position, and no other."""
        moves = any(self.attrs["pre_padding"]) or max(self.attrs["stride"], default=1) > 1
        return not moves and prod(self.w[2:]) == 1 and self.x[2:] == self.y[2:]

    def axes_with_no_window(self) -> list[int]:
        """Along these, each output position has a stride's worth of the input to itself."""
        sides = zip(
            *(self.attrs[n] for n in ("stride", "pre_padding", "post_padding")), strict=True
        )
        return [
            axis
            for axis, (stride, *padding) in enumerate(sides, 2)
            if self.w[axis] == 1 and not any(padding) and self.x[axis] == stride * self.y[axis]
        ]

    def taps_of_an_image(self) -> int:
        return self.x[1] * prod(self.w[2:]) * prod(self.y[2:])

    def image_runs(self) -> list[slice]:
        step = max(1, _TAPS_AT_ONCE // self.taps_of_an_image())
        return [slice(first, first + step) for first in range(0, self.x[0], step)]

    def windows(self, x: Values) -> Values:
        """[N, group, channel and tap, output]"""
        taps = x if self.copies_input() else gather(x, self.sources())
        return taps.reshape(len(x), self.groups, -1, prod(self.y[2:]))

    def filters(self, w: Values) -> Values:
        """[group, filter, channel and tap]"""
        return w.reshape(self.groups, self.w[0] // self.groups, -1)

    def outputs(self, y: Values) -> Values:
        """[N, group, filter, output]"""
        return y.reshape(len(y), self.groups, self.w[0] // self.groups, -1)


def _forward_by_taps(geometry: Geometry, x: Values, w: Values) -> Values:
    """Summed over the channels first, which leaves less to gather, as in a sample."""
    sources, positions = geometry.sources(), prod(geometry.x[2:])
    # [group, filter and tap, channel]
    weights = (
        w.reshape(*geometry.w[:2], -1).swapaxes(1, 2).reshape(geometry.groups, -1, geometry.w[1])
    )
    sums = np.empty((len(x), *weights.shape[:2], positions + 1))
    sums[..., :-1] = weights @ x.reshape(len(x), geometry.groups, -1, positions)
    sums[..., -1] = weights @ np.zeros(geometry.w[1])  # The padding's.
    by_tap = sums.reshape(*geometry.y[:2], len(sources), -1)
    y = sum(by_tap[:, :, tap].take(read, axis=2) for tap, read in enumerate(sources))
    return np.reshape(y, geometry.y)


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
def _forward_tiling(sizes: Sizes) -> Tiling | None:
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
def _weight_gradient_tiling(sizes: Sizes) -> Tiling | None:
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
def _data_gradient_tiling(sizes: Sizes) -> Tiling | None:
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


class Direction(Reference):
    may_be_transformed = True
    kernel: str
    tiling: Callable[[Sizes], Tiling | None]
    # The axes along which the output splits when there is one group.
    ungrouped_batches: tuple[Mapping[str, int], ...]

    @abstractmethod
    def terms(self, geometry: Geometry) -> int:
        """The most products that one output element sums."""

    @abstractmethod
    def contract(self, geometry: Geometry, first: Values, second: Values, /) -> Values: ...

    @abstractmethod
    def by_output(self, geometry: Geometry, second: Values) -> Values:
        """The sum of the second operand's elements that an output would meet with no padding."""

    def lacks_kernels(self, node: Node) -> str | None:
        return "more than 3 spatial dims" if len(Geometry(node).x) > 5 else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {}
        geometry = Geometry(node)
        a, b, out = (node.ports[port] for port in (*geometry.op.inputs, *geometry.op.outputs))
        recipes = factor_recipes(fill, self.terms(geometry), a, b, out, numerics)
        return dict(zip(geometry.op.inputs, recipes, strict=True))

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return Geometry(node).op.inputs[:1]

    def batches(self, node: Node) -> list[Batch]:
        geometry = Geometry(node)
        x, w, y = geometry.op.roles
        sums_images = w in geometry.op.outputs
        apart = () if sums_images else geometry.axes_with_no_window()
        positions = [Batch(geometry.y[at], {x: at, y: at}, is_for_trade=True) for at in apart]
        if geometry.groups == 1:
            return [*(_whole_axis(node, axes) for axes in self.ungrouped_batches), *positions]
        images = [] if sums_images else [_whole_axis(node, {x: 0, y: 0})]
        return [*images, Batch(geometry.groups, {x: 1, w: 0, y: 1}), *positions]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        geometry = Geometry(problem.node)
        a, b = (inputs[port] for port in geometry.op.inputs)
        contract, rule = partial(self.contract, geometry), self._rule(problem, geometry)
        if problem.textures[geometry.op.inputs[1]].special:
            present, specials = np.ones(a.value.shape, bool), 1.0 * ~np.isfinite(b.value)
            counts = self.by_output(geometry, specials)
            result = sum_of_present_products(contract, a, b, rule, present, counts)
        else:
            result = sum_of_products(contract, a, b, rule)
        return {geometry.op.outputs[0]: result}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        geometry = Geometry(problem.node)
        [(port, out)] = problem.node.outputs.items()
        a, b = (inputs[name] for name in geometry.op.inputs)
        rule, sizes = DeviceSumRule(*self._rule(problem, geometry)), _sizes(geometry)
        special = problem.textures[geometry.op.inputs[1]].special
        is_tiled = not special and is_large(gpu, out.size, self.terms(geometry))
        tiling = self.tiling(sizes) if is_tiled else None
        after_tiles = tiling is not None and tiling.run(gpu, a, b, outputs[port], rule)
        gpu.launch(
            SOURCE,
            self.kernel,
            out.size,
            a.spatial_3d(),
            b.spatial_3d(),
            outputs[port],
            *_plain_arguments(sizes, out.dims),
            rule,
            np.int32(after_tiles),
            np.int32(special),
        )

    def _rule(self, problem: Problem, geometry: Geometry) -> SumRule:
        out = problem.node.ports[geometry.op.outputs[0]].type
        factors = list(problem.textures.values())
        rule = sum_rule(problem.node, out, self.terms(geometry), factors, problem.numerics)
        return rule.stored_in(out)


def _sizes(geometry: Geometry) -> Sizes:
    stride, dilation, padding = (
        tuple(geometry.attrs[n]) for n in ("stride", "dilation", "pre_padding")
    )
    return Sizes(geometry.x, geometry.w, geometry.y, stride, dilation, padding, geometry.flipped)


@lru_cache(maxsize=2)  # Each of a case's fills asks again.
def _plain_arguments(sizes: Sizes, out: Dims) -> tuple[object, ...]:
    attrs = {"stride": sizes.stride, "dilation": sizes.dilation, "pre_padding": sizes.padding}
    window = Window.of(sizes.w[2:], attrs)
    return Shape.of(out), window, np.int64(sizes.groups), np.int32(sizes.flipped)


def _along(values: Values, axis: int, geometry: Geometry) -> Values:
    return values.reshape([-1 if each == axis else 1 for each in range(len(geometry.x))])


def _whole_axis(node: Node, axes: Mapping[str, int]) -> Batch:
    port, axis = next(iter(axes.items()))
    return Batch(node.ports[port].dims[axis], axes)


class Forward(Direction):
    kernel = "convolution_forward"
    tiling = staticmethod(_forward_tiling)
    ungrouped_batches = ({"x": 0, "y": 0}, {"w": 0, "y": 1})

    def terms(self, geometry: Geometry) -> int:
        return prod(geometry.w[1:])

    def contract(self, geometry: Geometry, x: Values, w: Values) -> Values:
        has_few_filters = 2 * geometry.w[0] * prod(geometry.x[2:]) < geometry.x[1] * prod(
            geometry.y[2:]
        )
        has_many_taps = geometry.x[0] * geometry.taps_of_an_image() > _TAPS_AT_ONCE
        if has_few_filters and has_many_taps and not geometry.copies_input():
            return _forward_by_taps(geometry, x, w)
        runs = [geometry.filters(w) @ geometry.windows(x[run]) for run in geometry.image_runs()]
        return np.concatenate(runs).reshape(geometry.y)

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        return _along(second.reshape(len(second), -1).sum(axis=1), 1, geometry)


class DataGradient(Direction):
    kernel = "convolution_data_gradient"
    tiling = staticmethod(_data_gradient_tiling)
    ungrouped_batches = ({"dx": 0, "dy": 0}, {"dx": 1, "w": 1})

    def terms(self, geometry: Geometry) -> int:
        # Under a stride, only every so many taps land on one input position.
        steps = zip(
            geometry.w[2:], geometry.attrs["stride"], geometry.attrs["dilation"], strict=True
        )
        taps = (-(-size // (stride // gcd(stride, dilation))) for size, stride, dilation in steps)
        return geometry.w[0] // geometry.groups * int(prod(taps))

    def contract(self, geometry: Geometry, dy: Values, w: Values) -> Values:
        taps = geometry.filters(w).swapaxes(1, 2) @ geometry.outputs(dy)
        if geometry.copies_input():
            return taps.reshape(geometry.x)
        return scatter(taps, geometry.sources(), geometry.x)

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        grouped = second.reshape(geometry.groups, -1, geometry.w[1], prod(geometry.w[2:]))
        return _along(grouped.sum(axis=(1, 3)), 1, geometry)


class WeightGradient(Direction):
    kernel = "convolution_weight_gradient"
    tiling = staticmethod(_weight_gradient_tiling)
    ungrouped_batches = ({"dw": 0, "dy": 1}, {"dw": 1, "x": 1})

    def terms(self, geometry: Geometry) -> int:
        return geometry.y[0] * prod(geometry.y[2:])

    def contract(self, geometry: Geometry, x: Values, dy: Values) -> Values:
        total = np.zeros(geometry.w)
        for run in geometry.image_runs():
            by_image = geometry.outputs(dy[run]) @ geometry.windows(x[run]).swapaxes(2, 3)
            total += by_image.sum(axis=0).reshape(geometry.w)
        return total

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        return _along(second.reshape(*geometry.y[:2], -1).sum(axis=(0, 2)), 0, geometry)


REFERENCES = {
    "ConvolutionFwd": Forward(),
    "ConvolutionBwd": DataGradient(),
    "ConvolutionWrw": WeightGradient(),
}
