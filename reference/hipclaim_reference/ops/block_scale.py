"""Dequantizing block-scaled values. docs/internals/ops/block-scale.md has the bound.

`extreme` has every code of x's type, and every exponent that y has room for. `edges` adds NaN
scales, and scales that make y overflow and underflow. In a fused graph, each 8-bit input gets only
one special code, so that it hides no other.
"""

import ctypes
from collections.abc import Mapping
from math import log, log2
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every_code
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims, Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.block_scale import NARROW_FLOATS, block_dims
from hipclaim.suite.metadata import Fill
from hipclaim.util.limits import MAX_RANK
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import is_stored_wider, operand_roundoff
from hipclaim_reference.fills import (
    PERIOD,
    Recipe,
    constant,
    largest_in,
    power_of_two_below,
    smallest_in,
)
from hipclaim_reference.gpu.structures import DevicePrecision, Gpu, Result, View
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference

SOURCE = Path(__file__).with_suffix(".hip")
_LARGE_IF_NOT_NARROW = 256.0
_LARGEST_NEGATIVE_EXPONENT = 20


class _Blocks(ctypes.Structure):
    _fields_ = (("size", ctypes.c_longlong * MAX_RANK),)


class Dequantize(Reference):
    is_elementwise = True

    def lacks(self, node: Node) -> str | None:
        has_int4 = any(tensor.dtype == "int4" for tensor in node.ports.values())
        return "int4 tensors, whose signs are not specified" if has_int4 else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        x, scale = node.ports["x"], node.ports["scale"]
        if fill == "own":
            return {"scale": _own_scale(node, x.type.largest if x.type.bits < 8 else 1)}
        if fill == "constant":
            return {"x": constant(1), "scale": constant(1)}
        if fill == "integers":
            data = Recipe(1, 3, whole=True, random_sign=True)
            return {"x": data, "scale": Recipe(1, 2, whole=True)}
        if node.attrs["is_negative_scale"] or not scale.type.is_float:
            return {"x": Recipe(1, 2), "scale": Recipe(1, 3)}
        # The largest codes, which the scales bring back to about 1.
        top = min(_largest_data(x), largest_in(numerics, x), 1 / (4 * scale.type.smallest_normal))
        unit = 1 / power_of_two_below(top)
        return {"x": Recipe(top / 2, top), "scale": Recipe(unit / 4, unit)}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Values]:
        """The largest and least scales, and one just past y's range, over every kind of x."""
        if is_stored_wider(node):
            return {}
        x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
        if node.attrs["is_negative_scale"] or not (scale.type.is_float and y.type.is_float):
            return {}
        random, most = np.random.default_rng(seed), largest_in(numerics, scale)
        data = random.uniform(-1, 1, min(x.size, PERIOD)) * min(
            _largest_data(x), largest_in(numerics)
        )
        data[2::5] = random.uniform(0.25, 1, data[2::5].size) * np.sign(data[2::5])
        data[3::5] = 0
        least = smallest_in(numerics, scale)
        past = power_of_two_below(min(most / 4, y.type.largest)) * 2
        return {"x": data, "scale": np.array([most, past, least, most / 2, 1, 2 * least])}

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return ("x",) if node.attrs["is_negative_scale"] else ("x", "scale")

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        x, scale = node.ports["x"], node.ports["scale"]
        if fill == "extreme" and all(t.nested and t.value is None for t in (x, scale)):
            return {"x": _every_code(node, inputs), "scale": _every_exponent(node, inputs)}
        if fill == "own" and inputs.is_given("x") and not inputs.is_given("scale"):
            values = inputs.values("x")
            if values is not None:
                largest = np.abs(values).max(initial=1, where=np.isfinite(values))
                return {"scale": inputs.draw(scale, _own_scale(node, largest))}
        return {}

    def batches(self, node: Node) -> list[Batch]:
        pairs = enumerate(zip(node.ports["x"].dims, _blocks(node), strict=True))
        return [
            Batch(size // block, dict.fromkeys(node.ports, axis))
            for axis, (size, block) in pairs
            if size % block == 0
        ]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node = problem.node
        number = Precision.of(node, problem.numerics)
        pairs = zip(node.ports["x"].dims, _blocks(node), strict=True)
        places = np.ix_(*(np.arange(size) // block for size, block in pairs))
        scale = inputs["scale"]
        data = number(inputs["x"])
        factor = number(Estimate(scale.value[places], scale.error[places]))
        if node.attrs["is_negative_scale"]:
            factor = (-factor * number(log(2))).exp()
        size = np.abs(factor.value)
        factor = factor.widened(np.where(size < number.tiny, size, 0.0))
        value, error = (data * factor).estimate
        is_normal = (value == 0) | (np.abs(value) >= number.tiny)
        exact = (data.error + factor.error == 0) & (value.astype(np.float32) == value) & is_normal
        exact |= np.isnan(data.value) & (data.error == 0)
        rounding = np.where(np.isfinite(value), _operands_error(problem) * np.abs(value), 0.0)
        return {"y": Estimate(value, np.where(exact, 0.0, error) + rounding)}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node = problem.node
        gpu.launch(
            SOURCE,
            "dequantize",
            node.ports["y"].size,
            inputs["x"],
            inputs["scale"],
            outputs["y"],
            _Blocks(_blocks(node)),
            np.int32(bool(node.attrs["is_negative_scale"])),
            DevicePrecision(*Precision.of(node, problem.numerics)),
            np.float64(_operands_error(problem)),
        )


def _blocks(node: Node) -> Dims:
    return block_dims(node.ports["x"].dims, node.attrs["block_size"])


def _operands_error(problem: Problem) -> float:
    """Of both operands together. That of a virtual result is the next node's to allow for."""
    return 0.0 if problem.node.ports["y"].virtual else 2 * operand_roundoff(problem.numerics)


def _own_scale(node: Node, largest_data: float) -> Recipe:
    if not node.ports["scale"].type.is_float:
        return Recipe(1, 2)
    unit = 1 / power_of_two_below(largest_data)
    return Recipe(unit / 2, 2 * unit)


def _largest_data(x: Tensor) -> float:
    return x.type.largest if x.dtype in NARROW_FLOATS else min(x.type.largest, _LARGE_IF_NOT_NARROW)


def _one_period(tensor: Tensor, inputs: Inputs, recipe: Recipe) -> Values:
    return inputs.draw(Tensor(tensor.uid, "", (min(tensor.size, PERIOD),), (1,), "float"), recipe)


def _every_code(node: Node, inputs: Inputs) -> Values:
    """The infinities and NaNs, and then any code with equal chance."""
    x, y = node.ports["x"], node.ports["y"]
    if x.dtype not in NARROW_FLOATS:
        return _one_period(x, inputs, Recipe(-_largest_data(x), _largest_data(x)))
    codes = every_code(x.dtype)
    special = codes[~np.isfinite(codes)] if y.type.is_float and y.type.bits >= 16 else codes[:0]
    codes = np.concatenate([special, codes[np.isfinite(codes)]])
    picks = _one_period(x, inputs, Recipe(0, codes.size - 1, whole=True)).astype(int)
    first = picks[: min(special.size, picks.size // 2)]
    first[:] = np.argsort(np.isnan(special), kind="stable")[: first.size]
    return np.asarray(codes[picks])


def _every_exponent(node: Node, inputs: Inputs) -> Values:
    """Factors from the smallest normal result's up to the largest that x and y leave room for."""
    x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
    highest = log2(largest_in(Numerics(), y) / (2 * _largest_data(x)))
    tiny = max(y.type.smallest_normal, DATA_TYPES["float"].smallest_normal)
    lowest = min(highest, log2(tiny))
    if node.attrs["is_negative_scale"]:
        most = _LARGEST_NEGATIVE_EXPONENT
        return _one_period(scale, inputs, Recipe(-min(highest, most), -max(lowest, -most)))
    lowest = max(lowest, log2(scale.type.smallest_normal or 1))
    highest = max(lowest, min(highest, log2(scale.type.largest) - 1))
    return np.exp2(_one_period(scale, inputs, Recipe(lowest, highest)))


REFERENCES = {"BlockScaleDequantize": Dequantize()}
