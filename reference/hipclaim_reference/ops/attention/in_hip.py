"""Attention's launches, and the twins of the structures in kernels.hip."""

import ctypes
from collections.abc import Mapping
from math import prod
from pathlib import Path

from hipclaim.ops.attention import Band, score_dims
from hipclaim_reference.gpu.structures import (
    ESTIMATE_BYTES,
    DevicePrecision,
    DeviceSumRule,
    Gpu,
    Result,
    View,
)
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.attention.rules import LENGTHS, Rules, attribute_scale, output_rule

SOURCE = Path(__file__).with_name("kernels.hip")
_MATRICES = ("q", "k", "v", "o", "do")
_INEXACT_BYTES = 32  # The size of `Inexact`.
_MOST_LINES, _MOST_LINE_BYTES = 1024, 2**28


def forward(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
    *rows, keys = score_dims(problem.node)
    count, lines = _lines(gpu, prod(rows), 2 * keys)
    rule = DeviceSumRule(*output_rule(problem, "o"))
    results = outputs["o"], outputs.get("stats", Result())
    gpu.launch_blocks(
        SOURCE, "attend", count, _attention(problem, inputs, gpu), rule, lines, *results
    )


def backward(
    problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
    dims, attention = score_dims(problem.node), _attention(problem, inputs, gpu)
    attention.has_special_gaps = any(problem.textures[port].special for port in ("v", "o", "do"))
    attention.deltas = gpu.scratch(ESTIMATE_BYTES * prod(dims[:3]))
    gpu.launch(SOURCE, "find_deltas", prod(dims[:3]), attention)
    for port, result in outputs.items():
        own = problem.node.ports[port].dims
        common = attention, DeviceSumRule(*output_rule(problem, port))
        if port == "dbias":
            shape = View.logical_order((1,) * (4 - len(own)) + own)
            gpu.launch(SOURCE, "gradient_dbias", result.size, *common, shape, result)
        else:
            count, lines = _lines(gpu, prod(own[:3]), prod(dims) // prod(own[:3]))
            gpu.launch_blocks(SOURCE, f"gradient_{port}", count, *common, lines, result)


class _Matrices(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("heads", ctypes.c_int64), ("size", ctypes.c_int64))


class _Attention(ctypes.Structure):
    _fields_ = (
        *((port, _Matrices) for port in _MATRICES),
        *((port, View) for port in ("attn_mask", "scale", *LENGTHS, "stats")),
        ("deltas", ctypes.c_void_p),
        ("attribute_scale", ctypes.c_double),
        *((name, ctypes.c_int64) for name in ("batches", "heads", "queries", "keys")),
        *((name, ctypes.c_int64) for name in Band._fields),
        ("over_k", DeviceSumRule),
        ("over_v", DeviceSumRule),
        ("precision", DevicePrecision),
        *((name, ctypes.c_double) for name in ("operand", "weight", "weight_floor")),
        ("has_special_gaps", ctypes.c_int64),
    )


def _attention(problem: Problem, inputs: Mapping[str, View], gpu: Gpu) -> _Attention:
    node = problem.node
    dims, band = score_dims(node), Band.of(node.attrs)
    unlimited = dims[2] + dims[3]
    left, right = (
        unlimited if bound is None else min(bound, unlimited) for bound in (band.left, band.right)
    )
    attention = _Attention(
        attribute_scale=attribute_scale(node),
        **dict(zip(("batches", "heads", "queries", "keys"), dims, strict=True)),
        **Band(left, right, band.bottom_right)._asdict(),
        **Rules.of(problem)._asdict(),
    )
    for port, view in inputs.items():
        if port in _MATRICES:
            data = gpu.scratch(ESTIMATE_BYTES * view.size)
            gpu.launch(SOURCE, "unpack", view.size, view, ctypes.c_void_p(data))
            setattr(attention, port, _Matrices(data, view.dims[1], view.dims[3]))
        elif hasattr(attention, port):
            setattr(attention, port, view.broadcast(dims) if port == "attn_mask" else view)
    return attention


def _lines(gpu: Gpu, rows: int, terms: int) -> tuple[int, ctypes.c_void_p]:
    """How many blocks may run, and room for each to keep the terms of one row."""
    count = max(1, min(rows, _MOST_LINES, _MOST_LINE_BYTES // (terms * _INEXACT_BYTES)))
    return count, ctypes.c_void_p(gpu.scratch(count * terms * _INEXACT_BYTES))
