"""Bounds carried from node to node: through random chains, and the suite's own fused graphs."""

import numpy as np
import pytest

from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.batchnorm import (
    batchnorm_backward,
    batchnorm_inference,
    batchnorm_training,
)
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.ops.lrn import lrn
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise, with_scalar
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.ops.resample import pooling
from hipclaim.authoring.ops.rmsnorm import rmsnorm, rmsnorm_backward
from hipclaim.authoring.problem import between
from hipclaim.graph.arrays import rounded
from hipclaim.ops.pointwise import ARITY
from hipclaim.ops.registry import op_named
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import FILLS, parse_metadata
from hipclaim.suite.suite import Suite
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture, exact
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.sample import sample_of
from hipclaim_runner.case.compare import shares_of_bound
from hipclaim_runner.case.inputs import sources_for
from support.bounds import passes
from support.graphs import graph_of
from support.hip_engine import assert_verified
from support.paths import PROJECT
from support.references import (
    DECLARATIONS,
    FLOATS,
    PLAIN,
    assert_references_agree,
    by_numpy,
    on_case,
    pick,
    sizes,
)

ACTIVATIONS = [mode for mode in ARITY if mode.endswith("_fwd")] + ["abs", "neg", "erf", "sin"]
BINARY = [mode for mode in ARITY if mode.endswith("_bwd")]
BINARY += ["add", "sub", "mul", "div", "add_square", "max_op", "min_op"]
CHAINS = 40


def any_link(random, x):
    """A problem that takes a tensor of these dims, and the operand that does."""
    other = tuple(pick(random, (1, size)) for size in x)
    passing, axis = pick(random, ("baked", "runtime", "tensor")), int(random.integers(4))
    mode = pick(random, BINARY)
    functions = [
        (pointwise(pick(random, ACTIVATIONS), x), "in_0"),
        (pointwise(mode, x, other), "in_0"),
        (pointwise(mode, x, x), "in_0" if mode == "div" else "in_1"),
        (pointwise("binary_select", x, other, x), "in_0"),
        (with_scalar(pick(random, ("add", "mul")), x, 0.3, passing), "in_0"),
    ]
    others = [
        (convolution("ConvolutionFwd", x, 4, 3, pad=1), "x"),
        (convolution("ConvolutionBwd", (x[0], 3, *x[2:]), x[1], 3, pad=1), "dy"),
        (pooling(pick(random, ("max", "avgincl")), x, 3, pad=1), "x"),
        (matmul(x, (*x[:2], x[3], 6)), "a"),
        (reduction(pick(random, ("add", "avg", "max", "norm2")), x, (axis % 3,)), "x"),
        (lrn("LrnFwd", pick(random, ("across", "within")), x, 3, alpha=0.5), "x"),
        (attention("Sdpa", x, causal=bool(axis % 2)), pick(random, "qkv")),
        (pick(random, (batchnorm_inference, batchnorm_training, layernorm, rmsnorm))(x), "x"),
        (pick(random, (batchnorm_backward, layernorm_backward, rmsnorm_backward))(x), "dy"),
    ]
    return pick(random, pick(random, (functions, others)))


def random_chain(seed):
    random = np.random.default_rng(seed)
    dtype = pick(random, FLOATS)
    problem, _ = any_link(random, (*sizes(random, 2, 2, 4), *sizes(random, 2, 5, 8)))
    types = {}
    for _ in range(random.integers(1, 4)):
        last = problem.steps[-1]
        link = last.ports[op_named(last.op).outputs[0]]
        following, port = any_link(random, problem.operands[link].dims)
        problem = problem.then(following, **{port: link})
        if random.random() < 0.2:
            problem = problem.keeping(link)
        types[link] = pick(random, ("float", dtype))
    layout = pick(random, ("channels_first", "channels_last", "padded"))
    return graph_of(problem.stored(f"{dtype} {layout}", **types).graph)


def node_by_node(graph, inputs):
    """A perfect engine, which rounds between nodes to the declared types."""
    known = dict(inputs)
    for node in graph.nodes:
        problem = Problem(node, dict.fromkeys(node.inputs, Texture()), PLAIN)
        operands = {port: exact(known[tensor.uid]) for port, tensor in node.inputs.items()}
        with np.errstate(all="ignore"):
            results = evaluate.reference_of(node).on_cpu(problem, operands)
        for port, tensor in node.outputs.items():
            value = np.broadcast_to(results[port].value, tensor.dims)
            known[tensor.uid] = rounded(value, tensor.dtype)
    return known


def worst_share(got, estimate, tensor):
    return shares_of_bound(rounded(got, tensor.dtype), *estimate, tensor.type).max()


def assert_bounds_are_fair_and_tight(case):
    """Rounding between nodes passes, and so does none; 1.03 times any one output does not."""
    graph, unnoticed = case.graph, set(case.graph.outputs)
    for fill in FILLS:
        inputs, outputs = on_case(case, fill)
        narrow = node_by_node(graph, inputs)
        for tensor in graph.outputs:
            estimate = outputs[tensor.uid]
            assert worst_share(estimate.value, estimate, tensor) <= 1
            assert worst_share(narrow[tensor.uid], estimate, tensor) <= 1, (fill, tensor.label)
            if worst_share(1.03 * estimate.value, estimate, tensor) > 1:
                unnoticed.discard(tensor)
    assert not unnoticed


@pytest.mark.parametrize("seed", range(CHAINS))
def test_a_random_chain_is_judged_alike_by_both_references(prepared, seed):
    graph = random_chain(seed)
    assert_references_agree(prepared, graph, numerics=DECLARATIONS[seed % len(DECLARATIONS)])
    assert assert_verified(prepared, Case("test", graph)).references == ("gpu", "cpu")


@pytest.mark.parametrize("seed", range(CHAINS))
def test_a_random_chains_bounds(seed):
    assert_bounds_are_fair_and_tight(Case("test", random_chain(seed)))


def test_the_bounds_of_the_suites_fused_graphs():
    entries = Suite.find(PROJECT).entries()
    cases = [e.load() for e in entries if e.test.startswith("quick") and "Pointwise" in e.test]
    fused = [case for case in cases if len(case.graph.nodes) > 1]
    assert len(fused) > 50
    for case in fused:
        assert_bounds_are_fair_and_tight(case)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("bias", ["usual", "large", "baked"])
def test_a_kernel_may_start_its_sum_from_the_bias(dtype, bias):
    conv, y = convolution("ConvolutionFwd", (1, 600, 1, 50), 8, 1), (1, 8, 1, 50)
    add = {
        "usual": pointwise("add", y, (8, 1, 1)),
        "large": pointwise("add", y, (8, 1, 1)).filled("large", in_1=between(-9000, 9000)),
        "baked": with_scalar("add", y, 0.3),
    }[bias]
    draft = conv.then(add, in_0="y").then(pointwise("relu_fwd", y), in_0="out_0").stored(dtype)
    graph = graph_of(draft.graph)
    case = Case("test", graph, parse_metadata(draft.metadata, graph, ""))
    (out,) = graph.outputs
    for fill in FILLS:
        inputs, outputs = on_case(case, fill)
        x, w, start = (values.astype(np.float32) for values in inputs.values())
        total = np.broadcast_to(start, y).copy()
        for channel in range(600):
            total += x[0, channel] * w[:, channel]
        assert worst_share(np.maximum(total, 0), outputs[out.uid], out) <= 1, fill


def test_rounding_a_virtual_tensor_below_its_declared_type_fails():
    conv = convolution("ConvolutionFwd", (2, 5, 9, 7), 7, 3)
    problem = conv.then(pointwise("add", (2, 7, 7, 5), (7, 1, 1)), in_0="y")
    declared, narrower = (graph_of(problem.stored("fp16", y=y).graph) for y in ("fp32", "fp16"))
    inputs, outputs = by_numpy(declared, "own")
    (out,) = declared.outputs
    got = node_by_node(narrower, inputs)[out.uid]
    assert worst_share(got, outputs[out.uid], out) > 1


def one_by_one(terms):
    return np.cumsum(terms, axis=-1, dtype=np.float32)[..., -1:]


ROWS = (3, 40_000)


@pytest.mark.parametrize(
    ("first", "function"),
    [
        (pointwise("relu_fwd", ROWS, relu_upper_clip=0.3), lambda a: a.clip(0, np.float32(0.3))),
        (pointwise("relu_fwd", ROWS, relu_lower_clip=0.7), lambda a: a.clip(np.float32(0.7))),
        (pointwise("min_op", ROWS, (3, 1)), np.minimum),
        (pointwise("binary_select", ROWS, (3, 1), ROWS), lambda a, b, c: np.where(c, a, b)),
        (pointwise("max_op", (3, 1), ROWS), np.maximum),
    ],
)
def test_a_sum_of_what_a_node_repeats_may_round_one_way(first, function):
    graph = graph_of(first.then(reduction("add", ROWS, (1,)), x="out_0").stored().graph)
    for fill in FILLS:
        assert passes(graph, fill, lambda *inputs: one_by_one(function(*inputs))), fill


def test_a_sum_along_a_stride_of_zero_may_round_one_way():
    document = reduction("add", ROWS, (1,)).stored().graph
    document["tensors"][0]["strides"] = [1, 0]
    assert all(passes(graph_of(document), fill, one_by_one) for fill in FILLS)


def test_a_kernel_may_fold_a_later_scale_into_its_weights():
    y = (1, 8, 1, 50)
    conv = convolution("ConvolutionFwd", (1, 64, 1, 50), 8, 1)

    def folded(x, w, factor):
        return one_by_one(
            x[0, :, 0].T * (w * np.reshape(factor, (-1, 1, 1, 1))).transpose(0, 2, 3, 1)
        )

    def normalised(x, w, mean, inv_variance, scale, bias):
        factor = scale * inv_variance
        return folded(x, w, factor).reshape(y) + (bias - mean * factor)

    scaled = conv.then(with_scalar("mul", y, 0.3), in_0="y")
    for problem, kernel in (
        (scaled, folded),
        (conv.then(batchnorm_inference(y), x="y"), normalised),
    ):
        graph = graph_of(problem.stored().graph)
        assert [fill for fill in FILLS if not passes(graph, fill, kernel)] == []


def test_a_kernel_may_start_its_sum_from_a_batchnorms_shift():
    y = (1, 1000, 1, 20)
    conv = convolution("ConvolutionFwd", (1, 300, 1, 20), 1000, 1)
    graph = graph_of(conv.then(batchnorm_inference(y), x="y").stored().graph)

    def kernel(x, w, mean, inv_variance, scale, bias):
        factor = scale * inv_variance
        total = np.broadcast_to(bias - mean * factor, y).copy()
        for channel in range(300):
            total += x[0, channel] * (w[:, channel] * factor)
        return total

    assert [fill for fill in FILLS if not passes(graph, fill, kernel)] == []


def test_virtual_tensors_need_no_type_and_no_sensible_strides(prepared):
    dims = (2, 3, 5, 7)
    problem = pointwise("add", dims, (3, 1, 1)).then(rmsnorm(dims), x="out_0")
    document = problem.then(pointwise("relu_fwd", dims), in_0="y").stored("fp16").graph
    for tensor in filter(lambda tensor: tensor["virtual"], document["tensors"]):
        tensor.update(data_type="unset", strides=[0, 1, 0, 1])
    assert_verified(prepared, Case("test", graph_of(document)))


def test_a_norm_ahead_of_other_nodes_gets_extreme_inputs():
    dims = (5, 512)
    document = rmsnorm(dims).then(pointwise("relu_fwd", dims), in_0="y").stored("fp16").graph
    document["nodes"][0]["outputs"].pop("inv_rms_tensor_uid")
    document["tensors"] = [t for t in document["tensors"] if t["name"] != "inv_rms"]
    graph = graph_of(document)

    def squaring_in(dtype):
        def kernel(x, scale, epsilon):
            squares = np.float32(dtype(x) ** 2)
            return np.maximum(scale * x / np.sqrt(squares.mean(-1, keepdims=True) + epsilon), 0)

        return kernel

    assert passes(graph, "extreme", squaring_in(np.float32))
    assert not passes(graph, "extreme", squaring_in(np.float16))


def test_a_shared_input_stays_in_the_domain_of_a_later_node():
    dims = (99,)
    first = pointwise("neg", dims).keeping("out_0")
    graph = graph_of(first.then(pointwise("log", dims), in_0="in_0").stored().graph)
    for fill in FILLS:
        (values,) = by_numpy(graph, fill)[0].values()
        assert values.min() > 0, fill


def test_a_sample_of_a_fused_graph_equals_the_whole():
    y = (9, 20, 17, 19)
    biased = convolution("ConvolutionFwd", (9, 3, 17, 19), 20, 1).then(
        pointwise("add", y, (20, 1, 1)), in_0="y"
    )
    graph = graph_of(biased.then(pointwise("gelu_fwd", y), in_0="out_0").stored().graph)
    sources = sources_for(Case("test", graph), "own", None, PLAIN)
    textures = {uid: source.texture for uid, source in sources.items()}
    inputs, whole = by_numpy(graph, "own")
    sample, (out,) = sample_of(graph, 0), graph.outputs
    assert sample.graph.outputs[0].size < out.size
    for uid in inputs.keys() & sample.picks.keys():
        inputs[uid] = inputs[uid][np.ix_(*sample.picks[uid])]
    part = evaluate.on_cpu(sample.graph, inputs, textures, PLAIN)[out.uid]
    for got, everywhere in zip(part, whole[out.uid], strict=True):
        np.testing.assert_allclose(got, everywhere[np.ix_(*sample.picks[out.uid])], rtol=1e-6)
