"""Convolutions of the kinds that get a solver of their own, such as depthwise and 1x1."""

from functools import partial

from families import Cases, into
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution


def cases() -> Cases:
    conv = partial(convolution, "ConvolutionFwd")
    depthwise = (
        conv((2, 3, 11, 9), 3, 5, pad=2, groups=3).stored("fp16 channels_last"),
        conv((1, 2, 13, 10), 4, (7, 5), stride=2, pad=(3, 1), groups=2).stored("padded"),
        conv((2, 3, 41), 3, 9, pad=8, post=0, groups=3, mode="CONVOLUTION").stored("bf16"),
    )
    yield from into("quick/ConvolutionFwd/Depthwise", depthwise)
    large = (
        # Past a tile of 32 along both axes.
        conv((1, 2, 37, 35), 2, (11, 6), stride=(1, 3), pad=(2, 4)).stored("channels_last"),
        conv((2, 4, 9, 6), 6, (5, 1), pad=(1, 0), groups=2).stored("fp16 spread"),
    )
    yield from into("quick/ConvolutionFwd/LargeFilter", large)
    grouped = conv((3, 34, 5, 7), 6, 1, groups=2).stored("bf16 channels_last")
    yield "quick/ConvolutionFwd/Grouped1x1", grouped
    # Matrix cores read 16-bit channels in place only where they lie in whole, aligned vectors.
    for op in DIRECTIONS:
        strided = convolution(op, (2, 8, 7, 10), 24, 3, stride=2, pad=1)
        halved = convolution(op, (1, 32, 3, 5), 16, 1, groups=2)
        vectors = strided.stored("fp16 channels_last"), halved.stored("bf16 channels_last")
        yield from into(f"quick/{op}/Vectors", vectors)
    for op in ("ConvolutionFwd", "ConvolutionBwd"):
        mobile = convolution(op, (2, 144, 56, 56), 144, 3, pad=1, groups=144)
        yield f"standard/{op}/Depthwise", mobile.stored("fp16 channels_last")
    yield "standard/ConvolutionFwd/LargeFilter", conv((2, 16, 56, 56), 32, 15, pad=7).stored()
