"""Local response normalisation. docs/internals/ops/lrn.md derives the bound."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from math import ceil, floor, ldexp, log2, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.node import Dims, Node
from hipclaim.ops.lrn import window_area, window_axes, window_terms
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.arithmetic import Number, Precision
from hipclaim_reference.bounds.estimate import Estimate, Texture
from hipclaim_reference.bounds.sums import (
    ROUNDING_MARGIN,
    SumRule,
    accumulator,
    operand_roundoff,
    sum_rule,
)
from hipclaim_reference.fills import Recipe, around, largest_in, tiny_in
from hipclaim_reference.gpu.structures import (
    ESTIMATE_BYTES,
    DevicePrecision,
    DeviceSumRule,
    Gpu,
    Result,
    View,
)
from hipclaim_reference.ops.base import Batch, Problem, Reference

# A running sum that has lost more than this share of the scale is wrong, whatever came before.
_MOST_DRIFT = 2.0**-10
SOURCE = Path(__file__).with_suffix(".hip")
_COST_OF_AN_ELEMENT = 128
_TINY = 2.0**-30
_MODERATE, _EXTREME = 2.0**6, 2.0**40
_LEAST_BITS = -12
# The fills keep x * dy, times any power of the scale that a kernel may form, within 2^±this.
_PRODUCT_BITS = 120


class Rules(NamedTuple):
    before: int
    after: int
    area: float
    alpha: float
    beta: float
    k: float
    operand_roundoff: float
    narrow_roundoff: float
    drift: float  # Of a running sum, for each unit of the root of its sheet's squared terms.
    most_drift: float
    precision: Precision
    rule: SumRule

    @classmethod
    def of(cls, problem: Problem) -> "Rules":
        node, numerics, textures = problem.node, problem.numerics, problem.textures.values()
        size, terms = node.attrs["window_size"], window_terms(node)
        [out] = (tensor.type for tensor in node.outputs.values())
        texture = Texture.mixed(textures)
        return cls(
            before=(size - 1) // 2,
            after=size // 2,
            area=float(window_area(node)),
            alpha=node.attrs["alpha"],
            beta=node.attrs["beta"],
            k=node.attrs["k"],
            operand_roundoff=operand_roundoff(numerics),
            narrow_roundoff=out.roundoff if numerics.narrow_partial_sums else 0.0,
            drift=ROUNDING_MARGIN * terms * accumulator(node).roundoff,
            most_drift=_MOST_DRIFT,
            precision=Precision.of(node, numerics),
            # The terms carry their operands' rounding.
            rule=sum_rule(node, out, terms, [texture], replace(numerics, rounded_operands=None)),
        )


class _DeviceRules(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_longlong) for name in ("before", "after")),
        *((name, ctypes.c_double) for name, kind in Rules.__annotations__.items() if kind is float),
        ("precision", DevicePrecision),
        ("rule", DeviceSumRule),
    )


class _Sheets(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_longlong) for name in ("outer", "rows", "columns", "inner"))


class Lrn(Reference):
    def lacks(self, node: Node) -> str | None:
        if not all(tensor.type.is_float for tensor in node.ports.values()):
            return "integer tensors"
        if node.attrs["k"] <= 0 or node.attrs["alpha"] < 0:
            return "a scale that need not be positive"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if self.lacks(node):
            return {}
        if fill in ("own", "integers"):
            usual = 1.0 if fill == "own" else 3.0
            size = ldexp(usual, -max(0, ceil(_excess_bits(node, 0, usual))))
            whole = fill == "integers" and size == usual
            return dict.fromkeys(node.inputs, Recipe(-size, size, whole=whole))
        if fill == "extreme":
            large = _magnitude(node, numerics, _EXTREME)
            return dict.fromkeys(node.inputs, Recipe(large / 2, large, random_sign=True))
        # Large enough for the window to weigh more than k, though alpha is usually small.
        alpha, k = node.attrs["alpha"], node.attrs["k"]
        size = _magnitude(node, numerics, min(_MODERATE, 4 * sqrt(k / alpha) if alpha else 1))
        sizes = {port: size if port == "x" else min(size, 1) for port in node.inputs}
        share = 1 if fill == "constant" else 0.5
        return {port: Recipe(share * most, most) for port, most in sizes.items()}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return {"x": around(max(tiny_in(numerics, *node.ports.values()), _TINY))}

    def cpu_cost(self, node: Node) -> int:
        elements = sum(tensor.size for tensor in node.inputs.values())
        return super().cpu_cost(node) + _COST_OF_AN_ELEMENT * elements

    def batches(self, node: Node) -> list[Batch]:
        return [
            Batch(size, dict.fromkeys(node.ports, axis))
            for axis, size in enumerate(node.ports["x"].dims)
            if axis not in window_axes(node)
        ]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        rules, axes = Rules.of(problem), window_axes(problem.node)
        x = _operand(rules, inputs["x"])
        scale = _scale(rules, x, axes)
        if "dy" not in inputs:
            return {"y": (x / _power(rules, scale, rules.beta)).estimate}
        dy = _operand(rules, inputs["dy"])
        ratios = dy * x / _power(rules, scale, rules.beta + 1)
        # The windows that hold an element are those of its own window, mirrored.
        total = _window_sum(rules, ratios, axes, rules.after, rules.before)
        total = total.widened(_drift(rules, ratios, axes))
        weight = rules.precision(2 * rules.alpha * rules.beta) / rules.precision(rules.area)
        return {"dx": (dy / _power(rules, scale, rules.beta) - weight * x * total).estimate}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        n, c, h, w = problem.node.ports["x"].dims
        across = window_axes(problem.node) == (1,)
        sheets = _Sheets(n, c, 1, h * w) if across else _Sheets(n * c, h, w, 1)
        rules, x = _DeviceRules(*Rules.of(problem)), inputs["x"].merged()
        count = sheets.outer * sheets.inner

        def estimates() -> np.uint64:
            return np.uint64(gpu.scratch(ESTIMATE_BYTES * x.size))

        squares, drifts = estimates(), np.uint64(gpu.scratch(8 * count))
        gpu.launch(SOURCE, "square", x.size, rules, x, squares)
        gpu.launch_blocks(SOURCE, "drift_by_sheet", count, sheets, rules, squares, drifts)
        if "dy" not in inputs:
            gpu.launch(SOURCE, "forward", x.size, sheets, rules, squares, drifts, x, outputs["y"])
            return
        dy, directs, ratios = inputs["dy"].merged(), estimates(), estimates()
        gpu.launch(
            SOURCE, "backward_terms", x.size, sheets, rules, squares, drifts, x, dy, directs, ratios
        )
        gpu.launch_blocks(SOURCE, "drift_by_sheet", count, sheets, rules, ratios, drifts)
        gpu.launch(
            SOURCE, "backward", x.size, sheets, rules, directs, ratios, drifts, x, outputs["dx"]
        )


def _operand(rules: Rules, known: Estimate) -> Number:
    return _widened_by_share(rules.precision(known), rules.operand_roundoff)


def _saved(rules: Rules, number: Number) -> Number:
    """A plan with narrow partial sums may keep this in the output's type."""
    return _widened_by_share(number, rules.narrow_roundoff)


def _power(rules: Rules, base: Number, exponent: float) -> Number:
    return _saved(rules, (base.log() * rules.precision(exponent)).exp())


def _window_sum(rules: Rules, terms: Number, axes: Dims, before: int, after: int) -> Number:
    total, squares, carried = (
        _over_windows(part, axes, before, after)
        for part in (terms.value, terms.value**2, terms.error)
    )
    return rules.precision(Estimate(total, rules.rule.error(total, squares) + carried))


def _drift(rules: Rules, terms: Number, axes: Dims) -> Values:
    squares = np.where(np.isfinite(terms.value), terms.value**2, 0.0)
    return np.asarray(rules.drift * np.sqrt(squares.sum(axes, keepdims=True)))


def _scale(rules: Rules, x: Number, axes: Dims) -> Number:
    number, squares = rules.precision, x * x
    weight = number(rules.alpha) / number(rules.area)
    scale = number(rules.k) + weight * _window_sum(rules, squares, axes, rules.before, rules.after)
    drift = weight.value * _drift(rules, squares, axes)
    return _saved(rules, scale.widened(np.fmin(drift, rules.most_drift * scale.value)))


def _widened_by_share(number: Number, share: float) -> Number:
    return number.widened(share * np.abs(number.value)) if share else number


def _over_windows(values: Values, axes: Dims, before: int, after: int) -> Values:
    for axis in axes:
        line = values.swapaxes(0, axis)
        sums = line.copy(order="K")
        for step in range(1, min(before + 1, len(line))):
            sums[step:] += line[:-step]
        for step in range(1, min(after + 1, len(line))):
            sums[:-step] += line[step:]
        values = sums.swapaxes(0, axis)
    return values


def _magnitude(node: Node, numerics: Numerics, limit: float) -> float:
    """The largest power of two up to `limit` that suits as the size of x and of dy, or else 1."""
    limit = min(limit, largest_in(numerics, *node.inputs.values()) / 2)
    sizes = (2.0**bits for bits in range(floor(log2(limit)), _LEAST_BITS - 1, -1))
    return next((size for size in sizes if _stays_in_range(node, numerics, size)), 1.0)


def _stays_in_range(node: Node, numerics: Numerics, size: float) -> bool:
    """Whether inputs from half of `size` to `size` give normal numbers, on the way too."""
    beta, out, scales = node.attrs["beta"], _output_type(node), _scale_bits(node, size / 2, size)
    powers = max(map(abs, scales)) * max(abs(beta) + 1, 2 * abs(beta))
    if powers + 2 * abs(log2(size)) > _PRODUCT_BITS or _excess_bits(node, size / 2, size) > 0:
        return False
    # Such a plan may keep sums, scales and their powers in the output's type.
    widest = max(powers, log2(window_terms(node) * size**2))
    if numerics.narrow_partial_sums and widest > log2(out.largest / 16):
        return False
    return bool(min(log2(size / 4) - beta * bits for bits in scales) >= log2(out.smallest_normal))


def _scale_bits(node: Node, least: float, most: float) -> tuple[float, float]:
    """The logarithms of the lowest and the highest scale, for magnitudes of x in this range."""
    alpha, k = node.attrs["alpha"], node.attrs["k"]
    return log2(k + alpha * least**2 / window_area(node)), log2(k + alpha * most**2)


def _excess_bits(node: Node, least: float, most: float) -> float:
    """How far a result may pass the output type's range, with room for a gradient's sum."""
    beta: float = node.attrs["beta"]
    gain = max(-beta * bits for bits in _scale_bits(node, least, most))
    return gain + log2(most * (8 + 8 * abs(beta))) - log2(_output_type(node).largest)


def _output_type(node: Node) -> DataType:
    return next(iter(node.outputs.values())).type


REFERENCES = dict.fromkeys(("LrnFwd", "LrnBwd"), Lrn())
