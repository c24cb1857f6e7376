"""The norms' launches, and the twins of the structures in kernels.hip."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hipclaim.graph.node import Node
from hipclaim.ops._norm import LIKE_X
from hipclaim_reference.gpu.structures import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops.norm.rules import DEFAULT_EPSILON, Rules, norm_of

SOURCE = Path(__file__).with_name("kernels.hip")
# The sizes of `Statistics` and `RowSums`.
_STATISTICS_BYTES, _ROW_SUMS_BYTES = 48, 32
_SUM_RULES = ("mean", "variance", "gradient", "dscale", "dbias")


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


def launch(
    node: Node, rules: Rules, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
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


def _held_by(node: Node, port: str) -> str:
    """RMSNorm has its own name for the inverse root."""
    return "inv_rms" if port == "inv_variance" and "inv_rms" in node.ports else port
