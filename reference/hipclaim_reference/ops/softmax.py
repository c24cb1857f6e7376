"""Softmax's GPU reference. NumPy's is its formula. docs/internals/ops/user.md has both bounds."""

import ctypes
from collections.abc import Mapping
from math import inf, log
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim.ops.softmax import softmax
from hipclaim_reference.bounds.derive import UNDERFLOW
from hipclaim_reference.bounds.estimate import narrowing_roundoff
from hipclaim_reference.bounds.narrowing import TF32
from hipclaim_reference.bounds.noise import APPROXIMATE_ABSOLUTE, APPROXIMATE_RELATIVE
from hipclaim_reference.bounds.setting import Setting
from hipclaim_reference.bounds.sums import NARROW_MARGIN, operand_roundoff
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops.base import Batch, Problem
from hipclaim_reference.ops.user import UserReference
from hipclaim_reference.sample import CHEAP, UNAFFORDABLE

SOURCE = Path(__file__).with_suffix(".hip")


class _Rules(ctypes.Structure):
    """See softmax.hip."""

    _fields_ = tuple(
        (name, ctypes.c_double)
        for name in (
            *("unit", "underflow", "operand", "operand_bits", "truncation"),
            *("approximate", "approximate_floor"),
            *("narrow", "narrow_sums", "narrow_tiny", "narrow_largest"),
            *("repeats", "has_few_values", "is_ordered", "is_narrow_case", "is_special", "base"),
        )
    )


class Softmax(UserReference):
    def sole_cpu_cost(self, node: Node, numerics: Numerics) -> int:
        # The formula's bound on what an inexact input does can be the tighter one.
        return UNAFFORDABLE if node.ports["p"].virtual or numerics.rounded_operands else CHEAP

    def lacks_kernels(self, node: Node) -> str | None:
        if not all(t.type.is_float and t.type.bits >= 16 for t in node.outputs.values()):
            return "an output that is no float of 16 bits or more"
        return None

    def batches(self, node: Node) -> list[Batch]:
        sizes = enumerate(node.ports["p"].dims[:-1])
        return [Batch(size, dict.fromkeys(node.ports, axis)) for axis, size in sizes if size > 1]

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        p = problem.node.ports["p"]
        results = (outputs.get(port, Result()) for port in ("s", "stats"))
        arguments = inputs["p"].merged(), np.int64(p.dims[-1]), _rules(problem), *results
        gpu.launch_blocks(SOURCE, "softmax", p.size // p.dims[-1], *arguments)


def _rules(problem: Problem) -> _Rules:
    numerics = problem.numerics
    setting = Setting.of(problem.node, numerics, problem.textures)
    rules = _Rules(
        unit=setting.accumulator.roundoff,
        underflow=UNDERFLOW,
        approximate=APPROXIMATE_RELATIVE * numerics.approximate_functions,
        approximate_floor=APPROXIMATE_ABSOLUTE * numerics.approximate_functions,
        narrow_largest=inf,
        repeats=setting.texture.repeats,
        has_few_values=setting.has_few_values,
        is_ordered=setting.texture.ordered,
        is_narrow_case=setting.narrow is not None,
        is_special=setting.texture.special,
        base=log(2) if problem.node.attrs["stats_use_log2"] else 1,
    )
    if name := numerics.rounded_operands:
        rules.operand = operand_roundoff(numerics)
        rules.truncation = rules.operand * (name == "tf32")
        rules.operand_bits = (TF32 if name == "tf32" else DATA_TYPES[name]).precision
    if narrow := setting.narrow:
        roundoff = narrowing_roundoff(narrow, numerics)
        rules.narrow = roundoff * numerics.narrow_intermediates
        rules.narrow_sums = NARROW_MARGIN * roundoff * numerics.narrow_partial_sums
        rules.narrow_tiny = narrow.smallest_normal
        if numerics.narrow_intermediates:
            rules.narrow_largest = narrow.largest
    return rules


REFERENCES = {"Softmax": Softmax(softmax)}
