"""Reductions."""

import ctypes
from collections.abc import Mapping
from math import isqrt
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.reduction import MODES
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import DevicePrecision, DeviceSumRule, Gpu, Result, View
from hipclaim_reference.ops import reduction_fills, reduction_numpy
from hipclaim_reference.ops.base import Batch, Inputs, Problem, Reference
from hipclaim_reference.ops.reduction_numpy import Limits, limits_of, rule_of, terms_of

SOURCE = Path(__file__).with_suffix(".hip")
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


class Reduction(Reference):
    def lacks(self, node: Node) -> str | None:
        return "the mode not_set" if node.attrs["mode"] == "not_set" else None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        recipe = reduction_fills.recipe(node, fill, numerics)
        return {"in": recipe} if recipe else {}

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        recipe = reduction_fills.edge_recipe(node, numerics)
        return {"in": recipe} if recipe else {}

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return ("in",) if node.attrs["mode"] in ("add", "avg", "norm1") else ()

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        values = reduction_fills.planted(node, fill, inputs)
        return {} if values is None else {"in": values}

    def batches(self, node: Node) -> list[Batch]:
        sizes = enumerate(node.ports["out"].dims)
        return [Batch(size, dict.fromkeys(node.ports, axis)) for axis, size in sizes if size > 1]

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return {"out": reduction_numpy.evaluate(problem, inputs["in"])}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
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


REFERENCES = {"Reduction": Reduction()}
