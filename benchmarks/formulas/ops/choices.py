"""Ops with steps, whose answer is open at a tie."""

import numpy as np
import torch

from benchmarks.formulas.catalog import op
from benchmarks.formulas.ops.parts import exp2, online, overrunning

CHOSEN = 2


@op(x="rows cols", in_torch=lambda x: x.argmax(-1), types={"y": "int64"})
def argmax(x):
    return np.argmax(x, -1)


argmax.honest(last_of_a_tie=lambda x: x.shape[1] - 1 - x.flip(1).argmax(1))
argmax.triton()
argmax.faulty(
    last_column_skipped=lambda x: x[:, :-1].argmax(-1),
    maximum_starts_at_zero=lambda x: x.relu().argmax(-1),
)


@op(x="rows cols", outputs=["weights", "experts"], types={"weights": "float", "experts": "int64"})
def top_k_routing(x):
    weights, experts = x.float().softmax(-1).topk(CHOSEN)
    return weights / weights.sum(-1, keepdim=True), experts


def routed_by_logits(x, eps=0.0):
    logits, experts = (found[:, :CHOSEN] for found in x.sort(descending=True, stable=True))
    top, total = online(x, exp2)
    weights = exp2(logits - top) / total
    return weights / (weights.sum(-1, keepdim=True) + eps), experts


top_k_routing.honest(
    by_sorting=routed_by_logits,
    softmax_last=lambda x: ((found := x.topk(CHOSEN)).values.softmax(-1), found.indices),
)
top_k_routing.faulty(
    eps_in_the_sum=lambda x: routed_by_logits(x, 1e-6),
    last_expert_skipped=lambda x: routed_by_logits(x[:, :-1]),
)


@op(x="rows cols", outputs=["q", "scale"], types={"q": "int8", "scale": "float"})
def quantize_int8(x):
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10) / 127
    return (x / scale).round().to(torch.int8), scale


def quantized(x, whole=torch.round, largest=torch.abs):
    top = largest(x).amax(-1, keepdim=True).clamp(min=1e-10)
    return whole(x * (127 / top)).clamp(-128, 127), top * (1 / 127)


quantize_int8.honest(
    by_reciprocal=quantized,
    ties_away=lambda x: quantized(x, lambda z: (z + 0.5 * z.sign()).trunc()),
)
quantize_int8.faulty(
    truncates=lambda x: quantized(x, torch.trunc),
    no_absolute_value=lambda x: quantized(x, largest=lambda x: x),
)


@op(
    q="rows cols",
    scale="rows 1",
    zero="rows 1",
    in_torch=lambda q, scale, zero: (q.to(scale.dtype) - zero.to(scale.dtype)) * scale,
    types={"q": "uint8", "zero": "uint8"},
)
def dequantize(q, scale, zero):
    return (q - zero) * scale


dequantize.honest(in_integers=lambda q, scale, zero: (q.int() - zero.int()) * scale)
dequantize.faulty(difference_wraps=lambda q, scale, zero: (q - zero).to(torch.int8) * scale)
dequantize.faulty_store(overrun=overrunning)
