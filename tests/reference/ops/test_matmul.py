import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.graph.arrays import rounded
from hipclaim.ops.matmul import product_dims
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import FILLS
from support.bounds import assert_a_sample_equals_the_whole, passes
from support.graphs import graph_of, single, tensor
from support.references import (
    FLOATS,
    any_strides,
    assert_they_agree_on_any_fill,
    by_numpy,
    pick,
    sizes,
)

BATCH_PAIRS = ((1, 1), (3, 3), (1, 3), (2, 1), (2, 6), (4, 2))


def random_matmul(random):
    pairs = [pick(random, BATCH_PAIRS) for _ in range(random.integers(4))]
    (rows, columns), terms = sizes(random, 2, 1, 5), pick(random, (1, 7, 33, 300))
    a = (*(pair[0] for pair in pairs), rows, terms)
    b = (*(pair[1] for pair in pairs), terms, columns)
    types = ("int8", "int8", "int32") if random.random() < 0.2 else random.choice(FLOATS, 3)
    described = enumerate(zip("abc", (a, b, product_dims(a, b)), map(str, types), strict=True))
    ports = {each[0]: any_strides(random, uid, *each) for uid, each in described}
    return graph_of(single("Matmul", ports, {}))


def test_the_two_references_agree(prepared):
    random = np.random.default_rng(0)
    for seed in range(200):
        graph = random_matmul(random)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


def test_numpy_agrees_with_pytorch(torch):
    random = np.random.default_rng(1)
    for seed in range(100):
        graph = random_matmul(random)
        inputs, outputs = by_numpy(graph, seed=seed)
        a, b = map(torch.tensor, inputs.values())
        for axis, size in enumerate(graph.tensors[2].dims[:-2]):
            a, b = (each.repeat_interleave(size // each.shape[axis], axis) for each in (a, b))
        np.testing.assert_allclose(outputs[2].value, (a @ b).numpy(), atol=1e-12)


def one_by_one(a, b, sum_type=np.float32):
    return np.cumsum(a[:, :, None] * b, axis=1, dtype=sum_type)[:, -1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("terms", [1, 37, 4099])
def test_the_bound_passes_correct_kernels_alone(dtype, terms):
    graph = graph_of(matmul((5, terms), (terms, 7)).stored(dtype).graph)
    for fill in FILLS:
        assert passes(graph, fill, np.matmul)
        assert passes(graph, fill, one_by_one)
        assert not passes(graph, fill, lambda a, b: 1.03 * (a @ b))
    assert not passes(graph, "integers", lambda a, b: a[:, :-1] @ b[:-1])
    if terms > 1000:
        assert not passes(graph, "same-sign", lambda a, b: one_by_one(a, b, np.float16))


def truncating(a, b):
    """Each 16 products and the sum so far are cut to 26 bits of the largest, then added."""

    def cut(values, largest, bits):
        step = np.ldexp(1.0, np.frexp(largest)[1] - bits)
        return np.trunc(values / step) * step

    total = np.zeros((len(a), 1, b.shape[1]))
    for products in np.split(a[:, :, None] * b, len(b) // 16, axis=1):
        terms = np.concatenate([total, products], axis=1)
        total = cut(terms, np.abs(terms).max(1, keepdims=True), 26).sum(1, keepdims=True)
        total = cut(total, total, 24)
    return total[:, 0]


def test_a_long_truncated_sum_must_be_declared():
    graph = graph_of(matmul((3, 32768), (32768, 4)).stored("fp16", c="fp32").graph)
    declared = Numerics(truncated_sums=True)
    assert not passes(graph, "same-sign", truncating)
    assert all(passes(graph, fill, truncating, declared) for fill in FILLS)
    assert not passes(graph, "same-sign", lambda a, b: 0.998 * (a @ b), declared)
    assert not passes(graph, "integers", lambda a, b: a[:, :-16] @ b[:-16], declared)


def test_rounded_operands_must_be_declared():
    def narrow(a, b):
        return rounded(a, "bfloat16") @ rounded(b, "bfloat16")

    graph = graph_of(matmul((9, 130), (130, 7)).stored().graph)
    assert not passes(graph, "own", narrow)
    assert all(passes(graph, f, narrow, Numerics(rounded_operands="bfloat16")) for f in FILLS)


@pytest.mark.parametrize(
    ("a", "b", "c", "cause"),
    [
        ((3,), (3,), (1,), "needs rows and columns"),
        ((2, 3, 4), (4, 5), (2, 3, 5), "needs 3 dims"),
        ((3, 4), (5, 6), (3, 6), "must be [4, 6]"),
        ((4, 3, 4), (6, 4, 5), (6, 3, 5), "divides the other"),
        ((2, 3, 4), (6, 4, 5), (2, 3, 5), "must be [6, 3, 5]"),
    ],
)
def test_shapes_that_contradict_each_other_are_named(a, b, c, cause):
    ports = {"a": tensor(0, "a", a), "b": tensor(1, "b", b), "c": tensor(2, "c", c)}
    assert cause in parse_graph(single("Matmul", ports, {})).contradiction()


def test_a_sample_gives_what_the_whole_gives_there():
    problem = matmul((12, 1, 30, 40), (24, 5, 40, 20))
    assert_a_sample_equals_the_whole(graph_of(problem.stored().graph))
