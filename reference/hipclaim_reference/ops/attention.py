"""Attention, forward and backward."""

import ctypes
from collections.abc import Mapping
from math import gcd, prod
from pathlib import Path

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.graph.ragged import ROWS, sequence_axis
from hipclaim.ops.attention import PAGES, Band, features, score_dims
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import (
    ESTIMATE_BYTES,
    DevicePrecision,
    DeviceSumRule,
    Gpu,
    Result,
    View,
)
from hipclaim_reference.ops import attention_fills, attention_numpy
from hipclaim_reference.ops.attention_numpy import Rules, attribute_scale, output_rule
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference
from hipclaim_reference.ragged import SIDES

_BATCH, _HEAD, _QUERY = range(3)  # Axes.
_PER_HEAD = ("q", "k", "v", "o", "do", "stats", "dq", "dk", "dv", "rng_dump")
# A score passes through many arrays, unlike a multiply-add in a product of matrices.
_COST_OF_A_SCORE = 128
# With few queries, the copies of k and v for each head are most of NumPy's memory.
_COST_OF_A_COPY = 64
SOURCE = Path(__file__).with_suffix(".hip")
_BESIDE_A_DUMP = {"dropout_scale", "dropout_scale_inv", "max", "sum_exp", "amax_s", "amax_o"}
_MATRICES = ("q", "k", "v", "o", "do")
_INEXACT_BYTES = 32  # The size of `Inexact`.
_MOST_LINES, _MOST_LINE_BYTES = 1024, 2**28


class Attention(Reference):
    has_inner_operands = True
    takes_ragged = True

    def lacks(self, node: Node) -> str | None:
        ports, band = node.ports, Band.of(node.attrs)
        least_bits = 16 if "do" in ports else 8
        for port in (port for port in (*_PER_HEAD, "attn_mask") if port in ports):
            if ports[port].type.precision < 2 or ports[port].type.bits < least_bits:
                return f"{port} of type {ports[port].dtype}"
        if sequence_axis(ports.values()) != ROWS:
            return "ragged tensors whose dims are [B, S, H, D]"
        packable = {*SIDES["seq_len_q"], *SIDES["seq_len_kv"], *PAGES.values()}
        packable -= {port for port, table in PAGES.items() if table in ports}
        for port in (port for port in ports if ports[port].ragged and port not in packable):
            return f"a ragged {port}"
        if node.attrs["alibi_mask"] and (band.right != 0 or band.bottom_right):
            return "ALiBi but no top-left causal mask"
        is_seeded = node.attrs["dropout_probability"] is not None and "dropout_mask" not in ports
        if "rng_dump" in ports and (not is_seeded or ports["rng_dump"].virtual):
            return "an rng_dump that is virtual, or beside no dropout by seed"
        if "dropout" in features(node) and not ports.keys() & {"dropout_mask", "rng_dump"}:
            return "dropout whose mask is neither given nor dumped to rng_dump"
        return None

    def lacks_kernels(self, node: Node) -> str | None:
        used = _other_features(node)
        if "seq_len_q" in node.ports:  # A ragged tensor's dense copy is then an ordinary input.
            used = [name for name in used if name != "ragged"]
        if any(tensor.type.is_small_float for tensor in node.ports.values()):
            used.append("fp8")
        return ", ".join(used).replace("_", " ") or None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return {} if self.lacks(node) else attention_fills.recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        return {} if self.lacks(node) else attention_fills.edges(node, numerics)

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        return {} if self.lacks(node) else attention_fills.derived(node, fill, inputs)

    def cpu_cost(self, node: Node) -> int:
        batches, heads, _, keys = dims = score_dims(node)
        cost = super().cpu_cost(node) + _COST_OF_A_SCORE * prod(dims)
        if self.lacks_kernels(node):
            cost += _COST_OF_A_COPY * batches * heads * keys * node.ports["v"].dims[3]
        return cost

    def batches(self, node: Node) -> list[Batch]:
        if _other_features(node):
            return []
        mask = node.ports["attn_mask"].dims if "attn_mask" in node.ports else ()
        found = []
        for axis, split in _splits_of_scores(node).items():
            mask_axis = axis + len(mask) - 4
            if mask_axis >= 0 and mask[mask_axis] > 1:
                masks = _along(node, ("attn_mask", "dbias"), mask_axis)
                found.append(Batch(split.count, {**split.axes, **masks}))
            elif "dbias" not in node.ports:  # It sums along each axis that the mask lacks.
                found.append(split)
        return found


def _other_features(node: Node) -> list[str]:
    """All but plain dropout by seed, which both the kernels and a sample take."""
    is_plain = "rng_dump" in node.ports and not node.ports.keys() & _BESIDE_A_DUMP
    taken = ("dropout", "extra_outputs") if is_plain else ()
    return [name for name in features(node) if name not in taken]


def _splits_of_scores(node: Node) -> dict[int, Batch]:
    """By the axis of the scores, as if there were no mask."""
    ports, dims = node.ports, score_dims(node)
    head_groups = gcd(ports["k"].dims[_HEAD], ports["v"].dims[_HEAD])
    splits = {_HEAD: Batch(head_groups, _along(node, _PER_HEAD, _HEAD))}
    lengths = {port: ports[port] for port in SIDES if port in ports}
    if all(tensor.size == dims[_BATCH] for tensor in lengths.values()):
        axes = {port: tensor.dims.index(tensor.size) for port, tensor in lengths.items()}
        splits[_BATCH] = Batch(dims[_BATCH], _along(node, _PER_HEAD, _BATCH) | axes)
    band = Band.of(node.attrs)
    if "do" not in ports and not lengths and band.left is None and band.right is None:
        splits[_QUERY] = Batch(dims[_QUERY], _along(node, ("q", "o", "stats", "rng_dump"), _QUERY))
    return splits


def _along(node: Node, ports: tuple[str, ...], axis: int) -> dict[str, int]:
    return {port: axis for port in ports if port in node.ports}


class Forward(Attention):
    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return attention_numpy.forward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        *rows, keys = score_dims(problem.node)
        count, lines = _lines(gpu, prod(rows), 2 * keys)
        rule = DeviceSumRule(*output_rule(problem, "o"))
        results = outputs["o"], outputs.get("stats", Result())
        attention = _attention(problem, inputs, gpu)
        gpu.launch_blocks(SOURCE, "attend", count, attention, rule, lines, *results)
        if dump := outputs.get("rng_dump"):
            gpu.launch(SOURCE, "copy_mask", dump.size, attention, dump)


class Backward(Attention):
    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return attention_numpy.backward(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        dims, attention = score_dims(problem.node), _attention(problem, inputs, gpu)
        attention.has_special_gaps = any(
            problem.textures[port].special for port in ("v", "o", "do")
        )
        attention.deltas = gpu.scratch(ESTIMATE_BYTES * prod(dims[:3]))
        gpu.launch(SOURCE, "find_deltas", prod(dims[:3]), attention)
        for port, result in outputs.items():
            if port == "rng_dump":
                gpu.launch(SOURCE, "copy_mask", result.size, attention, result)
                continue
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
        *((port, View) for port in ("attn_mask", "scale", *SIDES, "stats", "rng_dump")),
        ("deltas", ctypes.c_void_p),
        ("attribute_scale", ctypes.c_double),
        *((name, ctypes.c_int64) for name in ("batches", "heads", "queries", "keys")),
        *((name, ctypes.c_int64) for name in Band._fields),
        ("over_k", DeviceSumRule),
        ("over_v", DeviceSumRule),
        ("precision", DevicePrecision),
        *((name, ctypes.c_double) for name in ("operand", "weight", "weight_floor")),
        ("has_special_gaps", ctypes.c_int64),
        ("has_dropout", ctypes.c_int64),
        ("dropout_scale", ctypes.c_double),
    )


def _attention(problem: Problem, inputs: Mapping[str, View], gpu: Gpu) -> _Attention:
    node = problem.node
    dims, band = score_dims(node), Band.of(node.attrs)
    unlimited = dims[2] + dims[3]
    left, right = (
        unlimited if bound is None else min(bound, unlimited) for bound in (band.left, band.right)
    )
    kept = 1 - (node.attrs["dropout_probability"] or 0)
    attention = _Attention(
        has_dropout=kept < 1,
        dropout_scale=kept and 1 / kept,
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


REFERENCES = {"Sdpa": Forward(), "SdpaBackward": Backward()}
