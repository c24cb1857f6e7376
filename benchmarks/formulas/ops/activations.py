"""Functions of one element, or of a gate and a value, and a step of an optimizer."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.formulas.catalog import gradient, op
from benchmarks.formulas.ops.parts import (
    exp2,
    leaving_the_tail,
    overrunning,
    sigmoid_by_exp2,
    tanh_by_exp2,
    through_bf16,
)
from hipclaim import Numerics

ROOT = math.sqrt(2 / math.pi)
CAP = 30.0


@op(gate="rows cols", up="rows cols", narrow="eager")
def swiglu(gate, up):
    return F.silu(gate) * up


swiglu.honest(exp2=lambda gate, up: gate * up * sigmoid_by_exp2(gate))
swiglu.honest(
    Numerics(approximate_functions=True),  # Below -17 this sigmoid is 0, with no right digit.
    by_tanh=lambda gate, up: 0.5 * gate * (1 + torch.tanh(0.5 * gate)) * up,
)
swiglu.triton()
swiglu.faulty(sigmoid_in_bf16=lambda gate, up: gate * through_bf16(gate.sigmoid()) * up)
swiglu.faulty_store(unwritten_tail=leaving_the_tail)


def tanh_gelu(x, tanh=torch.tanh, cubic=0.044715):
    return 0.5 * x * (1 + tanh(ROOT * (x + cubic * x * x * x)))


@op(x="rows cols", in_torch=lambda x: tanh_gelu(x), narrow="eager")
def gelu_tanh(x):
    return 0.5 * x * (1 + np.tanh(ROOT * (x + 0.044715 * x**3)))


gelu_tanh.honest(
    exp2=lambda x: tanh_gelu(x, tanh_by_exp2),
    by_sigmoid=lambda x: x * torch.sigmoid(2 * ROOT * x * (1 + 0.044715 * x * x)),
)
gelu_tanh.library(lambda x: F.gelu(x, approximate="tanh"))
gelu_tanh.triton()
gelu_tanh.faulty(
    short_constant=lambda x: tanh_gelu(x, cubic=0.0447),
    tanh_overflows=lambda x: tanh_gelu(x, lambda z: ((2 * z).exp() - 1) / ((2 * z).exp() + 1)),
)


@op(x="rows cols")
def gelu(x):
    return F.gelu(x)


gelu.honest(
    by_erf=lambda x: 0.5 * x * (1 + torch.erf(x / math.sqrt(2))),
    by_erfc=lambda x: 0.5 * x * torch.erfc(-x * math.sqrt(0.5)),
)
gelu.triton()
gelu.faulty(tanh_form=tanh_gelu)
gelu.faulty_store(overrun=overrunning)


@op(x="rows 2 half", narrow="eager")
def geglu(x):
    gate, up = x.flatten(1).chunk(2, -1)
    return F.gelu(gate, approximate="tanh") * up


geglu.honest(exp2=lambda x: tanh_gelu(x[:, 0], tanh_by_exp2) * x[:, 1])
geglu.faulty(
    erf_form=lambda x: F.gelu(x[:, 0]) * x[:, 1],
    sigmoid_form=lambda x: x[:, 0] * torch.sigmoid(1.702 * x[:, 0]) * x[:, 1],
)


@op(x="rows cols", narrow="eager")
def soft_cap(x):
    return CAP * torch.tanh(x / CAP)


soft_cap.honest(
    by_reciprocal=lambda x: torch.tanh(x * (1 / CAP)) * CAP,
    exp2=lambda x: CAP * tanh_by_exp2(x / CAP),
)
soft_cap.triton()
soft_cap.faulty(
    hard_cap=lambda x: x.clamp(-CAP, CAP),
    short_reciprocal=lambda x: CAP * torch.tanh(x * 0.0333),
)


@op(x="rows cols", in_torch=lambda x: F.softplus(x))
def softplus(x):
    return np.logaddexp(x, 0)


softplus.honest(exp2=lambda x: x.relu() + torch.log1p(exp2(-x.abs())))
softplus.faulty(
    overflows=lambda x: torch.log1p(x.exp()),
    early_threshold=lambda x: F.softplus(x, threshold=5),
)
# Past 5, the right result rounds to x in bf16, so the fault changes nothing.
softplus.left_out["early_threshold"] = "bf16"


def swiglu_by_hand(gate, up, dy, sigmoid=torch.sigmoid):
    s = sigmoid(gate)
    return dy * up * (s + gate * s * (1 - s)), dy * gate * s


swiglu_backward = gradient(swiglu, dy="rows cols")
swiglu_backward.honest(
    by_hand=swiglu_by_hand, exp2=lambda *inputs: swiglu_by_hand(*inputs, sigmoid_by_exp2)
)
swiglu_backward.faulty(
    sigmoid_in_bf16=lambda *inputs: swiglu_by_hand(*inputs, lambda x: through_bf16(x.sigmoid())),
    sigmoid_overflows=lambda *inputs: swiglu_by_hand(*inputs, lambda x: x.exp() / (1 + x.exp())),
)

RATE, DECAY, FIRST, SECOND, STEP, EPS = 1e-2, 0.1, 0.9, 0.999, 10, 1e-8


@op(
    p="rows cols",
    g="rows cols",
    m="rows cols",
    v="rows cols",
    outputs=["p", "m", "v"],
    domains={"v": (0, math.inf)},
    types={"m": "float", "v": "float"},
)
def adamw_step(p, g, m, v):
    m = FIRST * m + (1 - FIRST) * g.float()
    v = SECOND * v + (1 - SECOND) * g.float() ** 2
    step = m / (1 - FIRST**STEP) / ((v / (1 - SECOND**STEP)).sqrt() + EPS)
    return (p.float() * (1 - RATE * DECAY) - RATE * step).to(p.dtype), m, v


def adamw_by_lerp(p, g, m, v, inside=0.0, outside=EPS, steps=STEP):
    m, v = m.lerp(g, 1 - FIRST), torch.addcmul(v * SECOND, g, g, value=1 - SECOND)
    root = (v + inside).sqrt() / math.sqrt(1 - SECOND**steps) + outside
    return torch.addcdiv(p - RATE * DECAY * p, m, root, value=-RATE / (1 - FIRST**steps)), m, v


adamw_step.honest(by_lerp=adamw_by_lerp)
adamw_step.faulty(
    eps_inside_the_root=lambda *inputs: adamw_by_lerp(*inputs, inside=EPS, outside=0),
    step_off_by_one=lambda *inputs: adamw_by_lerp(*inputs, steps=STEP + 1),
)
