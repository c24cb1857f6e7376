"""What running a formula tells: its outputs' dims and types, and what its inputs lack."""

import functools
import pickle
import tracemalloc

import numpy as np
import pytest

from hipclaim import Domain, define_op
from hipclaim.authoring.registry import problem_of
from hipclaim.ops.registry import knowing, known_ops
from hipclaim.ops.user.adopt import op_of
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import FieldError


def updated(x, w):
    x[:, ::2] = 0
    x += w
    return x


FORMULAS = [
    lambda x, w: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w,
    lambda x, w: (x - x.mean(0)) / x.std(0) + np.var(x, axis=(0, 1)),
    lambda x, w: x @ w,
    lambda x, w: x[:5] @ x[:7].T,
    lambda x, w: np.dot(x, w),
    lambda x, w: np.tensordot(x, w, 1),
    lambda x, w: np.einsum("...j,j->...", x, w),
    lambda x, w: np.einsum("ij,j", x, w),
    lambda x, w: np.outer(x[:, 0], w),
    lambda x, w: np.concatenate([-x[:, 1::2], x[:, ::2]], -1),
    lambda x, w: np.stack(np.split(x, 2, -1), -1).reshape(len(x), -1),
    lambda x, w: np.where(x > 0, x, w),
    lambda x, w: np.clip(x, 0, None).round().astype(np.int8),
    lambda x, w: x.clip(-1, 1).T.copy().ravel(),
    lambda x, w: np.take_along_axis(x, np.argsort(-x)[:, :3], -1),
    lambda x, w: np.take(x, x.argmax(0), axis=0),
    lambda x, w: np.sort(x)[np.arange(len(x)), x.argmin(1)],
    lambda x, w: x.cumsum(1) + np.maximum.accumulate(x),
    lambda x, w: np.linalg.norm(x, axis=1, keepdims=True),
    lambda x, w: np.pad(x, ((0, 0), (3, 0))),
    lambda x, w: np.repeat(x, 2, 0)[1:] + np.tile(np.roll(w, 1), (1, 1)),
    lambda x, w: np.triu(np.ones_like(x)) * np.flip(x, 1),
    lambda x, w: x.astype(float) * np.broadcast_to(w, x.shape),
    lambda x, w: np.swapaxes(x.reshape(len(x), 2, -1), 0, 1).max(-1),
    lambda x, w: np.lib.stride_tricks.sliding_window_view(x, 3, 1).sum(-1),
    lambda x, w: np.abs(x).sum(),
    updated,
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_dims_are_those_of_a_real_run_and_take_little_memory(formula):
    op = define_op("Mine")(formula)
    for rows, columns in ((7, 6), (70, 130)):
        real = formula(np.random.default_rng(0).random((rows, columns)), np.ones(columns))
        dims = op.output_dims({"x": (rows, columns), "w": (columns,)}, {})
        assert dims == {"y": real.shape or (1,)}
    tracemalloc.start()
    try:
        op.output_dims({"x": (5000, 4000), "w": (4000,)}, {})
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def tensors_of(op, storage="bf16", **arguments):
    with knowing(op):
        graph = parse_graph(problem_of(op, **arguments).stored(storage).graph)
    return {t.name: (t.dims, t.type.label) for t in graph.outputs}


def test_indices_flags_and_casts_have_their_own_types():
    def several(x, eps=0.5):
        return x + eps, x.argmax(-1), x > 0, x.astype(np.float16), x.sum()

    op = op_of(several, {"x": (3, 4)}, {})
    assert tensors_of(op, x=(3, 4)) == {
        "y0": ((3, 4), "bf16"),
        "y1": ((3,), "int64"),
        "y2": ((3, 4), "bool"),
        "y3": ((3, 4), "fp16"),
        "y4": ((1,), "bf16"),
    }
    assert op.arguments({}, {})["eps"] == 0.5
    assert "FormulaAttributes" not in known_ops()
    moved = define_op("Moved")(lambda x: x.T)
    assert tensors_of(moved, "uint16", x=(3, 4)) == {"y": ((4, 3), "uint16")}


def test_an_input_called_y_is_not_updated():
    op = define_op("Add")(lambda x, y: x + y)
    assert (op.outputs, op.updated) == (("out",), ())


def test_any_callable_is_an_op_and_travels():
    op = pickle.loads(pickle.dumps(op_of(functools.partial(np.sum, axis=0), {"x": (3, 4)}, {})))
    assert tensors_of(op, x=(5, 2)) == {"y": ((2,), "bf16")}
    ordered = op_of(np.subtract, {"b": (1,), "a": (1,)}, {})
    assert ordered.call({"a": np.array(1), "b": np.array(3)})[0] == {"y": 2}
    with pytest.raises(OpError, match=r"no parameter weigth .*weight"):
        op_of(lambda x, weight: x * weight, {"weigth": (4,), "x": (4,)}, {})


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        (lambda x, i: x.reshape(5, -1), {}, "cannot reshape array of size 12"),
        (lambda x, i: x[i], {}, r'write types=\{"i": "int32"\}, and for an index domains'),
        (lambda x, i: x * ~i, {}, r'write types=\{"i": '),
        (lambda x, i: x[i], {"types": {"i": "int32"}}, r'i has no domain.*write domains=\{"i"'),
        (lambda x, i: x[i], {"domains": {"i": Domain.distinct(3)}}, "no 4 distinct indices below"),
        (lambda x, i: (x, i), {}, "an array for each of y"),
        (lambda x, i: x * 1j, {}, "returned complex128"),
        (lambda x, i: i, {"outputs": "x"}, r"returned \[4\] for x, which is \[3, 4\]"),
    ],
)
def test_a_formula_that_cannot_run_says_why(formula, keywords, message):
    with pytest.raises(FieldError, match=message):
        tensors_of(define_op("Mine", **keywords)(formula), x=(3, 4), i=(4,))


@pytest.mark.slow
def test_a_pytorch_formula_has_the_types_that_it_gives_in_eager_mode():
    torch = pytest.importorskip("torch")
    top = op_of(torch.topk, {"x": (3, 4)}, {"k": 2}, using="torch")
    assert tensors_of(top, x=(3, 4)) == {"values": ((3, 2), "bf16"), "indices": ((3, 2), "int64")}
    wide = define_op("Wide", using="torch")(lambda x, w: (x.bfloat16() @ w).float())
    assert tensors_of(wide, x=(3, 4), w=(4,)) == {"y": ((3,), "fp32")}
    assert wide.formula != define_op("Wide")(wide.function).formula
    packed = define_op("Packed", using="torch", types={"q": "uint8"})(lambda x, q: q >> 4)
    assert tensors_of(packed, x=(3,), q=(4,)) == {"y": ((4,), "uint8")}
    shifted = define_op("Shifted", using="torch")(lambda q: q + 1)
    assert tensors_of(shifted, "uint32", q=(4,)) == {"y": ((4,), "uint32")}
    scaled = define_op("Scaled", using="torch")(lambda x, w: x * w)
    assert scaled.gradient("A", of="x").formula != scaled.gradient("A", of="w").formula
