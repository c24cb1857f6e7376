"""Quick convolutions. Each direction gets the same problems, but for its own long sums."""

from collections.abc import Iterator
from functools import partial

from families import FLOATS, Cases, into
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.problem import Draft, Problem

# For each direction: x, filters and window that give sums of over 4,096 terms, and over 30,000.
LONG_SUMS = {
    "ConvolutionFwd": (((1, 461, 4, 7), 3, (3, 3)), ((1, 911, 5, 8), 2, (5, 7))),
    "ConvolutionBwd": (((1, 2, 5, 7), 461, (3, 3)), ((1, 1, 5, 6), 3413, (3, 3))),
    "ConvolutionWrw": (((3, 2, 39, 43), 3, (3, 3)), ((7, 1, 67, 71), 2, (1, 3))),
}


def cases() -> Cases:
    for op in DIRECTIONS:
        yield from into(f"quick/{op}/Plain", plain(op))
        yield from into(f"quick/{op}/Variants", variants(op))
        yield from into(f"quick/{op}/Memory", memory(op))
        yield from into(f"quick/{op}/FarOffsets", far_offsets(op))
        yield f"quick/{op}/Invalid", invalid(op)
    yield from into("quick/ConvolutionFwd/Unsupported", unsupported())
    for op in DIRECTIONS:
        steps = {"stride": (1, 2, 1, 2), "pad": (1, 0, 0, 1), "dilation": (2, 1, 1, 1)}
        window, mode = (2, 1, 2, 3), "CONVOLUTION"
        four = convolution(op, (2, 4, 2, 3, 2, 4), 6, window, groups=2, mode=mode, **steps)
        yield f"quick/{op}/FourDims", four.stored()
    first = convolution("ConvolutionFwd", (2, 3, 7, 5), 4, (3, 2))
    fused = first.then(pointwise("abs", first.operands["y"].dims), in_0="y")
    yield "quick/ConvolutionFwdPointwise/Abs", fused.stored("fp16 channels_last")


def uneven(op: str) -> Problem:
    """No two axes alike, with the attributes that nearly every engine takes."""
    return convolution(op, (2, 3, 11, 14), 5, (3, 4), stride=(2, 1), pad=(1, 2))


def lopsided(op: str) -> Problem:
    """Every attribute differs by axis, and padding by side."""
    return convolution(
        op, (3, 5, 13, 10), 7, (2, 3), stride=(1, 2), pad=(0, 2), post=(1, 3), dilation=(3, 2)
    )


def round_sizes(op: str) -> Problem:
    """For kernels that need whole vectors or tiles. Every size in bytes is a multiple of 16."""
    return convolution(op, (2, 8, 4, 12), 16, 3, pad=1)


def long_sum(op: str) -> Problem:
    return convolution(op, *LONG_SUMS[op][0])


def plain(op: str) -> Iterator[Draft]:
    conv = partial(convolution, op)
    for problem in (
        uneven(op),
        lopsided(op),
        long_sum(op),
        conv((3, 3, 21, 23), 5, 3, pad=1),  # x and y have over 4,096 elements, and an odd number.
        conv((2, 67, 2, 5), 71, 1),  # So has w; channels past 64.
        conv((2, 2, 18, 19), 3, (7, 8)),  # A wide, even filter.
    ):
        yield from (problem.stored(dtype) for dtype in FLOATS)
    for problem, narrow in (
        (conv((1, 260, 5, 7), 7, 3, stride=2), "fp16"),  # Channels past 256.
        (conv((1, 5, 5, 7), 308, 3, stride=2), "fp16"),  # Filters past 256.
        (conv((2, 3, 5, 4), 4, 2, stride=(1, 2), pad=(3, 4)), "bf16"),  # Windows all in padding.
        (conv((2, 3, 13, 15), 4, (2, 1), stride=(3, 4)), "fp16"),  # Inputs that no window reaches.
        # Strides and dilations with a common factor, and without.
        (conv((2, 3, 17, 16), 4, (4, 3), stride=(4, 2), dilation=(2, 3), pad=(3, 1)), "fp16"),
        (round_sizes(op), "fp16"),
    ):
        yield from (problem.stored(dtype) for dtype in ("fp32", narrow))
    yield conv(*LONG_SUMS[op][1]).stored()
    yield conv((37, 2, 3, 4), 3, 5, pad=2).stored()  # Many images, smaller than the filter.
    yield conv((1, 2, 3, 263), 3, (2, 5), pad=(0, 1)).stored()  # Rows longer than a block.
    # Shapes that often have a kernel of their own, with the attribute that it forgets.
    yield conv((2, 3, 5, 6), 4, 1, pad=(1, 2)).stored()
    yield conv((2, 3, 7, 6), 4, 1, stride=(2, 3)).stored()
    yield conv((2, 3, 9, 11), 4, 3, pad=(2, 3), dilation=(2, 3)).stored()
    if op == "ConvolutionFwd":
        yield conv((257, 1, 1, 1), 257, 1).stored()  # More planes than a grid's y or z can count.
    yield conv((1, 1, 1, 1), 1, 1).stored()
    yield conv((3, 1, 9, 1), 1, (4, 1), pad=(1, 0)).stored("oddunit")
    yield conv((1, 3, 1, 9), 2, (1, 2), stride=(1, 2)).stored("fp16 oddunit")


def variants(op: str) -> Iterator[Draft]:
    """Other ranks, groups and types."""
    conv = partial(convolution, op)
    line = conv((3, 4, 29), 5, 4, stride=3, pad=2, post=1, dilation=2)
    yield line.stored()
    yield line.stored("bf16 channels_last")
    volume = conv(
        (2, 3, 6, 9, 11),
        5,
        (3, 2, 4),
        stride=(2, 1, 3),
        pad=(1, 0, 2),
        post=(0, 2, 1),
        dilation=(1, 3, 2),
    )
    yield volume.stored()
    yield volume.stored("fp16 channels_last")
    grouped = conv((2, 6, 9, 8), 15, (3, 2), stride=(1, 2), pad=(1, 0), groups=3)
    yield grouped.stored()
    yield grouped.stored("fp16 channels_last")
    yield conv((2, 4, 9, 11), 6, (2, 3), pad=(1, 2), dilation=(3, 2), groups=2).stored()
    yield conv((2, 3, 9, 11), 6, 3, stride=2, pad=1, dilation=(1, 2), groups=3).stored()
    yield conv((2, 67, 5, 6), 67, 3, pad=1, groups=67).stored()
    yield conv((2, 5, 9, 7), 15, (2, 3), stride=(2, 1), groups=5).stored("bf16 channels_last")
    yield conv((1, 4, 3, 5, 6), 6, (2, 3, 4), groups=2, mode="CONVOLUTION").stored("bf16")

    first, second = DIRECTIONS[op].inputs
    [output] = DIRECTIONS[op].outputs
    # Upstream's reference never flips a filter, so an engine of plain problems may not know of it.
    flipped = conv((2, 4, 5, 6, 7), 6, (2, 3, 4), pad=(1, 0, 2), groups=2, mode="CONVOLUTION")
    yield flipped.stored("fp16 spread", **{output: "bf16"})
    yield uneven(op).stored("fp16", **{first: "bf16", second: "fp32"})
    yield long_sum(op).stored("int8")
    yield lopsided(op).stored("int8 channels_last", **{output: "fp32"})


def memory(op: str) -> Iterator[Draft]:
    """Other layouts, strides and alignments."""
    x, w, y = DIRECTIONS[op].roles
    yield from (lopsided(op).stored(f"{dtype} channels_last") for dtype in ("fp32", "bf16"))
    yield uneven(op).stored("fp16 channels_last")
    yield long_sum(op).stored("fp16 channels_last")
    yield convolution(op, (1, 1, 7, 7), 1, 1).stored("channels_last")
    yield from (uneven(op).stored(f"{dtype} padded") for dtype in ("fp32", "fp16"))
    yield lopsided(op).stored("bf16 channels_last spread")
    # x and y have one shape, so either's strides would do for the other if both were packed.
    same = convolution(op, (2, 4, 5, 7), 4, 3, pad=1)
    yield from (same.stored(**{port: "padded"}) for port in (x, w, y))
    yield same.stored(**{x: "channels_last"})
    yield from (round_sizes(op).stored(f"{dtype} unaligned") for dtype in ("fp32", "fp16"))
    yield round_sizes(op).stored("bf16 channels_last unaligned")


def far_offsets(op: str) -> Iterator[Draft]:
    """Strides that fit in 31 bits, with products that do not fit in 24, 31 or 32."""
    small = convolution(op, (4, 4, 7, 3), 5, (4, 2))
    for port in DIRECTIONS[op].roles:
        yield from (small.stored(**{port: far}) for far in ("far24", "far31", "far32"))
    yield from (small.stored(far) for far in ("far24dim1", "far32dim1", "far32dim2"))
    for words in ("fp16 far24", "fp16 far32", "bf16 channels_last far31"):
        yield small.stored(words)
    yield convolution(op, (2, 3, 4, 5), 2, (3, 2)).stored("far23")


def invalid(op: str) -> Draft:
    """y is one longer than the other shapes allow."""
    problem = convolution(op, (2, 4, 5, 6, 7), 6, (2, 3, 4), groups=2, mode="CONVOLUTION")
    x, _, y = DIRECTIONS[op].roles
    return problem.with_wrong_dims(y, (2, 6, 4, 4, 5)).stored("bf16 spread", **{x: "fp16"})


def unsupported() -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE."""
    conv = partial(convolution, "ConvolutionFwd")
    yield from (uneven("ConvolutionFwd").stored(dtype) for dtype in ("fp64", "fp8_e4m3"))
    yield conv((1, 2, 3, 4, 5, 6), 3, 2).stored("int8")
    odd = partial(conv, (2, 4, 5, 6, 7), 6, (2, 3, 4), groups=2)
    yield odd().computed_in("half").stored("fp16 spread", y="bf16")
    yield odd(mode="UNSET").stored("fp16 spread", y="bf16")
