"""Which problems are too large for the host, and what their small relatives keep."""

import random
from dataclasses import replace
from math import prod

import pytest

from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.blas import gemm, matrices
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.resample import pooling, pooling_gradient
from hipclaim.authoring.ops.softmax import softmax, softmax_backward
from hipclaim.authoring.problem import Operand
from hipclaim.authoring.registry import form_named
from hipclaim.graph.identity import problem_key, wiring
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import parse_metadata
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.relatives import (
    RELATIVE_BUDGET,
    host_cost,
    is_too_large,
    small_relative,
)

SIZES = (1, 2, 3, 7, 24, 56, 64, 65, 100, 127, 197, 256)
LONG = (*SIZES, 768, 1000, 4096, 4097, 11008)


def built(name, **settings):
    form, implied = form_named(name)
    return form.build(**implied, **settings)


def image(dice, channels=None):
    spatial = [dice.choice((14, 28, 57, 112)) for _ in range(dice.choice((1, 2, 2, 3)))]
    return (dice.choice(SIZES), channels or dice.choice(SIZES), *spatial)


def a_convolution(dice):
    groups = dice.choice((1, 1, 2, 32, 100))
    channels, filters = (groups * dice.choice(SIZES[:7]) for _ in range(2))
    x, window = image(dice, channels), dice.choice((1, 2, 3))
    dilation = dice.choice((1, 1, 2)) if len(x) < 5 else 1
    shape = {"stride": dice.choice((1, 2)), "pad": dice.choice((0, window // 2 * dilation))}
    op = dice.choice(list(DIRECTIONS))
    return convolution(op, x, filters, window, groups=groups, dilation=dilation, **shape)


def a_fused_convolution(dice):
    x = (dice.choice(SIZES), 56, 56, 56)
    first = convolution("ConvolutionFwd", x, 56, 3, stride=dice.choice((1, 2)), pad=1)
    y = first.operands["y"].dims
    biased = first.then(built("add", x=y, x2=(1, 56, 1, 1)), in_0="y")
    return biased.then(pooling("max", y, 2, stride=2), x="out_0")


def a_gemm(dice):
    m, n, k = (dice.choice(LONG) for _ in range(3))
    batch = dice.choice((1, 1, 12, 33))

    def operand(rows, columns, *, is_input=True):
        transposed = is_input and dice.random() < 0.5
        fast, slow = (columns, rows) if transposed else (rows, columns)
        ld = fast + dice.choice((0, 0, 1, 8, 8195))
        strides = (ld * slow, ld * slow + 77, ld * (slow - 1) + fast, *(0, ld + 5) * is_input)
        stride = dice.choice(strides)
        return matrices(rows, columns, ld, transposed=transposed, batch=batch, stride=stride)

    return gemm(
        *(operand(m, k), operand(k, n), operand(m, n, is_input=False)),
        alpha=dice.choice((1, 0.5)),
        beta=dice.choice((0, 2)),
        bias=dice.choice((None, Operand((m, 1)), Operand((n,)))),
        activation=dice.choice(((), [("relu_fwd", {})])),
    )


def a_repeated_matmul(dice):
    batch, k = dice.choice(SIZES), dice.choice(LONG)
    return matmul((batch * dice.choice(SIZES[:5]), 1000, k), (batch, k, dice.choice(LONG)))


def an_attention(dice):
    heads, queries = dice.choice((1, 8, 12)), dice.choice(LONG)
    q = (dice.choice(SIZES[:6]), heads * dice.choice((1, 4, 7)), queries, dice.choice((64, 128)))
    keys = dice.choice((queries, dice.choice(LONG)))
    more = dice.choice(({}, {"causal": True}, {"mask": (q[0], 1, queries, keys)}))
    return attention(dice.choice(("Sdpa", "SdpaBackward")), q=q, keys=keys, k_heads=heads, **more)


def a_pooling(dice):
    window = dice.choice((2, 3))
    mode = dice.choice(("max", "avgincl"))
    problem = pooling(mode, image(dice), window, stride=dice.choice((1, 2)), pad=window // 3)
    return dice.choice((problem, pooling_gradient(problem)))


def a_norm(dice):
    names = ("batchnorm", "BatchnormInference", "layernorm", "rmsnorm")
    name = dice.choice((*names, "BatchnormBackward", "LayernormBackward", "RMSNormBackward"))
    return built(name, x=(dice.choice(SIZES), dice.choice(SIZES[1:]), 56, dice.choice(LONG[1:])))


def a_softmax(dice):
    x = (dice.choice(SIZES), dice.choice(SIZES[1:]), dice.choice(LONG[1:]))
    make = dice.choice((softmax, softmax_backward))
    return make(x, dice.choice(((2,), (1,), (1, 2))), log=dice.random() < 0.5)


def a_broadcast(dice):
    x = image(dice)
    other = tuple(dice.choice((1, size)) for size in x[dice.randrange(len(x)) :])
    problem = built("mul", x=x, x2=other)
    expanded = [dice.choice((0, prod(x[axis + 1 :]))) for axis in range(len(x))]
    return dice.choice((problem, problem.with_strides(in_0=expanded)))


KINDS = (
    *(a_convolution, a_fused_convolution, a_gemm, a_repeated_matmul, an_attention),
    *(a_pooling, a_norm, a_softmax, a_broadcast),
)


def signs(numbers):
    return [(a > b) - (a < b) for a in numbers for b in numbers]


def assert_related(exact, small, modulus):
    assert small.contradiction() is None
    assert host_cost(small) <= RELATIVE_BUDGET
    assert wiring(small) == wiring(exact)
    assert [node.attrs for node in small.nodes] == [node.attrs for node in exact.nodes]
    for old, new in zip(exact.tensors.values(), small.tensors.values(), strict=True):
        assert (new.dtype, new.alignment, new.value) == (old.dtype, old.alignment, old.value)
        for before, after in zip(old.dims + old.strides, new.dims + new.strides, strict=True):
            assert after <= before and (before - after) % modulus == 0
            assert (before == 0, before == 1) == (after == 0, after == 1)
        long = [axis for axis, size in enumerate(old.dims) if size > 1]
        assert signs([new.strides[a] for a in long]) == signs([old.strides[a] for a in long])
        assert new.packed == old.packed or not old.nested
        assert new.nested or not old.nested


@pytest.mark.parametrize("kind", KINDS)
def test_a_relative_is_small_and_keeps_all_but_the_sizes(kind):
    dice, large = random.Random(kind.__name__), 0
    for _ in range(25):
        layout = dice.choice(("channels_first", "channels_last", "bshd", "transposed"))
        pattern = dice.choice(("packed", "packed", "padded", "spread", "unaligned"))
        draft = kind(dice).stored(f"{dice.choice(('fp32', 'bf16'))} {layout} {pattern}")
        if is_too_large(exact := parse_graph(draft.graph)):
            large += 1
            assert_related(exact, parse_graph(small_relative(draft).graph), 2)
    assert large >= 5


def relative(problem, words="fp16"):
    graph = parse_graph(small_relative(problem.stored(words)).graph)
    return graph, {tensor.name: tensor for tensor in graph.tensors.values()}


@pytest.mark.parametrize(
    ("problem", "modulus"),
    [
        (convolution("ConvolutionFwd", (256, 3, 224, 224), 64, 7, stride=2, pad=3), 8),
        (convolution("ConvolutionBwd", (256, 512, 14, 14), 512, 3, stride=2, pad=1), 8),
        (convolution("ConvolutionWrw", (250, 960, 57, 57), 960, 3, pad=1, groups=960), 8),
        (matmul((4097, 11008), (11008, 4099)), 64),
        (gemm(matrices(1000, 4096, 12291), matrices(4096, 77, 4104), beta=1), 32),
        (attention("Sdpa", q=(2, 8, 2049, 128), k_heads=2), 8),
        (softmax((4096, 50257), (1,)), 64),
    ],
    ids=lambda value: getattr(value, "label", value),
)
def test_real_problems_keep_large_remainders(problem, modulus):
    exact = parse_graph(problem.stored("fp16").graph)
    assert is_too_large(exact)
    assert_related(exact, relative(problem)[0], modulus)


def test_groups_and_head_sizes_are_kept():
    _, own = relative(convolution("ConvolutionFwd", (256, 128, 56, 56), 128, 3, groups=32))
    assert own["w"].dims[1] == 4 and own["w"].dims[0] == own["x"].dims[1] > 4
    _, own = relative(attention("Sdpa", q=(8, 32, 1000, 128), keys=1024, k_heads=8))
    assert own["q"].dims[1] == 4 * own["k"].dims[1]
    assert own["q"].dims[2] < own["k"].dims[2]
    assert own["q"].dims[3] == own["v"].dims[3] == 128


def test_a_dilated_filter_still_reaches_the_input():
    _, own = relative(convolution("ConvolutionFwd", (8, 512, 129, 129), 64, 3, pad=12, dilation=12))
    assert 25 <= own["x"].dims[2] < 129


def test_a_global_window_follows_its_input_only_if_it_must():
    for side, is_kept in ((56, True), (1024, False)):
        graph, own = relative(pooling("avgincl", (64, 64, side, side), side))
        assert graph.nodes[0].attrs["window"] == own["x"].dims[2:]
        assert (own["x"].dims[2] == side) == is_kept


def test_an_op_with_no_rule_of_its_own_has_a_relative():
    product = matmul((4096, 768), (768, 3000))
    problem = product.then(built("softmax", p=(4096, 3000)), p="c")
    assert_related(parse_graph(problem.stored("fp16").graph), relative(problem)[0], 32)


def test_a_relative_names_its_problem_and_is_always_the_same():
    draft = matmul((4096, 4096), (4096, 4096)).stored("int8")
    draft.metadata["bench_command"] = "rocblas-bench"
    small = small_relative(draft)
    assert small == small_relative(draft)
    assert small.id == f"{draft.id}_small"
    assert small.metadata == {"inputs": draft.metadata["inputs"], "relative_of": draft.id}
    graph = parse_graph(small.graph)
    assert parse_metadata(small.metadata, graph, "").provenance["relative_of"] == draft.id
    assert problem_key(graph) != problem_key(parse_graph(draft.graph))


@pytest.mark.parametrize(
    ("problem", "is_large"),
    [
        (matmul((128, 128), (128, 128)), False),
        (matmul((512, 512), (512, 512)), True),
        (built("relu", x=(1000, 1000)), True),
        (matmul((128, 128), (128, 128)).with_strides(a=(2**24, 1)), True),
    ],
    ids=["small", "work", "elements", "span"],
)
def test_work_elements_and_span_each_make_a_problem_too_large(problem, is_large):
    assert is_too_large(parse_graph(problem.stored().graph)) == is_large


def test_a_problem_with_no_relative_is_refused_with_the_reason():
    with pytest.raises(HipclaimError, match="hold only for its own sizes"):
        small_relative(replace(matmul((512, 512), (512, 512)).stored(), data={0: b"0"}))
    with pytest.raises(HipclaimError, match="no smaller sizes keep its attributes"):
        small_relative(convolution("ConvolutionFwd", (4, 8, 8192), 8, 8192, pad=8191).stored())
