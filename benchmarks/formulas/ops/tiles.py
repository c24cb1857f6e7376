"""Triton kernels. Each program takes a row, unless it multiplies matrices."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

LOWEST = tl.constexpr(float("-inf"))


@triton.jit
def _load(x, n, other=0.0):
    """This program's row, in fp32."""
    at = tl.arange(0, _block(n))
    return tl.load(x + tl.program_id(0) * n + at, at < n, other).to(tl.float32)


@triton.jit
def _store(y, n, row):
    at = tl.arange(0, _block(n))
    tl.store(y + tl.program_id(0) * n + at, row, at < n)


@triton.constexpr_function
def _block(n):
    return 1 << (n - 1).bit_length()


@triton.jit
def _weights(w, n):
    at = tl.arange(0, _block(n))
    return tl.load(w + at, at < n).to(tl.float32)


def by_rows(dtype=None):
    """Launches a kernel for a result like its first input, or with one `dtype` for each row."""

    def launcher(kernel):
        def launch(x, *others):
            y = x.new_empty(len(x), dtype=dtype) if dtype else x.new_empty(x.shape)
            kernel[(len(x),)](y, *(t.contiguous() for t in (x, *others)), x.shape[1])
            return y

        return launch

    return launcher


@by_rows()
@triton.jit
def rms_norm(y, x, w, n: tl.constexpr):
    row = _load(x, n)
    _store(y, n, row * tl.rsqrt(tl.sum(row * row) / n + 1e-6) * _weights(w, n))


@by_rows()
@triton.jit
def layer_norm(y, x, w, b, n: tl.constexpr):
    row = _load(x, n)
    centred = tl.where(tl.arange(0, _block(n)) < n, row - tl.sum(row) / n, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred) / n + 1e-6)
    _store(y, n, centred * scale * _weights(w, n) + _weights(b, n))


@by_rows()
@triton.jit
def swiglu(y, gate, up, n: tl.constexpr):
    row = _load(gate, n)
    _store(y, n, row * tl.sigmoid(row) * _load(up, n))


@by_rows()
@triton.jit
def gelu_tanh(y, x, n: tl.constexpr):
    row = _load(x, n)
    inner = 0.7978845608028654 * (row + 0.044715 * row * row * row)
    _store(y, n, 0.5 * row * (1 + libdevice.tanh(inner)))


@by_rows()
@triton.jit
def gelu(y, x, n: tl.constexpr):
    row = _load(x, n)
    _store(y, n, 0.5 * row * (1 + tl.erf(row * 0.7071067811865476)))


@by_rows()
@triton.jit
def soft_cap(y, x, n: tl.constexpr):
    _store(y, n, 30 * libdevice.tanh(_load(x, n) / 30))


@by_rows()
@triton.jit
def softmax(y, x, n: tl.constexpr):
    row = _load(x, n, LOWEST)
    powers = tl.exp(row - tl.max(row))
    _store(y, n, powers / tl.sum(powers))


@by_rows(torch.float32)
@triton.jit
def cross_entropy(y, x, target, n: tl.constexpr):
    row, label = _load(x, n, LOWEST), tl.load(target + tl.program_id(0))
    top = tl.max(row)
    picked = tl.load(x + tl.program_id(0) * n + label, label >= 0).to(tl.float32)
    loss = top + tl.log(tl.sum(tl.exp(row - top))) - picked
    tl.store(y + tl.program_id(0), tl.where(label >= 0, loss, 0.0))


@by_rows(torch.int64)
@triton.jit
def argmax(y, x, n: tl.constexpr):
    tl.store(y + tl.program_id(0), tl.argmax(_load(x, n, LOWEST), 0, tie_break_left=False))


@by_rows()
@triton.jit
def cumsum(y, x, n: tl.constexpr):
    _store(y, n, tl.cumsum(_load(x, n)))


@triton.jit
def _rope(x, cos, sin, heads, half: tl.constexpr):
    token, at = tl.program_id(0), tl.arange(0, half)
    c = tl.load(cos + token * half + at).to(tl.float32)
    s = tl.load(sin + token * half + at).to(tl.float32)
    head = x + (token * heads + tl.program_id(1)) * 2 * half + at
    first, second = tl.load(head).to(tl.float32), tl.load(head + half).to(tl.float32)
    tl.debug_barrier()
    tl.store(head, first * c - second * s)
    tl.store(head + half, second * c + first * s)


def rope_in_place(x, cos, sin):
    _rope[x.shape[:2]](x, cos, sin, x.shape[1], cos.shape[-1], num_warps=1)
    return x


@triton.jit
def _cache_update(cache, new, slots, n: tl.constexpr):
    at = tl.arange(0, _block(n))
    tl.store(cache + tl.load(slots + tl.program_id(0)) * n + at, _load(new, n), at < n)


def cache_update(cache, new, slots):
    _cache_update[(len(new),)](cache, new, slots, cache.shape[1])
    return cache


@triton.jit
def _tile(x, rows, height, cols, width):
    inside = (rows[:, None] < height) & (cols[None, :] < width)
    return x + rows[:, None] * width + cols[None, :], inside


@triton.jit
def _load_tile(x, rows, height, cols, width):
    at, inside = _tile(x, rows, height, cols, width)
    return tl.load(at, inside, 0.0)


@triton.jit
def _linear(y, x, w, b, m, n, k):
    rows, cols = tl.program_id(0) * 32 + tl.arange(0, 32), tl.program_id(1) * 32 + tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    for start in range(0, k, 32):
        terms = start + tl.arange(0, 32)
        left, right = _load_tile(x, rows, m, terms, k), _load_tile(w, cols, n, terms, k)
        total = tl.dot(left, right.T, total, input_precision="ieee")
    at, inside = _tile(y, rows, m, cols, n)
    tl.store(at, total + tl.load(b + cols, cols < n)[None, :], inside)


def linear(x, w, b):
    y = x.new_empty(len(x), len(w))
    _linear[triton.cdiv(len(x), 32), triton.cdiv(len(w), 32)](y, x, w, b, *y.shape, x.shape[1])
    return y


@triton.jit
def _attention(y, q, k, v, m, n, scale, d: tl.constexpr):
    rows, dims = tl.program_id(0) * 32 + tl.arange(0, 32), tl.arange(0, d)
    queries = _load_tile(q, rows, m, dims, d)
    top, total = tl.full((32,), LOWEST, tl.float32), tl.zeros((32,), tl.float32)
    out = tl.zeros((32, d), tl.float32)
    for start in range(0, n, 32):
        cols = start + tl.arange(0, 32)
        keys, values = _load_tile(k, cols, n, dims, d), _load_tile(v, cols, n, dims, d)
        scores = tl.dot(queries, keys.T, input_precision="ieee") * (scale * 1.4426950408889634)
        scores = tl.where((cols[None, :] <= rows[:, None]) & (cols[None, :] < n), scores, LOWEST)
        higher = tl.maximum(top, tl.max(scores, 1))
        powers, shrink = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        out = tl.dot(powers.to(values.dtype), values, out * shrink[:, None], input_precision="ieee")
        top, total = higher, total * shrink + tl.sum(powers, 1)
    at, inside = _tile(y, rows, m, dims, d)
    tl.store(at, out / total[:, None], inside)


def causal_attention(q, k, v):
    y, width = torch.empty_like(q), q.shape[1]
    _attention[(triton.cdiv(len(q), 32),)](y, q, k, v, len(q), len(k), width**-0.5, width)
    return y
