"""Declarations that reach past one node's formula."""

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.graph.arrays import rounded
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_runner.case.compare import shares_of_bound
from support.bounds import passes
from support.graphs import graph_of
from support.references import assert_references_agree, by_numpy

NARROW, HALF = Numerics(narrow_partial_sums=True), Numerics(rounded_operands="half")
BIASED = matmul((20, 600), (600, 30)).then(pointwise("add", (20, 30), (1, 30)), in_0="c")


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_a_fused_sum_may_be_split_in_the_final_type_if_that_is_declared(dtype):
    graph = graph_of(BIASED.stored(dtype).graph)

    def kernel(a, b, bias):
        total = 0
        for part in np.split(np.arange(600), 3):
            total = rounded(total + rounded(np.float64(a[:, part] @ b[part]), dtype), dtype)
        return total + bias

    assert not passes(graph, "own", kernel)
    assert all(passes(graph, fill, kernel, NARROW) for fill in FILLS)
    assert not passes(graph, "integers", lambda a, b, bias: a[:, 1:] @ b[1:] + bias, NARROW)


def test_operands_may_underflow_fp16_if_they_are_rounded_to_it():
    graph = graph_of(matmul((500, 3), (3, 2)).stored().graph)
    (a, b), out = by_numpy(graph)[0].values(), graph.outputs[0]
    a = rounded(1e-6 * a, "float")
    textures = dict.fromkeys((0, 1), Texture())
    wanted = evaluate.on_cpu(graph, {0: a, 1: b}, textures, HALF)[out.uid]
    got = rounded(a, "half") @ rounded(b, "half")
    assert shares_of_bound(got, *wanted, out.type).max() <= 1
    assert shares_of_bound(1.2 * got, *wanted, out.type).max() > 1


def test_the_references_agree(prepared):
    assert_references_agree(prepared, graph_of(BIASED.stored("bf16").graph), numerics=NARROW)
    # Many of these products are too small for fp16, and some of the inputs.
    dims = (40_000, 1)
    product = pointwise("mul", dims, dims).then(matmul(dims, (1, 1)), a="out_0")
    for problem in (product, matmul(dims, (1, 1))):
        assert_references_agree(prepared, graph_of(problem.stored("padded").graph), numerics=HALF)
