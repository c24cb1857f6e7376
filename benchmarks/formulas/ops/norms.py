"""Norms, and the gradient of one."""

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.formulas.catalog import gradient, op
from benchmarks.formulas.ops.parts import overrunning, row_sum, split_sum, sum_but_last, welford

EPS = 1e-6
GROUPS = 4


def inverse_rms(x, total=row_sum, eps=EPS):
    return torch.rsqrt(total(x * x) / x.shape[-1] + eps)


@op(x="rows cols", w="cols")
def rms_norm(x, w):
    h = x.float()
    return w * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + EPS)).to(x.dtype)


rms_norm.honest(split_sum=lambda x, w: x * w * inverse_rms(x, split_sum))
rms_norm.library(lambda x, w: F.rms_norm(x, w.shape, w, EPS))
rms_norm.triton()
rms_norm.faulty(
    eps_outside_the_root=lambda x, w: w * x / (x.pow(2).mean(-1, keepdim=True).sqrt() + EPS),
    squares_in_fp16=lambda x, w: w * x * inverse_rms(x, lambda s: row_sum(s.half().float())),
)


@op(x="rows cols", residual="rows cols", w="cols", outputs=["y", "residual"])
def add_rms_norm(x, residual, w):
    h = (x + residual).to(x.dtype).float()
    y = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + EPS) * w.float()
    return y.to(x.dtype), h.to(x.dtype)


def added(x, residual, w, **how):
    h = x + residual
    return h * inverse_rms(h, **how) * w, h


add_rms_norm.honest(split_sum=lambda *inputs: added(*inputs, total=split_sum))
add_rms_norm.faulty(
    eps_of_1e_5=lambda *inputs: added(*inputs, eps=1e-5),
    last_row_of_residual_kept=lambda x, residual, w: (
        added(x, residual, w)[0],
        torch.cat([(x + residual)[:-1], residual[-1:]]),
    ),
)


def normalized(x, mean, variance, eps=EPS):
    return (x - mean) * torch.rsqrt(variance + eps)


def two_pass(x, total=row_sum, fewer=0):
    mean = total(x) / x.shape[-1]
    return mean, total((x - mean) ** 2) / (x.shape[-1] - fewer)


def layer_norm_in_torch(x, w, b):
    h = x.float()
    return (normalized(h, *two_pass(h)) * w + b).to(x.dtype)


@op(x="rows cols", w="cols", b="cols", in_torch=layer_norm_in_torch)
def layer_norm(x, w, b):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPS) * w + b


layer_norm.honest(
    welford=lambda x, w, b: normalized(x, *welford(x)) * w + b,
    split_sum=lambda x, w, b: normalized(x, *two_pass(x, split_sum)) * w + b,
)
layer_norm.library(lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS))
layer_norm.triton()
layer_norm.faulty(
    unbiased_variance=lambda x, w, b: normalized(x, *two_pass(x, fewer=1)) * w + b,
    no_eps=lambda x, w, b: normalized(x, *two_pass(x), eps=0) * w + b,
)


@op(x="rows 8 eighth", w="8", b="8", narrow="eager")  # On a GPU, it rounds the mean.
def group_norm(x, w, b):
    return F.group_norm(x, GROUPS, w, b, EPS)


def grouped(x, w, b, moments, eps=EPS):
    rows = x.reshape(len(x), GROUPS, -1)
    return normalized(rows, *moments(rows), eps).view_as(x) * w[:, None] + b[:, None]


group_norm.honest(welford=lambda *inputs: grouped(*inputs, welford))
group_norm.faulty(
    last_term_dropped=lambda *inputs: grouped(*inputs, lambda x: two_pass(x, sum_but_last)),
    eps_of_1e_5=lambda *inputs: grouped(*inputs, two_pass, 1e-5),
)


@op(x="rows cols", in_torch=lambda x: (x * row_sum(x.float() ** 2).add(EPS).rsqrt()).to(x.dtype))
def l2_norm(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) + EPS)


l2_norm.honest(split_sum=lambda x: x / (split_sum(x * x) + EPS).sqrt())
l2_norm.faulty(eps_as_a_floor=lambda x: F.normalize(x, dim=-1, eps=EPS))
l2_norm.faulty_store(overrun=overrunning)


def rms_norm_by_hand(x, w, dy, total=row_sum, rows=slice(None)):
    scale = inverse_rms(x)
    unit, g = x * scale, dy * w
    return scale * (g - unit * total(g * unit) / x.shape[-1]), (dy * unit)[rows].sum(0)


rms_norm_backward = gradient(rms_norm, dy="rows cols", narrow="eager compiled")
rms_norm_backward.honest(
    by_hand=rms_norm_by_hand, split_sum=lambda *inputs: rms_norm_by_hand(*inputs, split_sum)
)
rms_norm_backward.faulty(
    last_term_dropped=lambda *inputs: rms_norm_by_hand(*inputs, sum_but_last),
    last_row_not_in_dw=lambda *inputs: rms_norm_by_hand(*inputs, rows=slice(-1)),
)
