"""Dequantizing block-scaled values. docs/internals/ops/block-scale.md has its fills and bound."""

import ctypes
from collections.abc import Mapping
from math import log
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.ops.block_scale import block_dims
from hipclaim.suite.metadata import Fill
from hipclaim.util.limits import MAX_RANK
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import is_stored_wider, operand_roundoff
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import DevicePrecision, Gpu, Result, View
from hipclaim_reference.ops import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.block_scale import fills

SOURCE = Path(__file__).with_name("kernels.hip")


class _Blocks(ctypes.Structure):
    _fields_ = (("size", ctypes.c_longlong * MAX_RANK),)


class Dequantize(Reference):
    is_elementwise = True

    def lacks(self, node: Node) -> str | None:
        has_int4 = any(tensor.dtype == "int4" for tensor in node.ports.values())
        return "int4 tensors, whose signs are not specified" if has_int4 else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return fills.recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Values]:
        return {} if is_stored_wider(node) else fills.edges(node, numerics, seed)

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return ("x",) if node.attrs["is_negative_scale"] else ("x", "scale")

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        return fills.derived(node, fill, inputs)

    def batches(self, node: Node) -> list[Batch]:
        pairs = enumerate(zip(node.ports["x"].dims, _blocks(node), strict=True))
        return [
            Batch(size // block, dict.fromkeys(node.ports, axis))
            for axis, (size, block) in pairs
            if size % block == 0
        ]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node = problem.node
        number = Precision.of(node, problem.numerics)
        pairs = zip(node.ports["x"].dims, _blocks(node), strict=True)
        places = np.ix_(*(np.arange(size) // block for size, block in pairs))
        scale = inputs["scale"]
        data = number(inputs["x"])
        factor = number(Estimate(scale.value[places], scale.error[places]))
        if node.attrs["is_negative_scale"]:
            factor = (-factor * number(log(2))).exp()
        size = np.abs(factor.value)
        factor = factor.widened(np.where(size < number.tiny, size, 0.0))
        value, error = (data * factor).estimate
        is_normal = (value == 0) | (np.abs(value) >= number.tiny)
        exact = (data.error + factor.error == 0) & (value.astype(np.float32) == value) & is_normal
        exact |= np.isnan(data.value) & (data.error == 0)
        rounding = np.where(np.isfinite(value), _operands_error(problem) * np.abs(value), 0.0)
        return {"y": Estimate(value, np.where(exact, 0.0, error) + rounding)}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node = problem.node
        gpu.launch(
            SOURCE,
            "dequantize",
            node.ports["y"].size,
            inputs["x"],
            inputs["scale"],
            outputs["y"],
            _Blocks(_blocks(node)),
            np.int32(bool(node.attrs["is_negative_scale"])),
            DevicePrecision(*Precision.of(node, problem.numerics)),
            np.float64(_operands_error(problem)),
        )


def _blocks(node: Node) -> Dims:
    return block_dims(node.ports["x"].dims, node.attrs["block_size"])


def _operands_error(problem: Problem) -> float:
    """Of both operands together. That of a virtual result is the next node's to allow for."""
    return 0.0 if problem.node.ports["y"].virtual else 2 * operand_roundoff(problem.numerics)


REFERENCES = {"BlockScaleDequantize": Dequantize()}
