"""Convolution and its two gradients."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from math import gcd, prod
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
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
from hipclaim_reference.ops import convolution_numpy, convolution_tiles
from hipclaim_reference.ops.base import Batch, Problem, Reference
from hipclaim_reference.ops.convolution_numpy import Geometry, op_of
from hipclaim_reference.windows import Shape, Window

SOURCE = Path(__file__).with_suffix(".hip")


class Direction(Reference):
    may_be_transformed = True
    kernel: str
    contract: Callable[[Geometry, Values, Values], Values]
    tiling: Callable[[Geometry], Tiling | None]
    # The axes along which the output splits when there is one group.
    ungrouped_batches: tuple[Mapping[str, int], ...]

    @abstractmethod
    def terms(self, geometry: Geometry) -> int:
        """The most products that one output element sums."""

    @abstractmethod
    def by_output(self, geometry: Geometry, second: Values) -> Values:
        """The sum of the second operand's elements that an output would meet with no padding."""

    def lacks_kernels(self, node: Node) -> str | None:
        return "more than 3 spatial dims" if len(node.attrs["stride"]) > 3 else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {}
        op = op_of(node)
        a, b, out = (node.ports[port] for port in (*op.inputs, *op.outputs))
        recipes = factor_recipes(fill, self.terms(Geometry.of(node)), a, b, out, numerics)
        return dict(zip(op.inputs, recipes, strict=True))

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return op_of(node).inputs[:1]

    def batches(self, node: Node) -> list[Batch]:
        geometry, (x, w, y) = Geometry.of(node), op_of(node).roles
        sums_images = w in op_of(node).outputs
        apart = () if sums_images else _axes_with_no_window(geometry, node.attrs["post_padding"])
        positions = [Batch(geometry.y[at], {x: at, y: at}, is_for_trade=True) for at in apart]
        if geometry.groups == 1:
            return [*(_whole_axis(node, axes) for axes in self.ungrouped_batches), *positions]
        images = [] if sums_images else [_whole_axis(node, {x: 0, y: 0})]
        return [*images, Batch(geometry.groups, {x: 1, w: 0, y: 1}), *positions]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        geometry, op = Geometry.of(problem.node), op_of(problem.node)
        a, b = (inputs[port] for port in op.inputs)
        contract, rule = partial(self.contract, geometry), self._rule(problem, geometry)
        if problem.textures[op.inputs[1]].special:
            present, specials = np.ones(a.value.shape, bool), 1.0 * ~np.isfinite(b.value)
            counts = self.by_output(geometry, specials)
            result = sum_of_present_products(contract, a, b, rule, present, counts)
        else:
            result = sum_of_products(contract, a, b, rule)
        return {op.outputs[0]: result}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        geometry, op = Geometry.of(problem.node), op_of(problem.node)
        [(port, out)] = problem.node.outputs.items()
        a, b = (inputs[name] for name in op.inputs)
        rule = DeviceSumRule(*self._rule(problem, geometry))
        special = problem.textures[op.inputs[1]].special
        is_tiled = not special and is_large(gpu, out.size, self.terms(geometry))
        tiling = self.tiling(geometry) if is_tiled else None
        after_tiles = tiling is not None and tiling.run(gpu, a, b, outputs[port], rule)
        gpu.launch(
            SOURCE,
            self.kernel,
            out.size,
            a.spatial_3d(),
            b.spatial_3d(),
            outputs[port],
            *_plain_arguments(geometry, out.dims),
            rule,
            np.int32(after_tiles),
            np.int32(special),
        )

    def _rule(self, problem: Problem, geometry: Geometry) -> SumRule:
        out = problem.node.ports[op_of(problem.node).outputs[0]].type
        factors = list(problem.textures.values())
        rule = sum_rule(problem.node, out, self.terms(geometry), factors, problem.numerics)
        return rule.stored_in(out)


@lru_cache(maxsize=2)  # Each of a case's fills asks again.
def _plain_arguments(geometry: Geometry, out: Dims) -> tuple[object, ...]:
    window = Window.of(geometry.w[2:], geometry.attrs)
    return Shape.of(out), window, np.int64(geometry.groups), np.int32(geometry.flipped)


def _axes_with_no_window(geometry: Geometry, post_padding: Dims) -> list[int]:
    """Along these, each output position has a stride's worth of the input to itself."""
    x, w, y = geometry.x, geometry.w, geometry.y
    sides = zip(geometry.stride, geometry.padding, post_padding, strict=True)
    return [
        axis
        for axis, (stride, *padding) in enumerate(sides, 2)
        if w[axis] == 1 and not any(padding) and x[axis] == stride * y[axis]
    ]


def _along(values: Values, axis: int, geometry: Geometry) -> Values:
    return values.reshape([-1 if each == axis else 1 for each in range(len(geometry.x))])


def _whole_axis(node: Node, axes: Mapping[str, int]) -> Batch:
    port, axis = next(iter(axes.items()))
    return Batch(node.ports[port].dims[axis], axes)


class Forward(Direction):
    kernel = "convolution_forward"
    contract = staticmethod(convolution_numpy.forward)
    tiling = staticmethod(convolution_tiles.forward)
    ungrouped_batches = ({"x": 0, "y": 0}, {"w": 0, "y": 1})

    def terms(self, geometry: Geometry) -> int:
        return prod(geometry.w[1:])

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        return _along(second.reshape(len(second), -1).sum(axis=1), 1, geometry)


class DataGradient(Direction):
    kernel = "convolution_data_gradient"
    contract = staticmethod(convolution_numpy.data_gradient)
    tiling = staticmethod(convolution_tiles.data_gradient)
    ungrouped_batches = ({"dx": 0, "dy": 0}, {"dx": 1, "w": 1})

    def terms(self, geometry: Geometry) -> int:
        # Under a stride, only every so many taps land on one input position.
        steps = zip(geometry.w[2:], geometry.stride, geometry.dilation, strict=True)
        taps = (-(-size // (stride // gcd(stride, dilation))) for size, stride, dilation in steps)
        return geometry.filters * int(prod(taps))

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        grouped = second.reshape(geometry.groups, -1, geometry.w[1], prod(geometry.w[2:]))
        return _along(grouped.sum(axis=(1, 3)), 1, geometry)


class WeightGradient(Direction):
    kernel = "convolution_weight_gradient"
    contract = staticmethod(convolution_numpy.weight_gradient)
    tiling = staticmethod(convolution_tiles.weight_gradient)
    ungrouped_batches = ({"dw": 0, "dy": 1}, {"dw": 1, "x": 1})

    def terms(self, geometry: Geometry) -> int:
        return geometry.y[0] * prod(geometry.y[2:])

    def by_output(self, geometry: Geometry, second: Values) -> Values:
        return _along(second.reshape(*geometry.y[:2], -1).sum(axis=(0, 2)), 0, geometry)


REFERENCES = {
    "ConvolutionFwd": Forward(),
    "ConvolutionBwd": DataGradient(),
    "ConvolutionWrw": WeightGradient(),
}
