"""What a failure says of its cause, for engines that compute in NumPy."""

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.claims.findings import Pattern
from hipclaim.graph.arrays import rounded
from support.numpy_engines import InNumpy, run
from support.results import patterns_in

ADD = pointwise("add", (9, 31), (9, 31))
PRODUCT = matmul((19, 70), (70, 23))


def cut(values, add):
    """To bf16, by adding this to the bits that are then dropped."""
    return (np.float32(values).view(np.uint32) + add & 0xFFFF0000).view(np.float32)


def declared_in(result):
    return next((f.numerics for f in result.findings if f.kind == "covering_numerics"), {})


@pytest.mark.parametrize(("problem", "formula"), [(ADD, np.add), (PRODUCT, np.matmul)])
@pytest.mark.parametrize(("add", "rounding"), [(0, "truncate"), (0x8000, "nearest")])
def test_another_rounding_fails_until_it_is_declared(host, problem, formula, add, rounding):
    def kernel(a, b):
        return cut(formula(a, b), add)

    result = run(host, problem.stored("bf16"), InNumpy(kernel))
    assert (result.outcome, declared_in(result)) == ("wrong", {"rounding": rounding})
    declaring = InNumpy(kernel, Numerics(rounding=rounding))
    assert run(host, problem.stored("bf16"), declaring).outcome == "verified"


def test_truncation_is_not_covered_by_letting_ties_go_either_way(host):
    engine = InNumpy(lambda a, b: cut(a + b, 0), Numerics(rounding="nearest"))
    assert run(host, ADD.stored("bf16"), engine).outcome == "wrong"


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_rounded_operands_are_offered_in_a_type_that_passes_every_fill(host, dtype):
    engine = InNumpy(lambda a, b: rounded(a, dtype) @ rounded(b, dtype))
    result = run(host, PRODUCT.stored("fp32"), engine)
    assert declared_in(result) == {"rounded_operands": dtype}


def test_nothing_is_offered_if_a_later_fill_would_still_fail(host):
    def kernel(a, b):
        return np.minimum(rounded(a, "bfloat16") @ rounded(b, "bfloat16"), 1e6)

    result = run(host, PRODUCT.stored("fp32"), InNumpy(kernel))
    assert (result.outcome, declared_in(result)) == ("wrong", {})


@pytest.mark.parametrize("part", [np.s_[:], np.s_[-1]])
def test_nothing_is_offered_for_a_small_error_that_no_rounding_makes(host, part):
    def kernel(a, b):
        c = a @ b
        c[part] *= np.float32(1.0002)
        return c

    result = run(host, PRODUCT.stored("fp32"), InNumpy(kernel))
    assert (result.outcome, declared_in(result)) == ("wrong", {})


@pytest.mark.parametrize(("error", "is_rounding"), [(0.008, True), (0.17, False)])
def test_only_small_errors_are_likened_to_rounding(host, error, is_rounding):
    def kernel(a, b):
        return (a + b) * (1 + error * np.sign(a))

    result = run(host, ADD.stored("bf16"), InNumpy(kernel))
    assert (result.outcome, "rounding" in patterns_in(result)) == ("wrong", is_rounding)


@pytest.mark.parametrize(
    ("kernel", "pattern"),
    [
        (lambda a, b, out: np.where(a < 0, np.nan, a + b), "nan_computed"),
        (lambda a, b, out: np.where(a < 0, out, a + b), "nan_unwritten"),
        (lambda a, b, out: a + b + 2 * out, "nan_from_unwritten"),
    ],
)
def test_a_nan_is_traced_to_the_kernel_or_to_the_poison(host, kernel, pattern):
    assert pattern in patterns_in(run(host, ADD.stored("fp32"), InNumpy(kernel, reads_output=True)))


@pytest.mark.parametrize(
    ("dtype", "narrower"), [("fp32", "bf16"), ("fp32", "fp16"), ("fp16", "bf16")]
)
def test_a_narrowed_result_is_not_put_down_to_its_operands(host, dtype, narrower):
    name = {"bf16": "bfloat16", "fp16": "half"}[narrower]
    result = run(host, PRODUCT.stored(dtype), InNumpy(lambda a, b: rounded(a @ b, name)))
    assert result.findings[0].patterns[0] == Pattern("narrowed", dtype=narrower)
    assert (result.outcome, declared_in(result)) == ("wrong", {})


def test_tf32_is_not_offered_for_operands_that_it_holds(host):
    engine = InNumpy(lambda a, b: rounded(a, "bfloat16") @ rounded(b, "bfloat16"))
    result = run(host, matmul((9, 33), (33, 11)).stored("fp16"), engine)
    assert declared_in(result) == {"rounded_operands": "bfloat16"}


@pytest.mark.parametrize("add", [0, 0x8000])
def test_another_rounding_is_not_called_a_factor(host, add):
    result = run(host, ADD.stored("bf16"), InNumpy(lambda a, b: cut(a + b, add)))
    assert (result.outcome, "scaled" in patterns_in(result)) == ("wrong", False)
