"""Every norm's references: x as a matrix, with a statistic for each row."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.ops._norm import LIKE_X, PARAMETERS, SCALARS
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe, constant
from hipclaim_reference.gpu.structures import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import norm_fills, norm_numpy
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.norm_numpy import (
    DEFAULT_EPSILON,
    has_given_mean,
    norm_of,
    rules_for,
)

SOURCE = Path(__file__).with_suffix(".hip")
# The sizes of `Statistics` and `RowSums`.
_STATISTICS_BYTES, _ROW_SUMS_BYTES = 48, 32
_SUM_RULES = ("mean", "variance", "gradient", "dscale", "dbias")
# NumPy makes some dozens of passes over x.
_COST_OF_AN_ELEMENT = 64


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


def _held_by(node: Node, port: str) -> str:
    """RMSNorm has its own name for the inverse root."""
    return "inv_rms" if port == "inv_variance" and "inv_rms" in node.ports else port


@dataclass(frozen=True)
class NormReference(Reference):
    own: Mapping[str, Recipe]  # Upstream's default ranges, but for epsilon.
    is_centred: bool = True
    has_row_parameters: bool = False
    has_inner_operands = True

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
        return norm_fills.recipes(
            node, fill, numerics, norm_of(node).matrix(node)[1], self.is_centred
        )

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return norm_fills.edges(node, numerics)

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        return norm_fills.planted(
            node, fill, inputs, norm_of(node).matrix(node)[1], self.is_centred
        )

    def normalises(self, node: Node) -> bool:
        return "dy" not in node.ports

    def scales(self, node: Node) -> bool:
        return has_given_mean(node)

    def cpu_cost(self, node: Node) -> int:
        return _COST_OF_AN_ELEMENT * super().cpu_cost(node)

    def batches(self, node: Node) -> list[Batch]:
        if "dy" in node.ports and not self.has_row_parameters:
            return []  # dx joins a row's elements, and dscale a column's.
        x, batches = node.ports["x"].dims, []
        shared = SCALARS if self.has_row_parameters else (*SCALARS, *PARAMETERS)
        split = {port: t.dims for port, t in node.ports.items() if port not in shared}
        long_axes = [axis for axis in norm_of(node).row_axes(node) if x[axis] > 1]
        for place, axis in enumerate(long_axes):
            # The other tensors may have dims of 1 anywhere, so only their long axes count.
            axes = {
                port: axis if port in LIKE_X else _long_axes(dims)[place]
                for port, dims in split.items()
            }
            batches.append(Batch(x[axis], axes))
        return batches

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        rules = rules_for(problem, self.is_centred, self.has_row_parameters)
        return norm_numpy.evaluate(problem.node, rules, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        rules = rules_for(problem, self.is_centred, self.has_row_parameters)
        node = problem.node
        x, row_axes = node.ports["x"], norm_of(node).row_axes(node)
        rows, columns = norm_of(node).matrix(node)
        norm = _DeviceNorm(
            DevicePrecision(*rules.precision),
            *(DeviceSumRule(*getattr(rules, name)) for name in _SUM_RULES),
            rules.folding,
            rules.drift,
            rows,
            columns,
            rules.is_centred,
            rules.has_row_parameters,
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


def _long_axes(dims: Dims) -> list[int]:
    return [axis for axis, size in enumerate(dims) if size > 1]
