"""Convolution and its two gradients, as products of matrices of windows."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from math import gcd, prod
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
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
from hipclaim_reference.gpu.tiles import Tiling, is_large
from hipclaim_reference.ops import Batch, Problem, Reference
from hipclaim_reference.ops.convolution import in_numpy, in_tiles
from hipclaim_reference.ops.convolution.in_numpy import Geometry
from hipclaim_reference.windows import Shape, Window

SOURCE = Path(__file__).with_name("kernels.hip")


class Direction(Reference):
    may_be_transformed = True
    kernel: str
    # The axes along which the output splits when there is one group.
    ungrouped_batches: tuple[Mapping[str, int], ...]

    @abstractmethod
    def terms(self, geometry: Geometry) -> int:
        """The most products that one output element sums."""

    @abstractmethod
    def contract(self, geometry: Geometry, first: Values, second: Values) -> Values: ...

    @abstractmethod
    def by_output(self, geometry: Geometry, second: Values) -> Values:
        """The sum of the second operand's elements that an output would meet with no padding."""

    @abstractmethod
    def tiling(self, sizes: in_tiles.Sizes) -> Tiling | None: ...

    def lacks(self, node: Node) -> str | None:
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
        if geometry.groups == 1:
            return [_whole_axis(node, axes) for axes in self.ungrouped_batches]
        images = [] if w in geometry.op.outputs else [_whole_axis(node, {x: 0, y: 0})]
        return [*images, Batch(geometry.groups, {x: 1, w: 0, y: 1})]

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
        rule = DeviceSumRule(*self._rule(problem, geometry))
        special = problem.textures[geometry.op.inputs[1]].special
        is_tiled = not special and is_large(gpu, out.size, self.terms(geometry))
        tiling = self.tiling(_sizes(geometry)) if is_tiled else None
        after_tiles = tiling is not None and tiling.run(gpu, a, b, outputs[port], rule)
        gpu.launch(
            SOURCE,
            self.kernel,
            out.size,
            a.spatial_3d(),
            b.spatial_3d(),
            outputs[port],
            Shape.of(out.dims),
            Window.of(geometry.w[2:], geometry.attrs),
            np.int64(geometry.groups),
            np.int32(geometry.flipped),
            rule,
            np.int32(after_tiles),
            np.int32(special),
        )

    def _rule(self, problem: Problem, geometry: Geometry) -> SumRule:
        out = problem.node.ports[geometry.op.outputs[0]].type
        factors = list(problem.textures.values())
        rule = sum_rule(problem.node, out, self.terms(geometry), factors, problem.numerics)
        return rule.stored_in(out)


def _sizes(geometry: Geometry) -> in_tiles.Sizes:
    stride, dilation, padding = (
        tuple(geometry.attrs[n]) for n in ("stride", "dilation", "pre_padding")
    )
    return in_tiles.Sizes(
        geometry.x, geometry.w, geometry.y, stride, dilation, padding, geometry.flipped
    )


def _along(values: Values, axis: int, geometry: Geometry) -> Values:
    return values.reshape([-1 if each == axis else 1 for each in range(len(geometry.x))])


def _whole_axis(node: Node, axes: Mapping[str, int]) -> Batch:
    port, axis = next(iter(axes.items()))
    return Batch(node.ports[port].dims[axis], axes)


class Forward(Direction):
    kernel = "convolution_forward"
    ungrouped_batches = ({"x": 0, "y": 0}, {"w": 0, "y": 1})

    def terms(self, geometry: Geometry) -> int:
        return prod(geometry.w[1:])

    def contract(self, geometry: Geometry, first: Values, second: Values) -> Values:
        return in_numpy.forward(geometry, first, second)

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        return _along(second.reshape(len(second), -1).sum(axis=1), 1, geometry)

    def tiling(self, sizes: in_tiles.Sizes) -> Tiling | None:
        return in_tiles.forward(sizes)


class DataGradient(Direction):
    kernel = "convolution_data_gradient"
    ungrouped_batches = ({"dx": 0, "dy": 0}, {"dx": 1, "w": 1})

    def terms(self, geometry: Geometry) -> int:
        # Under a stride, only every so many taps land on one input position.
        steps = zip(
            geometry.w[2:], geometry.attrs["stride"], geometry.attrs["dilation"], strict=True
        )
        taps = (-(-size // (stride // gcd(stride, dilation))) for size, stride, dilation in steps)
        return geometry.w[0] // geometry.groups * int(prod(taps))

    def contract(self, geometry: Geometry, first: Values, second: Values) -> Values:
        return in_numpy.data_gradient(geometry, first, second)

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        grouped = second.reshape(geometry.groups, -1, geometry.w[1], prod(geometry.w[2:]))
        return _along(grouped.sum(axis=(1, 3)), 1, geometry)

    def tiling(self, sizes: in_tiles.Sizes) -> Tiling | None:
        return in_tiles.data_gradient(sizes)


class WeightGradient(Direction):
    kernel = "convolution_weight_gradient"
    ungrouped_batches = ({"dw": 0, "dy": 1}, {"dw": 1, "x": 1})

    def terms(self, geometry: Geometry) -> int:
        return geometry.y[0] * prod(geometry.y[2:])

    def contract(self, geometry: Geometry, first: Values, second: Values) -> Values:
        return in_numpy.weight_gradient(geometry, first, second)

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        return _along(second.reshape(*geometry.y[:2], -1).sum(axis=(0, 2)), 0, geometry)

    def tiling(self, sizes: in_tiles.Sizes) -> Tiling | None:
        return in_tiles.weight_gradient(sizes)


REFERENCES = {
    "ConvolutionFwd": Forward(),
    "ConvolutionBwd": DataGradient(),
    "ConvolutionWrw": WeightGradient(),
}
