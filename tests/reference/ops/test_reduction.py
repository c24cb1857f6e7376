from functools import partial

import numpy as np
import pytest

from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.ops.reduction import MODES, reduced_axes
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture
from support.bounds import assert_a_sample_equals_the_whole, passes
from support.graphs import graph_of, single, tensor
from support.references import (
    FLOATS,
    PLAIN,
    any_strides,
    assert_they_agree_on_any_fill,
    assert_unrounded_or_nearest,
    by_numpy,
    pick,
    sizes,
)


def rows(mode, dtype="float", dims=(6, 4099), **types):
    return graph_of(reduction(mode, dims, (1,)).stored(dtype, **types).graph)


def random_reduction(random, mode):
    x = list(sizes(random, random.integers(1, 5), 1, 4))
    y = [pick(random, (1, size)) for size in x]
    axis = random.integers(len(x))
    x[axis], y[axis] = pick(random, (2, 5, 67)), 1
    types = ("int8", "int32") if random.random() < 0.1 else random.choice(FLOATS, 2).tolist()
    ports = {
        "in": any_strides(random, 0, "x", x, types[0]),
        "out": any_strides(random, 1, "y", y, types[1]),
    }
    return graph_of(single("Reduction", ports, {"mode": mode}))


@pytest.mark.parametrize("mode", MODES)
def test_the_two_references_agree(prepared, mode):
    random = np.random.default_rng(MODES.index(mode))
    fused = matmul((5, 3), (3, 9)).then(reduction(mode, (5, 9), (1,)), x="c")
    graphs = [random_reduction(random, mode) for _ in range(50)]
    for seed, graph in enumerate(graphs + [graph_of(fused.stored().graph)] * 8):
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


@pytest.mark.parametrize("mode", MODES)
def test_numpy_agrees_with_pytorch(torch, mode):
    norm = torch.linalg.vector_norm
    reduce = {
        "add": torch.sum,
        "avg": torch.mean,
        "min": torch.amin,
        "max": torch.amax,
        "amax": partial(norm, ord=np.inf),
        "norm1": partial(norm, ord=1),
        "norm2": norm,
        "mul": torch.prod,
        "mul_no_zeros": lambda x, dim: x.masked_fill(x == 0, 1).prod(dim),
    }[mode]
    random = np.random.default_rng(20)
    for seed in range(25):
        graph = random_reduction(random, mode)
        inputs, outputs = by_numpy(graph, pick(random, FILLS), seed=seed)
        axes, out = reduced_axes(graph.nodes[0]), graph.tensors[1]
        x = torch.tensor(inputs[0]).movedim(axes, tuple(range(-len(axes), 0)))
        wanted = reduce(x.reshape(out.size, -1), dim=1).numpy()
        wanted = wanted if out.type.is_float else np.trunc(wanted)
        assert_unrounded_or_nearest(outputs[1], wanted, out, rtol=1e-11, atol=1e-13)


def one_by_one(function, x, **options):
    return function.accumulate(x, axis=1, **options)[:, -1]


def as_a_tree(function, x):
    while x.shape[1] > 1:
        half = x.shape[1] // 2
        x = np.hstack([function(x[:, :half], x[:, half : 2 * half]), x[:, 2 * half :]])
    return x[:, 0]


def emulated(mode, x, fold=as_a_tree):
    if mode in ("mul", "mul_no_zeros"):
        return fold(np.multiply, x if mode == "mul" else np.where(x == 0, 1, x))
    x = abs(x) if mode in ("amax", "norm1") else x * x if mode == "norm2" else x
    if mode in ("min", "max", "amax"):
        return fold(np.minimum if mode == "min" else np.maximum, x)
    total = fold(np.add, x)
    return np.sqrt(total) if mode == "norm2" else total / x.shape[1] if mode == "avg" else total


def largest_first(function, x):
    return one_by_one(function, np.take_along_axis(x, np.argsort(-abs(x)), axis=1))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", MODES)
def test_the_bound_passes_correct_kernels_alone(mode, dtype):
    folds = [as_a_tree, one_by_one, *[largest_first] * mode.startswith("mul")]
    for terms in (2, 64, 4099):
        graph = rows(mode, dtype, (6, terms))
        for fill in FILLS:
            for fold in folds:
                assert passes(graph, fill, partial(emulated, mode, fold=fold)), (terms, fill, fold)
            if fill != "edges":  # Its results may all overflow, or be flushed.
                assert not passes(graph, fill, lambda x: 1.03 * emulated(mode, x)), (terms, fill)
        for kept in (np.s_[:, 1:], np.s_[:, :-1]):
            lossy = partial(lambda kept, x: emulated(mode, x[kept]), kept)
            assert not all(passes(graph, fill, lossy) for fill in FILLS), (terms, kept)


@pytest.mark.parametrize("mode", ["add", "avg", "norm1", "norm2", "mul"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_one_long_chain_of_fp32_operations_passes(mode, dtype):
    graph = rows(mode, dtype, (2, 60013), y="fp32")
    assert all(passes(graph, fill, partial(emulated, mode, fold=one_by_one)) for fill in FILLS)


@pytest.mark.parametrize(
    ("mode", "dtype", "fill", "kernel"),
    [
        ("max", "half", "same-sign", lambda x: x.max(1, initial=0)),
        ("min", "half", "same-sign", lambda x: x.min(1, initial=0)),
        ("max", "bfloat16", "extreme", lambda x: x.max(1, initial=-1e30)),
        ("min", "float", "extreme", lambda x: x.min(1, initial=65504)),
        ("amax", "float", "extreme", lambda x: abs(x).max(1, initial=1e-30)),
        ("amax", "half", "same-sign", lambda x: abs(x.max(1))),
        ("norm2", "half", "extreme", lambda x: np.sqrt(np.float16((x * x).sum(1)))),
        ("avg", "half", "extreme", lambda x: np.float16(x.sum(1)) / x.shape[1]),
        ("add", "bfloat16", "same-sign", partial(one_by_one, np.add, dtype=np.float16)),
        ("mul", "half", "own", partial(one_by_one, np.multiply, dtype=np.float16)),
        ("mul_no_zeros", "half", "integers", lambda x: x.prod(1)),
        ("mul_no_zeros", "float", "constant", lambda x: x[:, 0]),
        ("mul", "float", "extreme", partial(emulated, "mul_no_zeros")),
    ],
)
def test_each_fill_finds_its_fault(mode, dtype, fill, kernel):
    assert not passes(rows(mode, dtype, (16, 4099)), fill, kernel)


@pytest.mark.parametrize(
    ("mode", "terms", "right"),
    [
        ("mul", [2.0**100, 2.0**100, 2.0**-100], None),
        ("mul", [2.0**-100, 2.0**-100, 2.0**100], 0),
        ("norm2", [2.0**70, 1, 1], None),
        ("norm2", [2.0**-80, 0, 0], 0),
        ("max", [1, np.nan, 2], None),
    ],
)
def test_what_may_overflow_is_undefined_and_what_may_underflow_may_be_zero(mode, terms, right):
    inputs = {0: np.array([terms])}
    value, bound = evaluate.on_cpu(rows(mode, dims=(1, 3)), inputs, {0: Texture()}, PLAIN)[1]
    assert np.isinf(bound) if right is None else 0 < abs(value - right) <= bound < 1e-7


@pytest.mark.parametrize(
    ("y", "cause"),
    [((4,), "needs 2 dims"), ((2, 1), "must be [4, 1]"), ((4, 6), "nothing is reduced")],
)
def test_shapes_that_contradict_each_other_are_named(y, cause):
    ports = {"in": tensor(0, "x", (4, 6)), "out": tensor(1, "y", y)}
    assert cause in parse_graph(single("Reduction", ports, {"mode": "add"})).contradiction()


def test_a_sample_gives_what_the_whole_gives_there():
    problem = reduction("norm2", (70, 30, 90), (1,))
    assert_a_sample_equals_the_whole(graph_of(problem.stored().graph))
