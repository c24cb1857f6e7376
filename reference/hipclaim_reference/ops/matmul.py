"""Batched products of matrices."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.graph.tensor import strides_for
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.sums import SumRule, sum_of_products, sum_rule
from hipclaim_reference.fills import Recipe, factor_recipes
from hipclaim_reference.gpu.packing import Padded
from hipclaim_reference.gpu.structures import DeviceSumRule, Gpu, Result, View
from hipclaim_reference.gpu.tiles import Contraction, Loop, Tiling, is_large
from hipclaim_reference.ops.base import Batch, Problem, Reference

SOURCE = Path(__file__).with_suffix(".hip")
# With this many terms for each output there is, a thread for each would leave a GPU idle.
_TERMS_FOR_A_BLOCK = 4


class Matmul(Reference):
    may_be_transformed = True  # By Strassen's algorithm, for one.

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if fill == "own":
            return {}
        a, b, c = (node.ports[port] for port in "abc")
        return dict(zip("ab", factor_recipes(fill, a.dims[-1], a, b, c, numerics), strict=True))

    def special_ports(self, node: Node) -> tuple[str, ...]:
        return "a", "b"

    def batches(self, node: Node) -> list[Batch]:
        dims = node.ports["c"].dims
        rows, columns = len(dims) - 2, len(dims) - 1
        found = [
            Batch(dims[rows], dict.fromkeys("ac", rows)),
            Batch(dims[columns], dict.fromkeys("bc", columns)),
        ]
        for axis in range(rows):
            sizes = {port: t.dims[axis] for port, t in node.ports.items() if t.dims[axis] > 1}
            if sizes:
                found.append(Batch(min(sizes.values()), dict.fromkeys(sizes, axis)))
        return found

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        return {"c": sum_of_products(_product, inputs["a"], inputs["b"], _rule(problem))}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        a, b, c = (problem.node.ports[port] for port in "abc")
        args = (inputs["a"], inputs["b"], outputs["c"], DeviceSumRule(*_rule(problem)))
        tiling = _tiling(a.dims, b.dims, c.dims) if is_large(gpu, c.size, a.dims[-1]) else None
        after_tiles = np.int32(tiling is not None and tiling.run(gpu, *args))
        if a.dims[-1] >= _TERMS_FOR_A_BLOCK * c.size:
            gpu.launch_blocks(SOURCE, "matmul_by_blocks", c.size, *args, after_tiles)
        else:
            gpu.launch(SOURCE, "matmul_by_threads", c.size, *args, after_tiles)


@lru_cache(maxsize=64)
def _tiling(a: Dims, b: Dims, c: Dims) -> Tiling | None:
    in_a, in_b, in_c = map(strides_for, (a, b, c))
    batches = []
    for axis, size in enumerate(c[:-2]):
        # Each entry of the operand that has fewer meets several of the other's.
        fewer = min(a[axis], b[axis])
        steps = in_a[axis] * (a[axis] // fewer), in_b[axis] * (b[axis] // fewer)
        batches.append(Loop(fewer, *steps, in_c[axis] * (size // fewer)))
        steps = in_a[axis] * (a[axis] > fewer), in_b[axis] * (b[axis] > fewer)
        batches.append(Loop(size // fewer, *steps, in_c[axis]))
    contraction = Contraction(
        groups=batches,
        rows=[Loop(c[-2], a=in_a[-2], out=in_c[-2])],
        columns=[Loop(c[-1], b=1, out=1)],
        terms=[Loop(a[-1], a=1, b=in_b[-2])],
    )
    return Tiling.of(Padded(a), Padded(b), [contraction])


def _product(a: Values, b: Values) -> Values:
    for axis, (left, right) in enumerate(zip(a.shape[:-2], b.shape[:-2], strict=True)):
        if 1 < left < right:
            a = np.repeat(a, right // left, axis)
        elif 1 < right < left:
            b = np.repeat(b, left // right, axis)
    return a @ b


def _rule(problem: Problem) -> SumRule:
    node, factors = problem.node, list(problem.textures.values())
    out = node.ports["c"].type
    return sum_rule(node, out, node.ports["a"].dims[-1], factors, problem.numerics).stored_in(out)


REFERENCES = {"Matmul": Matmul()}
