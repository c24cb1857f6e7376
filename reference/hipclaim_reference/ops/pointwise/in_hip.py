"""The pointwise launch, and the twins of the structures in kernels.hip."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

from hipclaim.ops.pointwise import ARITY
from hipclaim_reference.gpu.structures import DevicePrecision, Gpu, Result, View
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.pointwise.rules import (
    Accumulation,
    Parameters,
    Reading,
    accumulation_of,
    parameters_of,
    precision_of,
    reading_of,
)

SOURCE = Path(__file__).with_name("kernels.hip")
# In the order of `enum Mode`.
MODES = sorted(ARITY)


class _DeviceOperand(ctypes.Structure):
    _fields_ = (
        ("view", View),
        *((name, ctypes.c_double) for name in (*Reading._fields, *Accumulation._fields)),
    )


class _DeviceFunction(ctypes.Structure):
    _fields_ = (
        ("precision", DevicePrecision),
        *((name, ctypes.c_double) for name in Parameters._fields),
        ("mode", ctypes.c_int),
        ("arity", ctypes.c_int),
    )


def launch(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
    node = problem.node
    mode, out = node.attrs["operation"], node.ports["out_0"]
    views = {port: view.broadcast(out.dims) for port, view in inputs.items()}
    if mode == "gen_index":
        steps = [int(axis == node.attrs["axis"]) for axis in range(len(out.dims))]
        views["in_0"] = View.of(0, "double", out.dims, steps)
    operands = [
        _DeviceOperand(
            views[port].merged(), *reading_of(node, port), *accumulation_of(problem, port)
        )
        for port in sorted(views)
    ]
    function = _DeviceFunction(
        DevicePrecision(*precision_of(problem)),
        *parameters_of(node),
        MODES.index(mode),
        len(operands),
    )
    operands += [_DeviceOperand()] * (3 - len(operands))
    gpu.launch(SOURCE, "pointwise", out.size, function, *operands, outputs["out_0"])
