"""A reduction's launches, and the twins of the structures in kernels.hip."""

import ctypes
from collections.abc import Mapping
from math import isqrt
from pathlib import Path

import numpy as np

from hipclaim.ops.reduction import MODES
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.gpu.structures import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.reduction.rules import Limits, limits_of, rule_of, terms_of

SOURCE = Path(__file__).with_name("kernels.hip")
_PART_BYTES = 64
_BUSY_THREADS = 2**16


class _DeviceLimits(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_double) for name in Limits._fields)


class _DeviceRules(ctypes.Structure):
    _fields_ = (
        ("sum", DeviceSumRule),
        ("limits", _DeviceLimits),
        ("precision", DevicePrecision),
        ("mode", ctypes.c_longlong),
        ("terms", ctypes.c_longlong),
        ("parts", ctypes.c_longlong),
    )


def launch(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
    node, rows = problem.node, problem.node.ports["out"].size
    kept = [axis for axis, size in enumerate(node.ports["out"].dims) if size > 1]
    x, terms = inputs["in"].with_first(kept).merged(), terms_of(node)
    # One thread joins a row's parts, so there are about as many as each has terms.
    parts = max(1, min(isqrt(terms), _BUSY_THREADS // rows))
    rules = _DeviceRules(
        DeviceSumRule(*rule_of(problem)),
        _DeviceLimits(*limits_of(problem)),
        DevicePrecision(*Precision.of(node, problem.numerics)),
        MODES.index(node.attrs["mode"]),
        terms,
        parts,
    )
    scratch = np.uint64(gpu.scratch(rows * parts * _PART_BYTES) if parts > 1 else 0)
    if parts > 1:
        gpu.launch(SOURCE, "reduce_parts", rows * parts, x, rules, scratch)
    gpu.launch(SOURCE, "reduce_rows", rows, x, rules, scratch, outputs["out"])
