"""Faults that only unusual values show are caught on ordinary cases, and their twins pass."""

import numpy as np
import pytest

from hipclaim.authoring.ops.block_scale import dequantize, scaled_matmul
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.ops.rmsnorm import rmsnorm
from hipclaim.graph.arrays import every_code
from hipclaim.ops.registry import forget_ops, op_named, use_ops
from hipclaim.suite.graph_json import graph_json
from support.graphs import graph_of, tensor
from support.numpy_engines import InNumpy, run

X, F32 = (5, 20), np.float32
PRODUCT = matmul((9, 33), (33, 11))


def unary(mode, dtype="fp32", **attrs):
    return pointwise(mode, X, **attrs).stored(dtype)


def binary(mode, dtype="fp32"):
    return pointwise(mode, X, X).stored(dtype)


def then(function, spoil):
    """A correct kernel, and the same with its result spoilt."""
    return function, lambda *inputs: spoil(function(*inputs))


def reading(function, misread):
    return function, lambda *inputs: function(*map(misread, inputs))


def guarded(function, guard=1e-12):
    return lambda *x: function(*x, F32(0)), lambda *x: function(*x, F32(guard))


def overflow_to(largest):
    return lambda y: np.where(np.abs(y) > largest, -7, y)


def ties_away(y):
    return (F32(y).view(np.uint32) + 0x8000 & 0xFFFF0000).view(F32)


def infinity_as_number(x):
    return np.where(np.isinf(x), np.copysign(65536, x), x)


def softplus(x, threshold):
    return np.where(threshold, x, np.logaddexp(0, x / 8) * 8)


def dequantized(x, scale, axis=-1):
    return x * np.repeat(scale, 32, axis)


def rms(x, scale, epsilon, guard):
    return x / (np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) + guard) * scale


def total(x):
    return x.sum(-1, keepdims=True)


FAULTS = {
    "softplus by x, not beta * x": (
        unary("softplus_fwd", softplus_beta=0.125),
        lambda x: softplus(x, x / 8 > 20),
        lambda x: softplus(x, (x > 20) & (x < 160) | (x / 8 > 20)),
    ),
    "exp overflows fp32": (unary("exp"), *then(np.exp, overflow_to(3.4e38))),
    "exp overflows fp16": (unary("exp", "fp16"), *then(np.exp, overflow_to(65520))),
    "exp is far past fp32": (
        unary("exp"),
        np.exp,
        lambda x: np.where(x > 110, -7, np.exp(x)),
    ),
    "a sum overflows": (binary("add", "fp16"), *then(np.add, overflow_to(65520))),
    "a product overflows": (binary("mul", "bf16"), *then(np.multiply, overflow_to(3.4e38))),
    "a matmul overflows": (PRODUCT.stored("fp16"), *then(np.matmul, overflow_to(65520))),
    "a reduction overflows": (
        reduction("add", X, (1,)).stored("fp16"),
        *then(total, overflow_to(65520)),
    ),
    "a sum's tie": (binary("add", "bf16"), *then(np.add, ties_away)),
    "a product's tie": (binary("mul", "bf16"), *then(np.multiply, ties_away)),
    "a matmul's tie": (PRODUCT.stored("bf16"), *then(np.matmul, ties_away)),
    "a reduction's tie": (reduction("add", X, (1,)).stored("bf16"), *then(total, ties_away)),
    "a guarded root": (unary("sqrt"), *guarded(lambda x, guard: np.sqrt(x + guard))),
    "a guarded quotient": (binary("div"), *guarded(lambda a, b, guard: a / (b + guard))),
    "a guarded norm2": (
        reduction("norm2", X, (1,)).stored("fp32"),
        *guarded(lambda x, guard: np.sqrt(total(x * x) + guard)),
    ),
    "a guarded RMSNorm": (rmsnorm(X, saved=False).stored("fp32"), *guarded(rms, 1e-7)),
    "equal within a tolerance": (binary("cmp_eq"), np.equal, lambda a, b: abs(a - b) < 1e-9),
    "small operands dropped": (
        PRODUCT.stored("fp32"),
        *reading(np.matmul, lambda x: np.where(abs(x) < 1e-12, 0, x)),
    ),
    "e5m2's infinity": (
        dequantize((2, 96), data="fp8_e5m2").stored("fp32"),
        *reading(dequantized, infinity_as_number),
    ),
    "e5m2's infinity in a fused product": (
        scaled_matmul((3, 64), (64, 5), "fp8_e5m2", "fp8_e5m2").stored("fp32"),
        *reading(lambda a, s, b, t: dequantized(a, s) @ dequantized(b, t, 0), infinity_as_number),
    ),
    "a scale's NaN": (
        dequantize((2, 96)).stored("fp32"),
        dequantized,
        lambda x, scale: dequantized(x, np.nan_to_num(scale, nan=np.inf)),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_on_every_seed(host, name):
    problem, correct, faulty = FAULTS[name]
    for seed in (None, 1, 2, 3):
        result = run(host, problem, InNumpy(correct), seed=seed)
        assert (result.outcome, result.not_judged) == ("verified", 0), result.reason
        assert run(host, problem, InNumpy(faulty), seed=seed).outcome == "wrong", seed


@pytest.mark.parametrize("data", ["fp8_e5m2", "fp8_e4m3", "fp8_e4m3_fnuz", "fp8_e5m2_fnuz"])
def test_an_engine_is_handed_every_special_code(host, data):
    seen = set()

    class Noting(InNumpy):
        def build(self, graph, device):
            plan, x = super().build(graph, device), graph.inputs[0]

            def note(buffers, workspace):
                seen.update(device.read(buffers[x.uid].address, x.nbytes).tolist())
                plan.run(buffers, workspace)

            return type(plan)(note)

    run(host, dequantize((1, 32), data=data).stored("fp32"), Noting(dequantized))
    assert set(np.flatnonzero(~np.isfinite(every_code(data)))) <= seen


@pytest.mark.parametrize("working_type", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("problem", "formula"),
    [
        (unary("exp", "fp64"), np.exp),
        (binary("mul", "fp64"), np.multiply),
        (binary("add", "fp64"), np.add),
        (dequantize((3, 64)).stored("fp64"), dequantized),
    ],
)
def test_fp64_tensors_may_be_worked_on_in_either_type(host, problem, formula, working_type):
    result = run(host, problem, InNumpy(formula, working_type=working_type))
    assert result.outcome == "verified", result.reason


def test_exp_overflows_fp64_too(host):
    _, faulty = then(np.exp, overflow_to(1e308))
    assert (
        run(host, unary("exp", "fp64"), InNumpy(faulty, working_type=np.float64)).outcome == "wrong"
    )


OPS = """
import numpy as np
from hipclaim import Bound, define_op

@define_op("Unit", bound=Bound.sum(lambda x: x[-1]))
def unit(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True))

@define_op("Tanh", bound=Bound.elementwise())
def tanh(x):
    return np.tanh(x)
"""


@pytest.fixture
def own_graph(tmp_path):
    (tmp_path / "ops.py").write_text(OPS)
    use_ops([tmp_path / "ops.py"])

    def graph(name, dtype):
        op = op_named(name)
        ports = {port: tensor(uid, port, X, dtype) for uid, port in enumerate(("x", *op.outputs))}
        return graph_of(graph_json([(op, ports, {})]))

    yield graph
    forget_ops()


def test_an_own_op_gets_tiny_inputs(host, own_graph):
    correct, faulty = guarded(lambda x, guard: x / np.sqrt(total(x * x) + guard))
    assert run(host, own_graph("Unit", "float"), InNumpy(correct)).outcome == "verified"
    assert run(host, own_graph("Unit", "float"), InNumpy(faulty)).outcome == "wrong"


def test_but_not_where_a_correct_form_would_cancel(host, own_graph):
    by_sigmoid = InNumpy(lambda x: 2 / (1 + np.exp(-2 * x)) - 1)
    assert run(host, own_graph("Tanh", "bfloat16"), by_sigmoid).outcome == "verified"
