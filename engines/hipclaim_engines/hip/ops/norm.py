"""Batch, layer and RMS normalisation: x as a matrix, with a statistic for each row."""

import ctypes
from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from hipclaim import Buffer, Declined, Device, Node, Plan, Target
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.launch import Kernels, parts_for
from hipclaim_engines.hip.matrix import Matrix, Operand

_BATCH = (
    "BatchnormInferenceAttributes",
    "BatchnormInferenceAttributesVarianceExt",
    "BatchnormAttributes",
    "BatchnormBackwardAttributes",
)
_LAYER = ("LayernormAttributes", "LayernormBackwardAttributes")
_RMS = ("RMSNormAttributes", "RMSNormBackwardAttributes")
NODE_TYPES = (*_BATCH, *_LAYER, *_RMS)
# A row of this many elements or fewer is one thread's work.
_SHORT_ROW = 48
_PAIR_BYTES = 8

# The ports in the order of the structures in norm.hip.
_SOURCE = ("x", "mean", "variance", "inv_variance", "epsilon")
_RUNNING = (
    "momentum",
    "prev_running_mean",
    "prev_running_variance",
    "next_running_mean",
    "next_running_variance",
)


class _Source(ctypes.Structure):
    _fields_ = tuple((port, Matrix) for port in _SOURCE)


class _Running(ctypes.Structure):
    _fields_ = tuple((port, Matrix) for port in _RUNNING)


class _Shape(ctypes.Structure):
    _fields_ = (
        ("rows", ctypes.c_int64),
        ("columns", ctypes.c_int64),
        ("is_centred", ctypes.c_bool),
        ("has_row_parameters", ctypes.c_bool),
        ("has_given_statistics", ctypes.c_bool),
        ("has_short_rows", ctypes.c_bool),
    )


def check(node: Node, target: Target) -> None:
    if node.type in _BATCH and node.attrs.get("peer_stats"):
        raise Declined("peer_stats: statistics shared among GPUs")
    if node.type in _RMS and "dy" in node.ports and "inv_rms" not in node.ports:
        raise Declined("a backward pass with no inv_rms")
    check_floats(node)


def _row_axes(node: Node) -> Sequence[int]:
    """They count the statistics. Scale and bias vary along them, or along all the others."""
    x, columns = node.ports["x"].dims, node.ports["scale"].size
    if node.type in _LAYER:
        return range(len(x) - node.attrs["normalized_dim_count"])
    if node.type in _RMS:
        return range(next(axis for axis in range(1, len(x)) if prod(x[axis:]) == columns))
    return (1,)


def build(node: Node, device: Device) -> Plan:
    x, row_axes = node.ports["x"], _row_axes(node)
    is_centred, has_row_parameters = node.type not in _RMS, node.type in _BATCH
    rows = prod(x.dims[axis] for axis in row_axes)
    columns = x.size // rows
    is_given = bool(node.inputs.keys() & {"variance", "inv_variance", "inv_rms"})
    shape = _Shape(rows, columns, is_centred, has_row_parameters, is_given, columns <= _SHORT_ROW)
    kernels = Kernels(device, __file__)
    name = "norm_backward" if "dy" in node.ports else "norm_forward"
    by_row = (
        kernels.over(name, rows) if shape.has_short_rows else kernels.over_rows(name, rows, columns)
    )
    # Every other tensor is a flat list: one row.
    operands = {
        port.replace("inv_rms", "inv_variance"): Operand(
            tensor, tensor.dims, row_axes if port in ("x", "y", "dy", "dx") else ()
        )
        for port, tensor in node.ports.items()
    }
    unused = Operand(None, (), ())

    def matrices(buffers: Mapping[int, Buffer], *ports: str) -> list[Matrix]:
        return [operands.get(port, unused).within(buffers) for port in ports]

    def source(buffers: Mapping[int, Buffer]) -> _Source:
        return _Source(*matrices(buffers, *_SOURCE))

    def forward(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        running = _Running(*matrices(buffers, *_RUNNING))
        by_row([shape, source(buffers), *matrices(buffers, "scale", "bias", "y"), running])

    if "dy" not in node.ports:
        return Plan(forward)

    parts = parts_for(columns, rows)
    sum_parts = kernels.over("sum_column_parts", columns * parts)
    join_parts = kernels.over("join_column_parts", columns)

    def backward(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        gradients = matrices(buffers, "dscale", "dbias")
        others = matrices(buffers, "dy", "scale", "dx")
        by_row([shape, source(buffers), *others, *gradients, workspace])
        if not has_row_parameters:
            sums = ctypes.c_void_p(workspace.address + rows * _PAIR_BYTES)
            sum_parts([shape, *matrices(buffers, "x", "dy"), workspace, np.int64(parts), sums])
            join_parts([shape, np.int64(parts), sums, *gradients])

    pairs = 0 if has_row_parameters else rows + columns * parts
    return Plan(backward, workspace_bytes=pairs * _PAIR_BYTES)
