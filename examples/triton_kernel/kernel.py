"""An RMS norm in Triton, as it would be written with no thought of hipclaim."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024)], key=["n"])
@triton.jit
def rms_kernel(x, w, y, n, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0) * n
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        part = tl.load(x + row + at, mask=at < n, other=0).to(tl.float32)
        squares += part * part
    scale = tl.rsqrt(tl.sum(squares) / n + eps)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        part = tl.load(x + row + at, mask=at < n).to(tl.float32)
        tl.store(y + row + at, part * scale * tl.load(w + at, mask=at < n), mask=at < n)


def rms_norm(x, w, eps):
    assert x.is_cuda
    x = x.contiguous()
    y = torch.empty_like(x)
    rms_kernel[(x.shape[0],)](x, w, y, x.shape[1], eps)
    return y
