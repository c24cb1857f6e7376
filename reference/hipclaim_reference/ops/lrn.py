"""Local response normalisation. docs/ops/lrn.md derives the bound."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim.arrays import Values
from hipclaim.engine import OPERAND_ROUNDOFF, Numerics
from hipclaim.fills import Fill
from hipclaim.graph import Node
from hipclaim.ops import Dims
from hipclaim.ops.lrn import window_area, window_axes, window_terms
from hipclaim_reference.arithmetic import Number, Precision
from hipclaim_reference.estimate import Estimate, Texture
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import Batch, Problem, Reference
from hipclaim_reference.ops._lrn_fills import recipes_for
from hipclaim_reference.sums import ROUNDING_MARGIN, SumRule, accumulator, sum_rule

SOURCE = Path(__file__).with_suffix(".hip")
_ESTIMATE_BYTES = 16
_COST_OF_AN_ELEMENT = 128
# A running sum that has lost more than this share of the scale is wrong, whatever came before.
_MOST_DRIFT = 2.0**-10


class _Formula(NamedTuple):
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
    def of(cls, problem: Problem) -> "_Formula":
        node, numerics, textures = problem.node, problem.numerics, problem.textures.values()
        size, terms = node.attrs["window_size"], window_terms(node)
        [out] = (tensor.type for tensor in node.outputs.values())
        texture = Texture(0.0, any(t.repeats for t in textures), any(t.ordered for t in textures))
        rounded = numerics.rounded_operands
        return cls(
            before=(size - 1) // 2,
            after=size // 2,
            area=float(window_area(node)),
            alpha=node.attrs["alpha"],
            beta=node.attrs["beta"],
            k=node.attrs["k"],
            operand_roundoff=OPERAND_ROUNDOFF[rounded] if rounded else 0.0,
            narrow_roundoff=out.roundoff if numerics.narrow_partial_sums else 0.0,
            drift=ROUNDING_MARGIN * terms * accumulator(node).roundoff,
            most_drift=_MOST_DRIFT,
            precision=Precision.of(node, numerics),
            # The terms carry their operands' rounding.
            rule=sum_rule(node, out, terms, [texture], replace(numerics, rounded_operands=None)),
        )

    def operand(self, known: Estimate) -> Number:
        return _widened_by_share(self.precision(known), self.operand_roundoff)

    def saved(self, number: Number) -> Number:
        """A plan with narrow partial sums may keep this in the output's type."""
        return _widened_by_share(number, self.narrow_roundoff)

    def power(self, base: Number, exponent: float) -> Number:
        return self.saved((base.log() * self.precision(exponent)).exp())

    def window_sum(self, terms: Number, axes: Dims, before: int, after: int) -> Number:
        total, squares, carried = (
            _over_windows(part, axes, before, after)
            for part in (terms.value, terms.value**2, terms.error)
        )
        return self.precision(Estimate(total, self.rule.error(total, squares) + carried))

    def drift_of(self, terms: Number, axes: Dims) -> Values:
        squares = np.where(np.isfinite(terms.value), terms.value**2, 0.0)
        return np.asarray(self.drift * np.sqrt(squares.sum(axes, keepdims=True)))

    def scale(self, x: Number, axes: Dims) -> Number:
        exact, squares = self.precision, x * x
        weight = exact(self.alpha) / exact(self.area)
        scale = exact(self.k) + weight * self.window_sum(squares, axes, self.before, self.after)
        drift = weight.value * self.drift_of(squares, axes)
        return self.saved(scale.widened(np.fmin(drift, self.most_drift * scale.value)))


class _DeviceFormula(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_longlong) for name in _Formula._fields[:2]),
        *((name, ctypes.c_double) for name in _Formula._fields[2:-2]),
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
        return {} if self.lacks(node) else recipes_for(node, fill, numerics)

    def cpu_cost(self, node: Node) -> int:
        return super().cpu_cost(node) + _COST_OF_AN_ELEMENT * sum(
            tensor.size for tensor in node.inputs.values()
        )

    def batches(self, node: Node) -> list[Batch]:
        return [
            Batch(size, dict.fromkeys(node.ports, axis))
            for axis, size in enumerate(node.ports["x"].dims)
            if axis not in window_axes(node)
        ]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        f, axes = _Formula.of(problem), window_axes(problem.node)
        x = f.operand(inputs["x"])
        scale = f.scale(x, axes)
        if "dy" not in inputs:
            return {"y": (x / f.power(scale, f.beta)).estimate}
        dy = f.operand(inputs["dy"])
        ratios = dy * x / f.power(scale, f.beta + 1)
        # The windows that hold an element are those of its own window, mirrored.
        total = f.window_sum(ratios, axes, f.after, f.before).widened(f.drift_of(ratios, axes))
        weight = f.precision(2 * f.alpha * f.beta) / f.precision(f.area)
        return {"dx": (dy / f.power(scale, f.beta) - weight * x * total).estimate}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        n, c, h, w = problem.node.ports["x"].dims
        across = window_axes(problem.node) == (1,)
        sheets = _Sheets(n, c, 1, h * w) if across else _Sheets(n * c, h, w, 1)
        f, x = _DeviceFormula(*_Formula.of(problem)), inputs["x"].merged()
        count = sheets.outer * sheets.inner

        def estimates() -> np.uint64:
            return np.uint64(gpu.scratch(_ESTIMATE_BYTES * x.size))

        squares, drifts = estimates(), np.uint64(gpu.scratch(8 * count))
        gpu.launch(SOURCE, "square", x.size, f, x, squares)
        gpu.launch_blocks(SOURCE, "drift_by_sheet", count, sheets, f, squares, drifts)
        if "dy" not in inputs:
            gpu.launch(SOURCE, "forward", x.size, sheets, f, squares, drifts, x, outputs["y"])
            return
        dy, directs, ratios = inputs["dy"].merged(), estimates(), estimates()
        gpu.launch(
            SOURCE, "backward_terms", x.size, sheets, f, squares, drifts, x, dy, directs, ratios
        )
        gpu.launch_blocks(SOURCE, "drift_by_sheet", count, sheets, f, ratios, drifts)
        gpu.launch(SOURCE, "backward", x.size, sheets, f, directs, ratios, drifts, x, outputs["dx"])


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


REFERENCES = dict.fromkeys(("LrnFwd", "LrnBwd"), Lrn())
