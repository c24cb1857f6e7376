"""Pointwise functions."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from pathlib import Path

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.pointwise import ARITY
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate, Texture
from hipclaim_reference.bounds.sums import is_stored_wider
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import DevicePrecision, Gpu, Result, View
from hipclaim_reference.ops import pointwise_fills, pointwise_numpy
from hipclaim_reference.ops.base import Batch, Problem, Reference
from hipclaim_reference.ops.pointwise_curves import Parameters
from hipclaim_reference.ops.pointwise_numpy import (
    GIVES_INTEGERS,
    KEEPS_INTEGERS,
    LINEAR,
    Accumulation,
    Intake,
    accumulation_of,
    intake_of,
    parameters_of,
    precision_of,
)

SOURCE = Path(__file__).with_suffix(".hip")
# In the order of `enum Mode`.
MODES = sorted(ARITY)
_EXP_OVERFLOWS = 88, 710


class _DeviceOperand(ctypes.Structure):
    _fields_ = (
        ("view", View),
        *((name, ctypes.c_double) for name in (*Intake._fields, *Accumulation._fields)),
    )


class _DeviceFunction(ctypes.Structure):
    _fields_ = (
        ("precision", DevicePrecision),
        *((name, ctypes.c_double) for name in Parameters._fields),
        ("mode", ctypes.c_int),
        ("arity", ctypes.c_int),
    )


class Pointwise(Reference):
    is_elementwise = True

    def lacks(self, node: Node) -> str | None:
        mode, parameters = node.attrs["operation"], Parameters.of(node.attrs)
        if mode.startswith("softplus") and parameters.beta == 0:
            return "a softplus_beta of 0"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        return pointwise_fills.recipes(node, fill, numerics)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Values]:
        tables, mode = pointwise_fills.tables(node, numerics, seed), node.attrs["operation"]
        if not is_stored_wider(node):
            return tables
        if mode == "exp":
            past_fp32, past_fp64 = _EXP_OVERFLOWS
            return {port: x + past_fp64 * (x > past_fp32) for port, x in tables.items()}
        return {} if mode in ("add", "sub", "mul", "div", "add_square") else tables

    def fused_edges(self, node: Node, numerics: Numerics) -> Mapping[str, Recipe]:
        return pointwise_fills.beside_a_sum(node, numerics)

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return tuple(node.inputs) if node.attrs["operation"] in (*LINEAR, "abs") else ()

    def scales(self, node: Node) -> bool:
        return node.attrs["operation"] in ("mul", "div")

    def texture(self, problem: Problem, usual: Texture) -> Texture:
        node, textures = problem.node, problem.textures
        mode = node.attrs["operation"]
        terms = max(texture.terms for texture in textures.values()) if mode in LINEAR else 1
        others = [node.ports[port] for port, texture in textures.items() if texture.step < 1]
        if mode.startswith(GIVES_INTEGERS) or (mode in KEEPS_INTEGERS and not others):
            return replace(usual, step=1.0, terms=terms)
        # A few small integers have a few images, whose sums are not exact.
        is_few = all(tensor.size == 1 for tensor in others)
        return replace(usual, repeats=usual.repeats or is_few or _copies(node), terms=terms)

    def batches(self, node: Node) -> list[Batch]:
        dims = node.ports["out_0"].dims
        counted = node.attrs["axis"] if node.attrs["operation"] == "gen_index" else None
        batches = []
        for from_end in range(1, len(dims) + 1):
            axes = {
                port: len(tensor.dims) - from_end
                for port, tensor in node.ports.items()
                if len(tensor.dims) >= from_end and tensor.dims[-from_end] == dims[-from_end]
            }
            if axes["out_0"] != counted:
                batches.append(Batch(dims[-from_end], axes))
        return batches

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return pointwise_numpy.evaluate(problem, inputs)

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node = problem.node
        mode, out = node.attrs["operation"], node.ports["out_0"]
        views = {port: view.broadcast(out.dims) for port, view in inputs.items()}
        if mode == "gen_index":
            steps = [int(axis == node.attrs["axis"]) for axis in range(len(out.dims))]
            views["in_0"] = View.of(0, "double", out.dims, steps)
        operands = [
            _DeviceOperand(
                views[port].merged(), *intake_of(node, port), *accumulation_of(problem, port)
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


def _copies(node: Node) -> bool:
    """Whether many results may be one number other than 0: a clip, or a broadcast input's."""
    mode, parameters = node.attrs["operation"], Parameters.of(node.attrs)
    size = node.ports["out_0"].size
    stretched = [tensor.size < size for port, tensor in node.inputs.items() if port != "in_2"]
    if mode == "relu_fwd" and (parameters.lo != 0 or parameters.hi < inf):
        return True
    return any(stretched) if mode in ("max_op", "min_op", "binary_select") else all(stretched)


REFERENCES = {"Pointwise": Pointwise()}
