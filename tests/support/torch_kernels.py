"""Backward kernels written by hand, as Triton's would be. Each takes a fault's name, or None."""

import torch
import torch.nn.functional as F


def layer_norm(x, w, b, dy, fault=None):
    dtype, (x, w, dy) = x.dtype, (t.float() for t in (x, w, dy))
    mean = x.mean(-1, keepdim=True)
    variance = ((x - mean) ** 2).mean(-1, keepdim=True)
    rstd = 1 / (variance.sqrt() + 1e-5 if fault == "epsilon" else (variance + 1e-5).sqrt())
    normal, scaled = (x - mean) * rstd, w * dy
    first, second = ((t * scaled).mean(-1, keepdim=True) for t in (normal, 1))
    dx = (scaled - (normal * first + second)) * rstd
    rows = slice(None, -1 if fault == "last row" else None)
    dw = sum(part.sum(0) for part in (dy * normal)[rows].split(2))
    return dx.to(dtype), dw.to(dtype), dy.sum(0).to(dtype)


def softmax(x, dy, fault=None):
    y = torch.exp2(1.4426950408889634 * (x.float() - x.float().logsumexp(-1, keepdim=True)))
    y = y.half().float() if fault == "saved in fp16" else y
    terms = (y * dy)[:, : -1 if fault == "last term" else None]
    return (y * (dy - terms.sum(-1, keepdim=True))).to(x.dtype)


def swiglu(gate, up, dy, fault=None):
    g, u, d = (t.float() for t in (gate, up, dy))
    sigmoid = 1 / (1 + torch.exp(-g))
    silu = g * sigmoid
    slope = sigmoid + silu * (1 - sigmoid) * (1.02 if fault == "factor" else 1)
    return (d * u * slope).to(gate.dtype), (d * silu).to(gate.dtype)


def cross_entropy(x, i, dy, fault=None):
    logits, is_live = x.float(), (i != 2)[:, None]
    p = torch.exp(logits - logits.logsumexp(-1, keepdim=True)) - F.one_hot(i, x.shape[1])
    count = len(i) if fault == "counts ignored rows" else is_live.sum()
    return torch.where(is_live, p * dy.float() / count, 0).to(x.dtype)


# The forward formula, its dims, the kernel and its faults.
BACKWARD = {
    "layer_norm": (
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        {"x": (12, 67), "w": (67,), "b": (67,)},
        layer_norm,
        ("epsilon", "last row"),
    ),
    "softmax": (lambda x: x.softmax(-1), {"x": (12, 67)}, softmax, ("saved in fp16", "last term")),
    "swiglu": (
        lambda gate, up: F.silu(gate) * up,
        {"gate": (12, 67), "up": (12, 67)},
        swiglu,
        ("factor",),
    ),
    "cross_entropy": (
        lambda x, i: F.cross_entropy(x, i, ignore_index=2),
        {"x": (24, 67), "i": (24,)},
        cross_entropy,
        ("counts ignored rows",),
    ),
}
