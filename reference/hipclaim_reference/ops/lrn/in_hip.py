"""LRN's launches, and the twins of the structures in kernels.hip."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hipclaim.ops.lrn import window_axes
from hipclaim_reference.gpu.structures import (
    ESTIMATE_BYTES,
    DevicePrecision,
    DeviceSumRule,
    Gpu,
    Result,
    View,
)
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.lrn.rules import Rules

SOURCE = Path(__file__).with_name("kernels.hip")


class _DeviceRules(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_longlong) for name in ("before", "after")),
        *((name, ctypes.c_double) for name, kind in Rules.__annotations__.items() if kind is float),
        ("precision", DevicePrecision),
        ("rule", DeviceSumRule),
    )


class _Sheets(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_longlong) for name in ("outer", "rows", "columns", "inner"))


def launch(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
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
    gpu.launch(SOURCE, "backward", x.size, sheets, rules, directs, ratios, drifts, x, outputs["dx"])
