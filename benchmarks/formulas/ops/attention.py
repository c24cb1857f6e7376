"""Attention, and the ops on either side of it."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.formulas.catalog import NARROW, op
from benchmarks.formulas.ops.parts import PARTS, exp2, leaving_the_tail, row_sum, through_bf16
from hipclaim import Domain, Numerics

BASE = 10_000.0


def angles(x, base=BASE):
    exponents = torch.arange(0, x.shape[-1], 2, device=x.device) / x.shape[-1]
    return torch.arange(len(x), device=x.device)[:, None, None] * (1 / base**exponents)


def angles_by_exp2(x):
    exponents = torch.arange(x.shape[-1] // 2, device=x.device) * (-2 / x.shape[-1])
    return (
        torch.arange(len(x), device=x.device)[:, None, None] * (exponents * math.log2(BASE)).exp2()
    )


def rotated(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def turned(x, angle):
    return rotated(x, angle.cos(), angle.sin())


def as_complex(x, cos, sin):
    product = torch.complex(*x.chunk(2, -1)) * torch.complex(cos, sin)
    return torch.cat([product.real, product.imag], -1)


@op(x="rows heads 64")
def rope(x):
    return turned(x.float(), angles(x)).to(x.dtype)


rope.honest(
    exp2=lambda x: turned(x, angles_by_exp2(x)),
    complex=lambda x: as_complex(x, angles(x).cos(), angles(x).sin()),
)
rope.faulty(
    base_off_by_a_thousandth=lambda x: turned(x, angles(x, BASE * 1.001)),
    angles_in_fp16=lambda x: turned(x, angles(x).half().float()),
)


@op(
    x="rows heads 64",
    cos="rows 1 32",
    sin="rows 1 32",
    outputs=["x"],
    domains={"cos": (-1, 1), "sin": (-1, 1)},
    narrow="eager",
)
def rope_in_place(x, cos, sin):
    return rotated(x, cos, sin)


def reading_what_it_wrote(x, cos, sin):
    first, second = rotated(x, cos, sin).chunk(2, -1)[0], x.chunk(2, -1)[1]
    return torch.cat([first, second * cos + first * sin], -1)


rope_in_place.honest(complex=as_complex)
rope_in_place.triton()
rope_in_place.faulty(
    reads_what_it_wrote=reading_what_it_wrote,
    last_token_skipped=lambda x, cos, sin: torch.cat([rotated(x, cos, sin)[:-1], x[-1:]]),
)


def visible(q, k, ahead=0):
    return torch.ones(len(q), len(k), dtype=torch.bool, device=q.device).tril(ahead)


@op(q="side 64", k="side 64", v="side 64", narrow="eager compiled")
def causal_attention(q, k, v):
    scores = q @ k.T / math.sqrt(q.shape[-1])
    return scores.masked_fill(~visible(q, k), -torch.inf).softmax(-1) @ v


def flash(q, k, v, exp=torch.exp, ahead=0, start=-torch.inf):
    top, total, out = torch.full_like(q[:, :1], start), 0, 0
    blocks = k.chunk(PARTS), v.chunk(PARTS), visible(q, k, ahead).chunk(PARTS, 1)
    for keys, values, seen in zip(*blocks, strict=True):
        scores = torch.where(seen, (q * q.shape[-1] ** -0.5) @ keys.T, -torch.inf)
        higher = torch.maximum(top, scores.amax(-1, keepdim=True))
        powers, shrink = exp(scores - higher), exp(top - higher)
        top, total, out = higher, total * shrink + row_sum(powers), out * shrink + powers @ values
    return out / total


def sdpa(q, k, v):
    return F.scaled_dot_product_attention(*(t[None, None] for t in (q, k, v)), is_causal=True)[0, 0]


causal_attention.honest(online=flash, exp2=lambda *inputs: flash(*inputs, exp2))
causal_attention.library(sdpa, NARROW)
causal_attention.triton(NARROW)
causal_attention.faulty(
    sees_one_ahead=lambda *inputs: flash(*inputs, ahead=1),
    maximum_starts_at_zero=lambda *inputs: flash(*inputs, start=0),
)


@op(
    a="rows cols",
    a_lse="rows 1",
    b="rows cols",
    b_lse="rows 1",
    types={"a_lse": "float", "b_lse": "float"},
)
def merge_attention(a, a_lse, b, b_lse):
    a_share, b_share = torch.stack([a_lse, b_lse]).softmax(0)
    return (a * a_share + b * b_share).to(a.dtype)


merge_attention.honest(
    by_sigmoid=lambda a, a_lse, b, b_lse: (
        a * (a_lse - b_lse).sigmoid() + b * (b_lse - a_lse).sigmoid()
    )
)
merge_attention.faulty(
    no_maximum=lambda a, a_lse, b, b_lse: (
        (a * a_lse.exp() + b * b_lse.exp()) / (a_lse.exp() + b_lse.exp())
    ),
    lse_in_bf16=lambda a, a_lse, b, b_lse: merge_attention.formula(
        a, through_bf16(a_lse), b, through_bf16(b_lse)
    ),
)


@op(
    x="rows cols",
    w="67 cols",
    b="67",
    in_torch=lambda x, w, b: x @ w.T + b,
    narrow="eager compiled",
)
def linear(x, w, b):
    return np.einsum("ik,jk->ij", x, w, optimize=True) + b


def split_k(x, w, b, partial=lambda part: part):
    pairs = zip(x.chunk(PARTS, 1), w.chunk(PARTS, 1), strict=True)
    return sum(partial(left @ right.T) for left, right in pairs) + b


linear.honest(split_sum=split_k)
linear.library(F.linear, Numerics(narrow_partial_sums=True))
linear.triton()
linear.faulty(
    last_term_dropped=lambda x, w, b: x[:, :-1] @ w[:, :-1].T + b,
    partial_sums_in_fp16=lambda *inputs: split_k(*inputs, lambda part: part.half().float()),
)


@op(
    cache="rows cols",
    new="few cols",
    slots="few",
    outputs=["cache"],
    domains={"slots": Domain.distinct(lambda cache: cache[0])},
    types={"slots": "int64"},
)
def cache_update(cache, new, slots):
    return cache.index_copy(0, slots, new)


cache_update.library(lambda cache, new, slots: cache.index_put_((slots,), new))
cache_update.triton()
cache_update.faulty(
    last_token_skipped=lambda cache, new, slots: cache.index_copy(0, slots[:-1], new[:-1]),
    padding_goes_to_slot_0=lambda cache, new, slots: cache.index_fill(
        0, slots[:1] * 0, 0
    ).index_copy(0, slots, new),
)


@op(
    table="67 cols",
    ids="rows",
    in_torch=lambda table, ids: table[ids],
    domains={"ids": lambda table: (0, table[0] - 1)},
    types={"ids": "int32"},
)
def embedding(table, ids):
    return table[ids]


embedding.library(lambda table, ids: F.embedding(ids, table))
embedding.faulty(last_id_clamped=lambda table, ids: table[ids.clamp(max=len(table) - 2)])
embedding.faulty_store(unwritten_tail=leaving_the_tail)
