"""A forward convolution that Triton generates. Each configuration of its kernel is a solver."""

import torch
import triton
import triton.language as tl

from hipclaim import Declined, FunctionEngine

CONFIGURATIONS = [
    triton.Config({"PIXELS": 64, "FILTERS": 32, "CHANNELS": 16}, num_warps=2),
    triton.Config({"PIXELS": 64, "FILTERS": 64, "CHANNELS": 32}, num_warps=4),
    triton.Config({"PIXELS": 128, "FILTERS": 128, "CHANNELS": 32}, num_warps=8),
]


# An implicit GEMM: a program computes PIXELS x FILTERS outputs of one group.
@triton.autotune(CONFIGURATIONS, key=["pixels", "filters", "channels", "taps"])
@triton.jit
def convolve(
    x, x_strides, w, w_strides, y, y_strides,
    pixels, filters, channels, x_plane, y_plane, taps, padding, stride, dilation,
    FLIPS: tl.constexpr, PIXELS: tl.constexpr, FILTERS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    group = tl.program_id(2).to(tl.int64)
    pixel = tl.program_id(0).to(tl.int64) * PIXELS + tl.arange(0, PIXELS)[:, None]
    k = tl.program_id(1).to(tl.int64) * FILTERS + tl.arange(0, FILTERS)[None, :]
    line, col = pixel // y_plane[1], pixel % y_plane[1]
    n, row = line // y_plane[0], line % y_plane[0]
    x += n * x_strides[0] + group * channels * x_strides[1]
    w += (group * filters + k) * w_strides[0]
    sums = tl.zeros((PIXELS, FILTERS), tl.float32)
    for tap in range(taps[0] * taps[1]):
        r, s = tl.cast(tap // taps[1], tl.int64), tl.cast(tap % taps[1], tl.int64)
        i = row * stride[0] + (taps[0] - 1 - r if FLIPS else r) * dilation[0] - padding[0]
        j = col * stride[1] + (taps[1] - 1 - s if FLIPS else s) * dilation[1] - padding[1]
        inside = (pixel < pixels) & (i >= 0) & (i < x_plane[0]) & (j >= 0) & (j < x_plane[1])
        x_tap = x + i * x_strides[2] + j * x_strides[3]
        w_tap = w + r * w_strides[2] + s * w_strides[3]
        for first in range(0, channels, CHANNELS):
            c = first + tl.arange(0, CHANNELS).to(tl.int64)
            across, down = c[None, :], c[:, None]
            a = tl.load(x_tap + across * x_strides[1], inside & (across < channels), other=0)
            b = tl.load(w_tap + down * w_strides[1], (k < filters) & (down < channels), other=0)
            sums = tl.dot(a, b, sums, input_precision="ieee")
    y += n * y_strides[0] + row * y_strides[2] + col * y_strides[3]
    tl.store(y + (group * filters + k) * y_strides[1], sums, (pixel < pixels) & (k < filters))


def forward(x, w, y, pre_padding, post_padding, stride, dilation, conv_mode):
    if x.ndim != 4 or conv_mode == "UNSET":
        raise Declined("only two spatial dims, and a mode that is set")
    if not x.dtype == w.dtype == y.dtype in (torch.float32, torch.float16, torch.bfloat16):
        raise Declined("only tensors that are all fp32, all fp16 or all bf16")
    channels = w.shape[1]
    groups = x.shape[1] // channels
    pixels, filters = y.numel() // y.shape[1], y.shape[1] // groups
    if max(groups, filters) > 65535:
        raise Declined("too many groups or filters for the grid")

    def grid(tile):
        return triton.cdiv(pixels, tile["PIXELS"]), triton.cdiv(filters, tile["FILTERS"]), groups

    pairs = (x.shape[2:], y.shape[2:], w.shape[2:], pre_padding, stride, dilation)
    convolve[grid](
        x, x.stride(), w, w.stride(), y, y.stride(), pixels, filters, channels, *map(tuple, pairs),
        FLIPS=conv_mode == "CONVOLUTION",
    )  # fmt: skip


class Engine(FunctionEngine):
    name = "TRITON_CONVOLUTION"
    functions = {"ConvolutionFwd": forward}  # noqa: RUF012
