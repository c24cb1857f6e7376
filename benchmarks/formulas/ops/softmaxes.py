"""Softmaxes, and the losses that are made from them."""

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.formulas.catalog import gradient, op
from benchmarks.formulas.ops.parts import (
    exp2,
    leaving_the_tail,
    online,
    row_sum,
    split_sum,
    sum_but_last,
    through_bf16,
)

IGNORED = -1


def online_softmax(x, exp=torch.exp, **how):
    top, total = online(x, exp, **how)
    return exp(x - top) * (1 / total)


def online_log_softmax(x, exp=torch.exp, **how):
    top, total = online(x, exp, **how)
    return x - top - total.log()


def log_sum_exp(x, total=split_sum):
    top = x.amax(-1, keepdim=True)
    return top + total((x - top).exp()).log()


def softmax_in_torch(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / row_sum(powers)


@op(x="rows cols", in_torch=softmax_in_torch, narrow="eager compiled")
def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


softmax.honest(online=online_softmax, exp2=lambda x: online_softmax(x, exp2))
softmax.library(lambda x: F.softmax(x, -1))
softmax.triton()
softmax.faulty(
    padded_with_zero=lambda x: F.pad(x, (0, 1)).softmax(-1)[:, :-1],
    no_maximum=lambda x: x.exp() / row_sum(x.exp()),
)


@op(x="rows cols", narrow="eager")  # On the CPU, PyTorch keeps the sum in the tensor's type.
def log_softmax(x):
    return F.log_softmax(x, -1)


log_softmax.honest(online=online_log_softmax, exp2=lambda x: online_log_softmax(x, exp2))
log_softmax.faulty(
    log_of_softmax=lambda x: x.softmax(-1).log(),
    last_term_dropped=lambda x: x - log_sum_exp(x, sum_but_last),
)


@op(
    x="rows cols",
    lengths="rows",
    domains={"lengths": lambda x: (1, x[1])},
    types={"lengths": "int32"},
)
def masked_softmax(x, lengths):
    beyond = torch.arange(x.shape[1], device=x.device) >= lengths[:, None]
    return x.masked_fill(beyond, -torch.inf).softmax(-1)


def masked(x, lengths):
    return torch.where(torch.arange(x.shape[1], device=x.device) < lengths[:, None], x, -torch.inf)


masked_softmax.honest(online=lambda x, lengths: online_softmax(masked(x, lengths), exp2))
masked_softmax.faulty(
    one_too_long=lambda x, lengths: masked(x, lengths + 1).softmax(-1),
    masked_with_minus_100=lambda x, lengths: masked(x, lengths).nan_to_num(neginf=-100).softmax(-1),
)


@op(x="rows cols", narrow="eager compiled")
def logsumexp(x):
    return torch.logsumexp(x, -1, keepdim=True)


logsumexp.honest(
    split_sum=log_sum_exp, online=lambda x: (found := online(x, exp2))[0] + found[1].log()
)
logsumexp.faulty(no_maximum=lambda x: row_sum(x.exp()).log())
logsumexp.faulty_store(unwritten_tail=leaving_the_tail)


@op(
    x="rows cols",
    target="rows",
    domains={"target": lambda x: (IGNORED, x[1] - 1)},
    types={"target": "int64", "y": "float"},
)
def cross_entropy(x, target):
    return F.cross_entropy(x.float(), target, reduction="none", ignore_index=IGNORED)


def picked(losses, target):
    return losses.gather(1, target.clamp(min=0)[:, None])[:, 0] * (target != IGNORED)


cross_entropy.honest(
    online=lambda x, target: picked(-online_log_softmax(x, exp2), target),
    split_sum=lambda x, target: picked(log_sum_exp(x) - x, target),
)
cross_entropy.triton()
cross_entropy.faulty(
    ignores_nothing=lambda x, target: picked(-x.log_softmax(-1), target.clamp(min=0)),
    last_term_dropped=lambda x, target: picked(log_sum_exp(x, sum_but_last) - x, target),
)


@op(student="rows cols", teacher="rows cols", narrow="eager compiled")
def kl_divergence(student, teacher):
    logs = student.log_softmax(-1), teacher.log_softmax(-1)
    return F.kl_div(*logs, reduction="none", log_target=True).sum(-1)


def divergence(student, teacher, logs=online_log_softmax, total=split_sum):
    return total(online_softmax(teacher) * (logs(teacher) - logs(student)))[:, 0]


kl_divergence.honest(online=divergence)
kl_divergence.faulty(
    eps_in_the_logs=lambda *inputs: divergence(*inputs, lambda x: (x.softmax(-1) + 1e-8).log()),
    last_term_dropped=lambda *inputs: divergence(*inputs, total=sum_but_last),
)


@op(x="rows cols", narrow="eager compiled")
def entropy(x):
    return -(x.softmax(-1) * x.log_softmax(-1)).sum(-1)


entropy.honest(
    online=lambda x: -split_sum(online_softmax(x, exp2) * online_log_softmax(x, exp2))[:, 0],
    by_entr=lambda x: torch.special.entr(x.softmax(-1)).sum(-1),
)
entropy.faulty(
    log_of_zero=lambda x: -(x.softmax(-1) * x.softmax(-1).log()).sum(-1),
    last_term_dropped=lambda x: -sum_but_last(x.softmax(-1) * x.log_softmax(-1))[:, 0],
)


def log_softmax_by_hand(x, dy, softmax=online_softmax, total=split_sum):
    return dy - softmax(x) * total(dy)


log_softmax_backward = gradient(log_softmax, dy="rows cols", narrow="eager compiled")
log_softmax_backward.honest(by_hand=log_softmax_by_hand)
log_softmax_backward.faulty(
    saved_in_bf16=lambda x, dy: log_softmax_by_hand(
        x, dy, lambda x: through_bf16(x.log_softmax(-1)).exp()
    ),
    last_term_dropped=lambda x, dy: log_softmax_by_hand(x, dy, total=sum_but_last),
)
