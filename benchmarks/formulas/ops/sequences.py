"""Scans and a convolution along a sequence."""

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.formulas.catalog import op
from benchmarks.formulas.ops.parts import PARTS, sigmoid_by_exp2, through_bf16

TAPS = 4


@op(x="rows cols", in_torch=lambda x: x.float().cumsum(-1).to(x.dtype))
def cumsum(x):
    return np.cumsum(x, -1)


def in_blocks(x, carried=lambda total: total):
    done, carry = [], 0
    for part in x.chunk(PARTS, -1):
        done.append(part.cumsum(-1) + carry)
        carry = carried(done[-1][:, -1:])
    return torch.cat(done, -1)


def by_doubling(x, decay):
    """A scan of `h = decay * h + x` along the last axis, in a logarithmic number of steps."""
    for shift in (2**step for step in range((x.shape[-1] - 1).bit_length())):
        x = x + decay * F.pad(x, (shift, -shift))
        decay = decay * F.pad(decay, (shift, -shift), value=1)
    return x


cumsum.honest(in_blocks=in_blocks, by_doubling=lambda x: by_doubling(x, torch.ones_like(x)))
cumsum.triton()
cumsum.faulty(
    carry_in_bf16=lambda x: in_blocks(x, through_bf16),
    last_term_dropped=lambda x: F.pad(x[:, :-1], (0, 1)).cumsum(-1),
)


def recurrence(x, decay, kept=lambda state: state):
    states = [x[..., 0]]
    for step in range(1, x.shape[-1]):
        states.append(decay[..., step] * kept(states[-1]) + x[..., step])
    return torch.stack(states, -1)


@op(x="rows eighth 8", decay="rows eighth 8", domains={"decay": (0, 1)}, narrow="eager compiled")
def gated_scan(x, decay):
    return recurrence(x, decay)


gated_scan.honest(by_doubling=by_doubling)
gated_scan.faulty(
    state_in_fp16=lambda x, decay: recurrence(x, decay, lambda state: state.half().float()),
    decay_has_a_floor=lambda x, decay: recurrence(x, decay.clamp(min=1e-3)),
)


@op(x="rows cols", w=f"rows {TAPS}", b="rows", narrow="eager compiled")
def causal_conv(x, w, b):
    return F.silu(F.conv1d(F.pad(x, (TAPS - 1, 0)), w[:, None], b, groups=len(x)))


def by_taps(x, w, b, mode="constant"):
    padded = F.pad(x, (TAPS - 1, 0), mode)
    taps = (w[:, tap, None] * padded[:, tap : tap + x.shape[1]] for tap in range(TAPS))
    total = sum(taps, b[:, None])
    return total * sigmoid_by_exp2(total)


# No honest kernel: Inductor's vector code for the padding reads past the end of x, and faults.
causal_conv.left_out["compiled"] = "host"
causal_conv.honest(by_taps=by_taps)
causal_conv.faulty(
    edge_repeated=lambda *inputs: by_taps(*inputs, "replicate"),
    bias_of_last_channel_lost=lambda x, w, b: by_taps(x, w, F.pad(b[:-1], (0, 1))),
)
