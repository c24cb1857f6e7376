"""Formulas as people write them. PyTorch's own kernels run each as an honest implementation."""

import math

import numpy as np
import torch
import torch.nn.functional as F

ROWS = {"x": (5, 37)}
PAIR = {"x": (5, 37), "z": (5, 37)}
NORM = {"x": (5, 37), "w": (37,), "b": (37,)}
HEADS = {"q": (1, 4, 7, 8), "k": (1, 2, 7, 8), "v": (1, 2, 7, 8)}
# An input called `i` holds indices below 5.
LOSS = {"x": (9, 5), "i": (9,)}
TABLE = torch.linspace(0.1, 3, 37)
LAYER = torch.nn.Sequential(torch.nn.Linear(37, 6), torch.nn.PReLU(), torch.nn.Dropout().eval())


def llama_norm(x, w, b):
    h = x.float()
    return w * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) + b


def complex_rope(x):
    steps = 1.0 / 10000 ** (torch.arange(0, x.shape[-1], 2).float() / x.shape[-1])
    angles = torch.outer(torch.arange(x.shape[0], device=x.device), steps)
    turns = torch.polar(torch.ones_like(angles), angles)
    pairs = torch.view_as_complex(x.float().reshape(x.shape[0], -1, 2))
    return torch.view_as_real(pairs * turns).flatten(1).type_as(x)


def complex_arithmetic(x, z):
    a = torch.complex(x, z)
    return (torch.exp(1j * x) * a.conj() / (a + 3) - a.mean(0)).abs()


def in_place(x, z):
    y = torch.empty_like(x)
    y[:, :5] = x[:, :5].exp()
    torch.mul(x[:, 5:], z[:, 5:], out=y[:, 5:])
    y[::2].add_(z[::2], alpha=0.3).sigmoid_()
    y[0, 0] = 0.1
    y[x > 0.5] *= 2
    return y.t_().unsqueeze_(0).clamp_(max=1.7)


def by_lengths(x, i):
    rows = [x[row, : n + 1].softmax(0).max() for row, n in enumerate(i.tolist())]
    return torch.stack(rows) * (2 if i[0] > 2 else 3) + x[i > 1].sum() * i[1].item()


def by_values(x):
    scale = x.abs().sum().item()
    return x / scale + x[x > 0].mean() if x.sum() > 0 else x * torch.tensor([x[0, 0]])


def experts(x, w):
    weights, chosen = x[:, :4].softmax(-1).topk(2)
    y = torch.zeros_like(x)
    for expert in range(4):
        rows, slots = torch.where(chosen == expert)
        y.index_add_(0, rows, F.silu(x[rows] @ w[expert]) * weights[rows, slots, None])
    return y


def running_statistics(x):
    mean, variance = torch.zeros(37), torch.ones(37)
    return F.batch_norm(x, mean, variance, training=True) + mean * variance


def masked(x):
    keep = torch.ones(x.shape, dtype=torch.bool).tril()
    return x.masked_fill(~keep, torch.finfo(x.dtype).min).softmax(-1)


def attention(**options):
    return lambda q, k, v: F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)


def each(*functions):
    return lambda x: torch.stack([function(x) for function in functions])


SPELLINGS = {
    "gelu": (each(F.gelu, lambda x: F.gelu(x, approximate="tanh")), ROWS),
    "activations": (
        each(F.silu, F.mish, F.softplus, F.elu, F.selu, F.celu, F.logsigmoid, F.hardswish),
        ROWS,
    ),
    "kinks": (each(F.relu, F.relu6, F.leaky_relu, F.hardtanh, F.softsign, F.hardsigmoid), ROWS),
    "glu": (lambda x: F.glu(x[:, 1:]), ROWS),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (37,), w, b), NORM),
    "rms_norm": (lambda x, w, b: F.rms_norm(x, (37,), w) + b, NORM),
    "llama_norm": (llama_norm, NORM),
    "group_norm": (lambda x, w: F.group_norm(x, 2, w, w), {"x": (2, 6, 3, 5), "w": (6,)}),
    "batch_norm": (lambda x: F.batch_norm(x, None, None, training=True), {"x": (4, 3, 5)}),
    "instance_norm": (lambda x: F.instance_norm(x), {"x": (2, 3, 11)}),
    "normalize": (lambda x: F.normalize(x) + x.norm(1, -1, True), ROWS),
    "cosine": (lambda x, z: F.cosine_similarity(x, z), PAIR),
    "softmax": (lambda x: F.softmax(x, -1, dtype=torch.float32), ROWS),
    "log_softmax": (lambda x: F.log_softmax(x, 0), ROWS),
    "masked": (masked, ROWS),
    "logsumexp": (lambda x: x.logsumexp(-1), ROWS),
    "cross_entropy": (
        lambda x, i: F.cross_entropy(x, i, ignore_index=2, label_smoothing=0.1),
        LOSS,
    ),
    "kl_div": (lambda x, z: F.kl_div(x.log_softmax(1), z.softmax(1), reduction="batchmean"), PAIR),
    "losses": (
        lambda x, z: (
            F.mse_loss(x, z)
            + F.smooth_l1_loss(x, z)
            + F.binary_cross_entropy_with_logits(x, z.sigmoid())
        ),
        PAIR,
    ),
    "attention": (attention(is_causal=True), HEADS),
    "masked_attention": (attention(attn_mask=torch.ones(7, 7).tril(-1) > 0, scale=0.3), HEADS),
    "conv1d": (lambda x, w: F.conv1d(x, w, padding=3, groups=4), {"x": (2, 4, 9), "w": (4, 1, 4)}),
    "conv2d": (
        lambda x, w, b: F.avg_pool2d(F.max_pool2d(F.conv2d(x, w, b, padding="same"), 2), 2),
        {"x": (2, 3, 8, 8), "w": (4, 3, 3, 3), "b": (4,)},
    ),
    "transposed": (
        lambda x, w: F.conv_transpose1d(x, w, stride=2),
        {"x": (2, 3, 8), "w": (3, 2, 3)},
    ),
    "resize": (lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"), {"x": (1, 2, 4, 6)}),
    "linear": (lambda x, w, b: F.linear(x, w, b), {"x": (2, 5, 37), "w": (3, 37), "b": (3,)}),
    "einsum": (lambda x, z: torch.einsum("ik,jk,j->ij", x, z, z[:, 0]) + x[0] @ z.T, PAIR),
    "scans": (each(lambda x: x.cumsum(1), lambda x: x.cumprod(0), lambda x: x.cummax(1)[0]), ROWS),
    "logcumsumexp": (lambda x: x.logcumsumexp(1), ROWS),
    "variance": (lambda x: x.var(-1) + x.std(-1, unbiased=False) + x.var(), ROWS),
    "ranks": (lambda x: x.topk(3).values + x.sort(descending=True)[0][:, 3:6] + x.max(), ROWS),
    "argmax": (lambda x: x.argmax(-1), ROWS),
    "index_add": (lambda x, i: x[:5].index_add(0, i, x, alpha=0.5), LOSS),
    "scatter": (
        lambda x, i: (
            x.new_zeros(5, 5).scatter_add(0, i[:, None].expand(9, 5), x)
            + x[:5].scatter_reduce(0, i[:, None].expand(9, 5), x, "mean")
            + x[:5].index_put((i,), x, accumulate=True)
        ),
        LOSS,
    ),
    "embedding": (lambda x, i: F.embedding(i, x) * F.one_hot(i, 5) + i.bincount(minlength=5), LOSS),
    "padding": (lambda x: F.pad(x, (1, 2), value=0.3) + F.pad(x, (2, 1), "reflect").roll(1), ROWS),
    "complex_rope": (complex_rope, {"x": (50, 16)}),
    "complex": (complex_arithmetic, PAIR),
    "in_place": (in_place, PAIR),
    "constants": (lambda x: x * TABLE + torch.tensor([0.1], dtype=x.dtype) * math.pi, ROWS),
    "module": (lambda x: LAYER(x).detach(), ROWS),
    "pointwise": (
        lambda x, z: torch.lerp(x, z, 0.3).addcmul(x, z) + torch.logaddexp(x, z) + (1 - 2**x) // 1,
        PAIR,
    ),
    "triangular": (
        lambda x: torch.linalg.solve_triangular(torch.eye(5) + x[:, :5].triu(1), x, upper=True),
        ROWS,
    ),
    "whole": (lambda x, i: x * (i // 2 + i / 3)[:, None] + (i[None] @ i) * 0.01, LOSS),
    "limits": (
        lambda x: (x / 0).nan_to_num() / 2.0**100 * torch.from_numpy(np.ones(37, "f")),
        ROWS,
    ),
    "vmap": (torch.vmap(lambda row: row.dot(row) * torch.arange(0, 0.7, 0.1)), ROWS),
    "running_statistics": (running_statistics, ROWS),
    "histogram": (lambda x: x.histc(8, -0.9, 1) + x.histc(8), ROWS),
    "fake_quantize": (
        lambda x: (
            torch.fake_quantize_per_tensor_affine(x, 0.11, 1, -8, 7)
            + torch.fake_quantize_per_channel_affine(x, TABLE, torch.ones(37).int(), 1, -8, 7)
        ),
        ROWS,
    ),
    "lengths": (by_lengths, LOSS),
    "values": (by_values, ROWS),
    "experts": (experts, {"x": (6, 8), "w": (4, 8, 8)}),
}
