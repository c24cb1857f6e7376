"""Batch normalisation: quick cases, and ResNet-50's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from families import FLOATS, Cases, tiny
from families._norm import by_op, far_offsets, memory
from hipclaim.authoring.ops.batchnorm import (
    batchnorm_backward,
    batchnorm_from_variance,
    batchnorm_inference,
    batchnorm_training,
)
from hipclaim.authoring.problem import Draft, Operand, Problem, between, scalar
from hipclaim.graph.node import Dims

training = partial(batchnorm_training, running=True)
recomputing = partial(batchnorm_backward, saved=False)
FORMS: tuple[Callable[[Dims], Problem], ...] = (
    batchnorm_inference,
    batchnorm_from_variance,
    training,
    batchnorm_backward,
    recomputing,
)

UNEVEN = (3, 5, 7, 9)
# 4,515 elements in a channel: 3 past a multiple of 4, and no multiple of any block.
LONG = (3, 2, 35, 43)
MANY_CHANNELS = (5, 261, 1, 3)
ROUND = (2, 8, 4, 8)
# Channels last has kernels of its own, and this needs several blocks of them on both axes.
WIDE_AND_LONG = (3, 68, 7, 13)


def cases() -> Cases:
    yield from by_op("quick", "Plain", plain())
    yield from by_op("quick", "Variants", variants())
    for form in FORMS[:-1]:
        yield from by_op("quick", "Memory", memory(form(ROUND)))
        yield from by_op("quick", "FarOffsets", far_offsets(form((4, 3, 2, 5))))
    yield from by_op("quick", "Unsupported", [training(UNEVEN).stored("fp64")])
    wrong = training((2, 3, 4, 2, 5)).with_wrong_dims("scale", (1, 4, 1, 1, 1))
    yield from by_op("quick", "Invalid", [wrong.stored("bf16 spread")])
    yield from by_op("standard", "ResNet50", resnet50())


def plain() -> Iterator[Draft]:
    for form, dtype in product(FORMS, FLOATS):
        yield form(UNEVEN).stored(dtype)
    for dtype in FLOATS:
        yield training(LONG).stored(dtype)
        yield batchnorm_backward(LONG).stored(dtype)
    for form in FORMS:
        yield form(MANY_CHANNELS).stored("oddunit")
    yield batchnorm_inference(LONG).stored("fp16")
    yield recomputing(LONG).stored("fp16")
    yield training((2, 3, 1, 1)).stored()  # The unbiased variance is twice the biased.
    # One element in a channel, which has no unbiased variance.
    yield from (form((1, 4, 1, 1)).stored() for form in FORMS)
    yield training((64, 19, 1, 1)).stored("fp16")
    yield tiny(training(UNEVEN).stored())
    # Deviations near the root of epsilon.
    yield recomputing(UNEVEN).filled("narrow", x=between(-0.005, 0.005)).stored()
    for dtype in FLOATS:
        yield batchnorm_training(UNEVEN, saved=False).stored(dtype)
    yield batchnorm_training(UNEVEN).stored()
    yield batchnorm_training(UNEVEN, saved=False, running=True).stored("fp16")
    for epsilon, momentum in (
        (scalar(0.01), scalar(0.9)),
        (scalar(0.001, dtype="double"), scalar(0.3, dtype="double")),
        (scalar(0.02, "runtime"), scalar(0.6, "runtime")),
        (scalar(0.03, "tensor"), scalar(1, "tensor")),
    ):
        yield training(UNEVEN, epsilon=epsilon, momentum=momentum).stored()
        yield batchnorm_from_variance(UNEVEN, epsilon=epsilon).stored()


def variants() -> Iterator[Draft]:
    """Other ranks, layouts and types."""
    for form in FORMS:
        yield form((3, 4, 37)).stored("bf16")
        yield form((2, 3, 4, 3, 5)).stored("fp16 channels_last")
    for form in (training, batchnorm_backward):
        yield form(WIDE_AND_LONG).stored("fp16 channels_last")
    yield training((37, 6)).stored()
    listed = Operand((3, 1), "float")
    yield training((2, 3, 2, 4, 4)).with_operands("lowrank", scale=listed, bias=listed).stored()
    yield training(UNEVEN).stored("fp16", y="fp32")
    yield batchnorm_backward(UNEVEN).stored("bf16", dy="fp32")
    inference = batchnorm_inference(UNEVEN)
    narrow = replace(inference.operands["scale"], dtype=None)
    yield inference.with_operands("narrowscale", scale=narrow, bias=narrow).stored("fp16")


def resnet50() -> Iterator[Draft]:
    shapes = ((8, 64, 112, 112), (8, 256, 56, 56), (8, 512, 28, 28), (8, 2048, 7, 7))
    storages = ("fp32", "fp16 channels_last", "bf16")
    for form, x, storage in product(FORMS[:-1], shapes, storages):
        yield form(x).stored(storage)
