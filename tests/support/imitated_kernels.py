"""Formulas, each with honest and faulty kernels imitated in NumPy's fp32."""

import math
from typing import NamedTuple

import numpy as np

from hipclaim.graph.arrays import rounded

F = np.float32
LOG2E = F(math.log2(math.e))
ROWS = {"x": (12, 259)}
erf = np.vectorize(math.erf)


def through(x, dtype="half"):
    return rounded(x.astype(float), dtype).astype(F)


def in_order(x):
    return np.cumsum(x, -1)[..., -1:]


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def online(x):
    """Each row's maximum and its sum of exponentials, in one pass by blocks, in base 2."""
    top, total = np.full((len(x), 1), -np.inf, F), np.zeros((len(x), 1), F)
    for block in np.array_split(x * LOG2E, 9, -1):
        new = np.maximum(top, block.max(-1, keepdims=True))
        top, total = new, total * np.exp2(top - new) + in_order(np.exp2(block - new))
    return top, total


def online_softmax(x):
    top, total = online(x)
    return np.exp2(x * LOG2E - top) * (1 / total)


def log_sum_exp(x):
    top, total = online(x)
    return (top + np.log2(total)) / LOG2E


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def two_pass(x):
    count = F(x.shape[-1])
    mean = in_order(x * (1 / count))
    scale = 1 / np.sqrt(in_order((x - mean) ** 2) / count + F(1e-5))
    return x * scale - mean * scale


def welford(x):
    mean = squares = np.zeros((len(x), 1), F)
    for count, column in enumerate(x.T[..., None], 1):
        step = column - mean
        mean = mean + step / F(count)
        squares = squares + step * (column - mean)
    return (x - mean) / np.sqrt(squares / F(x.shape[-1]) + F(1e-5))


def one_pass(x):
    mean = x.mean(-1, keepdims=True)
    variance = np.maximum((x * x).mean(-1, keepdims=True) - mean * mean, 0)
    return (x - mean) / np.sqrt(variance + F(1e-5))


def rms_norm(x, w):
    return x / np.sqrt(np.mean(x**2, -1, keepdims=True) + 1e-6) * w


def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def turned(x, angles):
    a, b = np.split(x, 2, -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def rope(x):
    count, width = x.shape
    return turned(x, np.arange(count)[:, None] * 10000.0 ** (-np.arange(0, width, 2) / width))


def rope_by_exp2(x, base=10000):
    count, width = x.shape
    speeds = np.exp2(np.arange(0, width, 2, dtype=F) * F(-math.log2(base) / width))
    return turned(x, np.arange(count, dtype=F)[:, None] * speeds)


def attention(q, k, v):
    scores = np.einsum("id,jd->ij", q, k) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(len(q), dtype=bool), scores, -np.inf)) @ v


def flash(q, k, v, narrow=lambda p: p):
    scores = (q * (LOG2E / np.sqrt(F(q.shape[-1])))) @ k.T
    scores[np.tri(len(q)) == 0] = -np.inf
    powers = np.exp2(scores - scores.max(-1, keepdims=True))
    return narrow(powers) @ v / in_order(powers)


def recurrence(x, gate):
    state, states = np.zeros(x.shape[1]), np.empty(x.shape)
    for t in range(len(x)):
        state *= 1 / (1 + np.exp(-gate[t]))
        state += x[t]
        states[t] = state
    return states


def by_doubling(x, gate):
    decay, step = 1 / (1 + np.exp(-gate)), 1
    while step < len(x):
        x[step:], decay[step:] = x[step:] + decay[step:] * x[:-step], decay[step:] * decay[:-step]
        step *= 2
    return x


def entropy(x):
    return -(softmax(x) * log_softmax(x)).sum(-1)


def entropy_by_moments(x):
    shifted = x - x.max(-1, keepdims=True)
    total = in_order(np.exp(shifted))
    return np.log(total) - in_order(np.exp(shifted) * shifted) / total


class Op(NamedTuple):
    formula: object
    dims: dict
    honest: list
    faulty: list


OPS = {
    "softmax": Op(
        softmax,
        ROWS,
        [online_softmax, lambda x: np.exp(x - log_sum_exp(x))],
        [
            lambda x: np.exp(x) / in_order(np.exp(x)),
            lambda x: softmax(np.pad(x, ((0, 0), (0, 1))))[:, :-1],
        ],
    ),
    "log_softmax": Op(
        log_softmax,
        ROWS,
        [lambda x: x - log_sum_exp(x)],
        [lambda x: np.log(softmax(x))],
    ),
    "layer_norm": Op(
        layer_norm,
        ROWS,
        [two_pass, welford],
        [
            lambda x: (x - x.mean(-1, keepdims=True)) / (x.std(-1, keepdims=True) + F(1e-5)),
            lambda x: (
                (x - x[:, 1:].mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
            ),
        ],
    ),
    "short_norm": Op(layer_norm, {"x": (999, 2)}, [two_pass, welford], []),
    "rms_norm": Op(
        rms_norm,
        ROWS | {"w": (259,)},
        [lambda x, w: (x * w) * (in_order(x * x) / F(259) + F(1e-6)) ** F(-0.5)],
        [lambda x, w: x / (np.sqrt(np.mean(x**2, -1, keepdims=True)) + F(1e-6)) * w],
    ),
    "gelu": Op(
        gelu,
        ROWS,
        [lambda x: x / (1 + np.exp2(-LOG2E * x * (F(1.5957691216) + F(0.0713548163) * x * x)))],
        [
            lambda x: x / 2 * (1 + erf(x / np.sqrt(2))),
            lambda x: x / 2 * (1 + np.tanh(F(0.7978845608) * (x + F(0.0447) * x**3))),
        ],
    ),
    "soft_cap": Op(
        lambda x: 30 * np.tanh(x / 30),
        ROWS,
        [lambda x: 30 * (2 / (1 + np.exp(x * F(-2 / 30))) - 1)],
        [lambda x: np.clip(x, -30, 30)],
    ),
    "rope": Op(rope, {"x": (300, 16)}, [rope_by_exp2], [lambda x: rope_by_exp2(x, 10010)]),
    "attention": Op(
        attention,
        dict.fromkeys("qkv", (33, 16)),
        [flash],
        [lambda q, k, v: flash(q * F(1.01), k, v)],
    ),
    "recurrence": Op(
        recurrence,
        dict.fromkeys(("x", "gate"), (12, 16)),
        [by_doubling],
        [lambda x, gate: by_doubling(x, np.roll(gate, 1, 0))],
    ),
    "entropy": Op(entropy, ROWS, [entropy_by_moments], [lambda x: entropy(x[:, :256])]),
    "linear": Op(
        lambda x, w, b: x @ w.T + b,
        {"x": (12, 700), "w": (9, 700), "b": (9,)},
        [lambda x, w, b: in_order(np.insert(x[:, None] * w, 0, b, -1))],
        [lambda x, w, b: x @ w.T + b * F(0.99)],
    ),
    "product": Op(
        lambda a, b: a @ b,
        {"a": (5, 3000), "b": (3000, 4)},
        [lambda a, b: in_order(a[:, None] * b.T)],
        [lambda a, b: a[:, 1:] @ b[1:]],
    ),
}
