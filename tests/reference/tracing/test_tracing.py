"""Formulas as people write them: each gives NumPy's own values, and a bound that fp32 meets."""

import functools
import math
import sys
from math import sqrt

import numpy as np
import pytest
from numpy import arange, exp
from numpy.lib.stride_tricks import sliding_window_view

from hipclaim.ops.user.calls import OpError
from support import formula_helpers
from support.formulas import graph_for, judged

DIMS = {"x": (6, 8)}
TABLE = np.linspace(0.1, 0.9, 8)
PLACES = np.array([0, 3, 3, 1, 0, 3])


def assigned(x):
    out = np.zeros(x.shape)
    for row in range(len(x)):
        out[row, : row + 1] = x[row, : row + 1] * 0.3
    return out


def in_place(x):
    half = x[:, :4]
    half *= 0.3
    x -= x.max()
    np.exp(x, out=x, where=x < -0.5)
    return x


def scalars(x):
    total = last = 0.0
    for value in x[0]:
        last = total
        total += math.exp(value) * float(value) + value.item() ** 2
    return x * (total - last) / sqrt(x.shape[1])


def scattered(x):
    out = np.zeros((4, 8), dtype=x.dtype)
    np.add.at(out, PLACES, x)
    np.maximum.at(out, PLACES, x / 3)
    return out


def branching(x):
    return np.array([row * 0.1 if row.sum() > 0 else exp(row) for row in x])


def imports_late(x):
    import numpy
    from numpy import linalg

    return numpy.asarray(x, dtype=float) / linalg.norm(x, axis=-1, keepdims=True)


def as_complex(x):
    turned = (x[:, ::2] + 1j * x[:, 1::2]) * np.exp(1j * np.arange(4) / 3)
    return np.stack([turned.real, turned.imag], -1)


FORMULAS = [
    *(assigned, in_place, scalars, scattered, branching, imports_late, as_complex),
    lambda x: x * TABLE + np.float32(0.25) + np.full(8, 0.1) + np.ones_like(x) + np.eye(6, 8),
    lambda x: x * np.linspace(0, 1, 8) * np.logspace(0, 1, 8) * np.geomspace(1, 5, 8),
    lambda x: x * np.arange(0, 0.8, 0.1) + np.exp([1, 2, 3, 4, 5, 6, 7, 8]) * np.log(2),
    lambda x: x @ x.T + np.dot(x, x.T) + np.tensordot(x, x, (1, 1)) + np.inner(x, x),
    lambda x: np.einsum("...i,...i", x, x) + np.einsum("ij->i", x) + np.vecdot(x, x),
    lambda x: np.outer(x[0], x[1]) + np.subtract.outer(x[0], x[1]) + np.trace(x),
    lambda x: np.convolve(x[0], x[1]) + np.vdot(x, x),
    lambda x: np.fft.irfft(np.fft.rfft(x, 16) * np.fft.rfft(x[0], 16))[:, :8],
    lambda x: x.var(0, ddof=1) + x.std() + np.mean(x, axis=0, where=x > -2) + np.ptp(x, 0),
    lambda x: np.average(x, 1, TABLE) + np.median(x, 1) + np.linalg.norm(x, 1, 1),
    lambda x: np.cumsum(x, 1) + np.cumprod(x, axis=0) + x.prod(0) + np.diff(x, prepend=0),
    lambda x: np.logaddexp.reduce(x, 1, keepdims=True) + np.logaddexp.accumulate(x, 1),
    lambda x: np.add.reduceat(x, [0, 2]) + np.bincount(PLACES, x[:, 0], 8),
    lambda x: x[PLACES, ::-1][x.argmax(1) % 6] * 0.7 + np.pad(x, ((0, 0), (1, 0)))[:, :-1],
    lambda x: sliding_window_view(x, 3, -1).sum(-1) + np.take(x, [1], axis=1).clip(-0.3, 0.3),
    lambda x: x % 0.3 + x // 0.3 + np.round(x, 1) + np.sign(x) * (x > 0).sum(),
    lambda x: np.vectorize(math.erf)(x) + np.vectorize(lambda v: max(v, v / 7))(x) + np.sinc(x),
    lambda x: np.apply_along_axis(lambda row: row / sum(abs(row)), 1, x),
    lambda x: np.where(x > 0, np.power(2, x), np.finfo(np.float32).eps) + isinstance(x, np.ndarray),
    lambda x: np.ldexp(*np.frexp(x)) / 3 + np.triu(x) + x[np.triu_indices(2)].sum(),
    lambda x: x * np.r_[0.1, x[0, :3], 0:4] + np.mgrid[:6, :8][0] / 7 + x.flat[3],
    lambda x: np.quantile(x, [0.3, 1], axis=0).sum(0) + np.percentile(x, 90, 1, keepdims=True),
    lambda x: np.cross(x[:, :3], x[0, 3:6]) + np.polyval([0.3, 2, -1], x[:, :3]),
    lambda x: x * ((x > 0).astype(np.uint8) * 200 * np.int32(3)) / 7,
    lambda x: x[x > 0].mean() * np.sin(arange(8) / 7),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_traced_formula_gives_numpys_values_and_a_small_bound(formula):
    known = judged(graph_for(formula, DIMS))
    wanted = formula(known.inputs[0].astype(float)).ravel()
    np.testing.assert_allclose(known.expected[0].wanted, wanted, rtol=1e-12, atol=1e-14)
    assert known.share(formula) <= 1
    assert 0 < known.bound.max() < 1e-4 * abs(wanted).max()


def angles_here(count):
    return arange(count) * 1000.1


@pytest.mark.parametrize(
    "angles",
    [
        angles_here,
        functools.cache(angles_here),
        functools.partial(formula_helpers.angles, speed=1000.1),
        lambda count: formula_helpers.angles(count, 1000.1),
        lambda count: formula_helpers.Rotary(1000.1).angles(count),
        formula_helpers.Rotary(1000.1).angles,
        lambda count: np.linspace(0, 7000.7, count),
    ],
)
def test_the_rounding_of_a_table_that_a_helper_computes_is_seen(angles):
    known = judged(graph_for(lambda x: x + np.cos(angles(8)), DIMS))
    assert known.share(lambda x: x + np.cos(np.arange(8, dtype=np.float32) * 1000.1)) <= 1
    assert known.bound.reshape(6, 8)[:, 0].max() < 1e-5
    assert type(angles(8)) is np.ndarray and sys.modules["numpy"] is np


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        (lambda x: np.linalg.pinv(x), "pinv"),
        (lambda x: x * np.hanning(8), "hanning"),
        (lambda x: np.interp(x, TABLE, TABLE), "interp"),
        (lambda x: np.nextafter(x, 1), "nextafter"),
        (lambda x: x * np.random.default_rng(0).random(8), "an array that was computed out of"),
        (lambda x: x * np.polynomial.Polynomial([1, 2])(x), "takes an array out of"),
        (lambda x: x * functools.reduce(complex, x[0, :2]).real, "takes a Python float"),
    ],
)
def test_what_cannot_be_seen_into_is_refused_by_name(formula, named):
    with pytest.raises(OpError, match=f"no bound can be derived through .*{named}.*test_tracing"):
        judged(graph_for(formula, DIMS))


def test_scipys_functions():
    special = pytest.importorskip("scipy.special")

    def formula(x):
        fused = special.softmax(x, axis=-1) + special.logsumexp(x, axis=0) + special.log_expit(x)
        return fused + special.erf(x) * special.expit(x) + special.xlogy(x, abs(x))

    known = judged(graph_for(formula, DIMS))
    np.testing.assert_allclose(
        known.expected[0].wanted, formula(known.inputs[0] * np.ones(1)).ravel()
    )
    assert known.share(formula) <= 1 and known.bound.max() < 1e-4
