"""Graphs of several nodes. A bundle's folder is named for its ops, in order."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import get_args

from families import FLOATS, Cases
from hipclaim.authoring.ops.batchnorm import (
    batchnorm_backward,
    batchnorm_from_variance,
    batchnorm_inference,
    batchnorm_training,
)
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise, with_scalar
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.ops.resample import pooling
from hipclaim.authoring.ops.rmsnorm import rmsnorm, rmsnorm_backward
from hipclaim.authoring.problem import Draft, Passing, Problem, between, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.registry import op_named

IMAGE, TOKENS = (3, 5, 7, 9), (3, 5, 67)
ACTIVATIONS: tuple[tuple[str, dict[str, float]], ...] = (
    ("relu_fwd", {}),
    ("relu_fwd", {"relu_lower_clip": 0.125, "relu_upper_clip": 0.75}),
    ("relu_fwd", {"relu_lower_clip_slope": 0.1}),
    ("gelu_approx_tanh_fwd", {}),
    ("swish_fwd", {}),
)

# The last part of a bundle's name, a problem, and its cases.
Named = Iterator[tuple[str, Problem, list[Draft]]]


def cases() -> Cases:
    quick = (*convolutions(), *products(), *batchnorms(), *trailing_norms(), *chains())
    for tier, named in (("quick", quick), ("standard", realistic())):
        for name, problem, drafts in named:
            ops = "".join(dict.fromkeys(step.op for step in problem.steps))
            yield from ((f"{tier}/{ops}/{name}", draft) for draft in drafts)


def stored(name: str, problem: Problem, *storages: str) -> tuple[str, Problem, list[Draft]]:
    return name, problem, [problem.stored(words) for words in storages]


def result_of(problem: Problem) -> str:
    """The name of the last step's first output."""
    step = problem.steps[-1]
    return step.ports[op_named(step.op).outputs[0]]


def dims_of(problem: Problem) -> Dims:
    return problem.operands[result_of(problem)].dims


def feeding(problem: Problem, following: Problem, port: str = "in_0", **links: str) -> Problem:
    """Its label leaves out the dims that the link repeats."""
    both = problem.then(following, **{port: result_of(problem)}, **links)
    repeated = "_" + sizes(dims_of(problem))
    return replace(both, label=f"{problem.label}_{following.label.replace(repeated, '')}")


def then(problem: Problem, mode: str, *others: Dims, **parameters: float) -> Problem:
    return feeding(problem, pointwise(mode, dims_of(problem), *others, **parameters))


def biased(problem: Problem, axis: int) -> Problem:
    dims = dims_of(problem)
    return then(problem, "add", tuple(n if at == axis else 1 for at, n in enumerate(dims)))


def convolutions() -> Named:
    conv = convolution("ConvolutionFwd", (2, 5, 9, 7), 7, 3, pad=1)
    with_bias = biased(conv, 1)
    yield stored("Bias", with_bias, *FLOATS)
    # The bias dwarfs the sum, so each addition to it rounds more than the sum alone would.
    yield stored("Bias", with_bias.filled("large", in_1=between(-1000, 1000)), "fp32")
    for (mode, parameters), dtype in zip(ACTIVATIONS, cycle(("fp16", "bf16"))):
        yield stored("BiasActivation", then(with_bias, mode, **parameters), "fp32", dtype)
    relu = then(with_bias, "relu_fwd")
    yield stored("BiasActivation", relu, "fp16 channels_last", "padded")
    narrow = [relu.stored(dtype, y=dtype, out_0=dtype) for dtype in FLOATS[1:]]
    yield "BiasActivation", relu, narrow
    yield stored("BiasKeptActivation", relu.keeping("out_0"), "fp32", "bf16")
    yield stored("Residual", then(then(with_bias, "add", dims_of(conv)), "relu_fwd"), *FLOATS)
    for how, dtype in zip(get_args(Passing), FLOATS, strict=True):
        scaled = feeding(conv, with_scalar("mul", dims_of(conv), 0.3, how))
        yield stored("ScaleBias", biased(scaled, 1), dtype)
    pooled = feeding(relu, pooling("max", dims_of(conv), 2, stride=2), "x")
    yield stored("BiasActivationPool", pooled, "fp32", "fp16")
    gated = pointwise("relu_bwd", dims_of(conv), dims_of(conv))
    for op in ("ConvolutionBwd", "ConvolutionWrw"):
        backward = convolution(op, (2, 5, 9, 7), 7, 3, pad=1)
        yield stored("Gated", feeding(gated, backward, "dy"), "fp32", "bf16")


def products() -> Named:
    product = matmul((2, 13, 37), (2, 37, 19))
    with_bias = biased(product, 2)
    yield stored("Bias", with_bias, *FLOATS)
    for mode, dtype in zip(("relu_fwd", "gelu_fwd", "gelu_approx_tanh_fwd"), FLOATS, strict=True):
        yield stored("BiasActivation", then(with_bias, mode), dtype)
    yield stored("BiasKeptActivation", then(with_bias, "gelu_fwd").keeping("out_0"), "fp16")
    hidden = then(product, "swish_fwd")
    yield stored("TwoLayers", feeding(hidden, matmul((2, 13, 19), (2, 19, 5)), "a"), "fp32", "bf16")


def batchnorms() -> Named:
    forms = (batchnorm_inference, batchnorm_from_variance, batchnorm_training)
    for form in forms:
        for (mode, parameters), dtype in zip(ACTIVATIONS, FLOATS, strict=False):
            yield stored("Activation", then(form(IMAGE), mode, **parameters), dtype)
        yield stored("Activation", then(form(IMAGE), "relu_fwd"), "fp16 channels_last")
    yield stored("ActivationGradient", batchnorm_gradient(IMAGE), *FLOATS, "fp16 channels_last")
    conv = convolution("ConvolutionFwd", IMAGE, 5, 3, pad=1)
    normalised = feeding(conv, batchnorm_inference(IMAGE), "x")
    yield stored("Activation", then(normalised, "relu_fwd"), "fp32", "fp16")


def batchnorm_gradient(x: Dims) -> Problem:
    """Recomputes the forward result, to know where the ReLU let it through."""
    gated = feeding(batchnorm_inference(x), pointwise("relu_bwd", x, x), "in_1")
    shared = {name: name for name in ("x", "scale", "mean", "inv_variance")}
    return feeding(gated, batchnorm_backward(x), "dy", **shared)


def trailing_norms() -> Named:
    residual = pointwise("add", TOKENS, TOKENS)
    gated = pointwise("relu_bwd", TOKENS, TOKENS)
    for forward, backward in ((rmsnorm, rmsnorm_backward), (layernorm, layernorm_backward)):
        for mode, dtype in zip(("relu_fwd", "swish_fwd", "gelu_fwd"), FLOATS, strict=True):
            yield stored("Activation", then(forward(TOKENS), mode), dtype)
        summed = feeding(residual, forward(TOKENS), "x")
        yield stored("Residual", summed, "fp32", "bf16")
        yield stored("ResidualKept", summed.keeping("out_0"), "fp16")
        yield stored("Gated", feeding(gated, backward(TOKENS), "dy"), *FLOATS)
        yield stored("Residual", then(backward(TOKENS), "add", TOKENS), "fp32", "fp16")


def chains() -> Named:
    gate, times = pointwise("sigmoid_fwd", TOKENS), pointwise("mul", TOKENS, TOKENS)
    yield stored("ReadTwice", feeding(gate, times, in_1="in_0"), *FLOATS)
    difference = pointwise("sub", TOKENS, TOKENS)
    squared = feeding(difference, times, in_1="out_0")
    yield stored("Squared", squared, "fp32")
    yield stored("Variance", feeding(squared, reduction("avg", TOKENS, (2,)), "x"), "fp32", "bf16")
    chosen = pointwise("binary_select", TOKENS, TOKENS, TOKENS)
    masked = feeding(pointwise("cmp_gt", TOKENS, TOKENS), chosen, "in_2")
    yield stored("Masked", masked, "fp32", "fp16")
    counted = feeding(pointwise("gen_index", TOKENS, axis=2), with_scalar("cmp_lt", TOKENS, 40))
    yield stored("Truncated", feeding(counted, chosen, "in_2", in_0="in_0"), "bf16")
    yield stored("Softmax", softmax(TOKENS), *FLOATS)


def softmax(x: Dims) -> Problem:
    rows, last = (*x[:-1], 1), (len(x) - 1,)
    shifted = feeding(reduction("max", x, last), pointwise("sub", x, rows), "in_1", in_0="x")
    powers = then(shifted, "exp")
    total = feeding(powers, reduction("add", x, last), "x")
    whole = feeding(total, pointwise("div", x, rows), "in_1", in_0=result_of(powers))
    return replace(whole, label=f"softmax_{sizes(x)}")


def realistic() -> Named:
    image, tokens = (32, 128, 28, 28), (8, 512, 1024)
    storages = ("fp32", "fp16 channels_last", "bf16 channels_last")
    for window in (1, 3):
        conv = convolution("ConvolutionFwd", image, 128, window, pad=window // 2)
        yield stored("BiasActivation", then(biased(conv, 1), "relu_fwd"), *storages)
    for form in (batchnorm_inference, batchnorm_training):
        yield stored("Activation", then(form(image), "relu_fwd"), *storages)
    yield stored("ActivationGradient", batchnorm_gradient(image), *storages)
    layer = biased(matmul((1, 2048, 768), (1, 768, 3072)), 2)
    yield stored("BiasActivation", then(layer, "gelu_approx_tanh_fwd"), *FLOATS)
    for forward in (rmsnorm, layernorm):
        summed = feeding(pointwise("add", tokens, tokens), forward(tokens), "x")
        yield stored("ResidualKept", summed.keeping("out_0"), "fp16", "bf16")
