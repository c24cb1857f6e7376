"""Every norm's references: x as a matrix, with a statistic for each row."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from pathlib import Path

import numpy as np

from hipclaim.arrays import Values
from hipclaim.engine import OPERAND_ROUNDOFF, Numerics
from hipclaim.fills import Fill
from hipclaim.graph import Node
from hipclaim.ops import Dims
from hipclaim.ops._norm import LIKE_X, PARAMETERS, SCALARS, Norm
from hipclaim_reference.arithmetic import Precision
from hipclaim_reference.estimate import Estimate, Texture
from hipclaim_reference.fills import Recipe, constant
from hipclaim_reference.gpu import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import Batch, Problem, Reference
from hipclaim_reference.ops._norm_bounds import DEFAULT_EPSILON, Rules, backward, forward
from hipclaim_reference.ops._norm_fills import norm_recipes
from hipclaim_reference.sums import SumRule, accumulator, start_share, sum_rule

SOURCE = Path(__file__).with_suffix(".hip")
# NumPy makes some dozens of passes over x.
_COST_OF_AN_ELEMENT = 64
# The sizes of `Statistics` and `RowSums` in _norm.hip.
_STATISTICS_BYTES, _ROW_SUMS_BYTES = 48, 32
_SUM_RULES = ("mean", "variance", "gradient", "dscale", "dbias")


@dataclass(frozen=True)
class NormReference(Reference):
    own: Mapping[str, Recipe]  # Upstream's default ranges, but for epsilon.
    is_centred: bool = True
    has_row_parameters: bool = False

    def lacks(self, node: Node) -> str | None:
        if node.attrs.get("peer_stats"):
            return "peer_stats"
        if "dy" in node.ports and not self.is_centred and "inv_rms" not in node.ports:
            return "no inv_rms"
        if not all(tensor.type.is_float for tensor in node.ports.values()):
            return "integer tensors"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {**self.own, "epsilon": constant(DEFAULT_EPSILON)}
        return norm_recipes(node, fill, numerics, _op(node).matrix(node)[1], self.is_centred)

    def normalises(self, node: Node) -> bool:
        return "dy" not in node.ports

    def scales(self, node: Node) -> bool:
        return self.normalises(node) and "mean" in node.inputs

    def cpu_cost(self, node: Node) -> int:
        return _COST_OF_AN_ELEMENT * super().cpu_cost(node)

    def batches(self, node: Node) -> list[Batch]:
        if "dy" in node.ports and not self.has_row_parameters:
            return []  # dx joins a row's elements, and dscale a column's.
        x, batches = node.ports["x"].dims, []
        shared = SCALARS if self.has_row_parameters else (*SCALARS, *PARAMETERS)
        split = {port: t.dims for port, t in node.ports.items() if port not in shared}
        long_axes = [axis for axis in _op(node).row_axes(node) if x[axis] > 1]
        for place, axis in enumerate(long_axes):
            axes = {
                port: axis if port in LIKE_X else [a for a, n in enumerate(dims) if n > 1][place]
                for port, dims in split.items()
            }
            batches.append(Batch(x[axis], axes))
        return batches

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node = problem.node
        rows, shape = _op(node).row_axes(node), _op(node).matrix(node)
        order = [*rows, *(axis for axis in range(len(node.ports["x"].dims)) if axis not in rows)]
        matrices = {
            port: Estimate(*(self._as_matrix(port, part, order, shape) for part in known))
            for port, known in inputs.items()
        }
        results = (backward if "dy" in inputs else forward)(self._rules(problem), matrices)
        return {
            port: Estimate(
                *(_as_tensor(node, port, part, order) for part in results[port].estimate)
            )
            for port in node.outputs
        }

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node, rules = problem.node, self._rules(problem)
        x, row_axes = node.ports["x"], _op(node).row_axes(node)
        rows, columns = _op(node).matrix(node)
        norm = _DeviceNorm(
            DevicePrecision(*rules.precision),
            *(DeviceSumRule(*getattr(rules, name)) for name in _SUM_RULES),
            rules.folding,
            rules.drift,
            rows,
            columns,
            self.is_centred,
            self.has_row_parameters,
            rules.is_one_pass,
            gpu.scratch(rows * _STATISTICS_BYTES),
        )
        views = {
            port: (view.with_first(row_axes) if port in LIKE_X else view).merged()
            for port, view in inputs.items()
        }

        def read(*ports: str) -> list[View]:
            return [views.get(_held_by(node, port), View()) for port in ports]

        def written(*ports: str) -> list[Result]:
            return [outputs.get(_held_by(node, port), Result()) for port in ports]

        if views.keys() & {"variance", "inv_variance", "inv_rms"}:
            given = read("mean", "variance", "inv_variance", "epsilon")
            gpu.launch(SOURCE, "take_statistics", rows, norm, *given)
        else:
            default = np.float64(DEFAULT_EPSILON)
            gpu.launch_blocks(SOURCE, "measure_rows", rows, norm, *read("x", "epsilon"), default)
        order = View.logical_order(x.dims).with_first(row_axes).merged()
        if "dy" in inputs:
            sums = ctypes.c_void_p(gpu.scratch(rows * _ROW_SUMS_BYTES))
            common = (norm, *read("x", "dy", "scale"), sums)
            gpu.launch_blocks(SOURCE, "sum_rows", rows, *common)
            gpu.launch(SOURCE, "input_gradient", x.size, *common, order, *written("dx"))
            args = (norm, *read("x", "dy"), sums, *written("dscale", "dbias"))
            gpu.launch_blocks(SOURCE, "parameter_gradients", node.ports["dscale"].size, *args)
            return
        operands = read("x", "scale", "bias")
        gpu.launch(SOURCE, "normalize", x.size, norm, *operands, order, *written("y"))
        if len(outputs) > 1:
            running = read("momentum", "prev_running_mean", "prev_running_variance")
            results = written("mean", "inv_variance", "next_running_mean", "next_running_variance")
            gpu.launch(SOURCE, "store_statistics", rows, norm, *running, *results)

    def _as_matrix(self, port: str, values: Values, order: list[int], shape: Dims) -> Values:
        if port in LIKE_X:
            return values.transpose(order).reshape(shape)
        by_column = port in PARAMETERS and not self.has_row_parameters
        return values.reshape((1, -1) if by_column else (-1, 1))

    def _rules(self, problem: Problem) -> Rules:
        node, numerics = problem.node, problem.numerics
        rows, columns = _op(node).matrix(node)
        main = "dx" if "dy" in node.ports else "y"

        def rule(port: str, terms: int, *factors: Texture) -> SumRule:
            out = node.ports.get(port, node.ports[main]).type
            return sum_rule(node, out, terms, factors, numerics)

        # A kernel may scale each term before it sums them, so only dbias need be exact.
        x, dy = (problem.textures.get(port, Texture()) for port in ("x", "dy"))
        scaled_x, scaled_dy = (Texture(0.0, of.repeats, of.ordered) for of in (x, dy))
        # Whole numbers less their mean are a few inexact values that recur.
        deviation = Texture(0.0, x.repeats or x.step > 0, x.ordered)
        terms = columns if self.has_row_parameters else rows
        precision = Precision.of(node, numerics)
        operand = OPERAND_ROUNDOFF[numerics.rounded_operands] if numerics.rounded_operands else 0
        started = start_share(node, node.ports["x"].type, x, numerics) if self.scales(node) else 0
        return Rules(
            precision,
            mean=rule(main, columns, scaled_x),
            variance=_of_squares(rule(main, columns, deviation, deviation), node, columns),
            gradient=rule(main, columns, scaled_dy, scaled_x),
            dscale=rule("dscale", terms, scaled_dy, scaled_x),
            dbias=rule("dbias", terms, dy),
            folding=2 * (precision.operation + operand) + started,
            drift=2 if x.ordered else 2 / sqrt(columns),
            is_centred=self.is_centred,
            has_row_parameters=self.has_row_parameters,
            is_one_pass=self.is_centred and numerics.one_pass_variance,
        )


class _DeviceNorm(ctypes.Structure):
    _fields_ = (
        ("precision", DevicePrecision),
        *((name, DeviceSumRule) for name in _SUM_RULES),
        ("folding", ctypes.c_double),
        ("drift", ctypes.c_double),
        ("rows", ctypes.c_longlong),
        ("columns", ctypes.c_longlong),
        ("is_centred", ctypes.c_bool),
        ("has_row_parameters", ctypes.c_bool),
        ("is_one_pass", ctypes.c_bool),
        ("statistics", ctypes.c_void_p),
    )


def _op(node: Node) -> Norm:
    assert isinstance(node.op, Norm)
    return node.op


def _of_squares(rule: SumRule, node: Node, terms: int) -> SumRule:
    """A long sum of squares has two errors that do not cancel as they add up."""
    worst = terms * accumulator(node).roundoff
    # A narrow x has few values, and each rounds the same way whenever it comes.
    recurring = 2 * worst / sqrt(2 ** (node.ports["x"].type.precision - 1))
    # Squares crowd near zero, where they are lost whole.
    absorbed = worst * sqrt(worst) / 4
    return rule._replace(per_value=rule.per_value + recurring + absorbed)


def _held_by(node: Node, port: str) -> str:
    """RMSNorm has its own name for the inverse root."""
    return "inv_rms" if port == "inv_variance" and "inv_rms" in node.ports else port


def _as_tensor(node: Node, port: str, matrix: Values, order: list[int]) -> Values:
    dims = node.ports[port].dims
    if port not in LIKE_X:
        return matrix.reshape(dims)
    back = [order.index(axis) for axis in range(len(dims))]
    return matrix.reshape([dims[axis] for axis in order]).transpose(back)
