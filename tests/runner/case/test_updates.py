"""Outputs that are inputs too, and outputs that stay partly unwritten."""

from functools import partial

import numpy as np
import pytest

from hipclaim import Domain, define_op, undefined, unwritten
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.case import Case
from hipclaim_engines.hip import Engine
from hipclaim_runner.case.case import answer, run_case
from hipclaim_runner.case.requests import Time
from hipclaim_runner.case.settings import Settings
from support import functions
from support.graphs import abs_json, graph_of, single, tensor
from support.on_arrays import OnArrays, case_of, judged


def patterns(result):
    assert result.outcome == "wrong", result.reason
    return [pattern.kind for pattern in result.findings[0].patterns]


@define_op("AddScale", outputs=["y", "residual"])
def add_scale(x, residual):
    residual += x
    return 3 * residual


@define_op("AddScale", outputs=["y", "residual"])
def add_scale_returned(x, residual):
    return 3 * (residual + x), residual + x


def adds(x, residual, y):
    total = residual.astype(np.float32) + x
    residual[...], y[...] = total, 3 * total


@pytest.mark.parametrize(
    ("op", "storage"), [(add_scale, "fp32 padded"), (add_scale_returned, "fp16")]
)
def test_an_input_is_restored_before_every_run(prepared, op, storage):
    result = judged(prepared, case_of(op, storage, x=(5, 7), residual=(5, 7)), adds)
    assert (result.outcome, result.warnings) == ("verified", ()), result.reason


def test_an_input_is_restored_before_every_timed_run(prepared):
    seen = []

    def kernel(x, residual, y):
        seen.append(residual.tobytes())
        adds(x, residual, y)

    request = Time(case_of(add_scale, x=(9,), residual=(9,)), Settings(), 3, unverified=True)
    assert len(answer(request, OnArrays(kernel), prepared, lambda _: None).seconds) == 3
    assert len(seen) > 3 and len(set(seen)) == 1


def never_adds(x, residual, y):
    y[...] = 3 * (residual + x)


def adds_twice(x, residual, y):
    adds(x, residual, y)
    residual += x


def adds_before_reading(x, residual, y):
    residual += x
    y[...] = 3 * (residual + x)


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (never_adds, "35 were not updated"),
        (adds_twice, "the update was applied twice"),
        (adds_before_reading, "elements that the kernel had already overwritten"),
    ],
)
def test_a_wrong_update_is_explained(prepared, kernel, words):
    result = judged(prepared, case_of(add_scale, x=(5, 7), residual=(5, 7)), kernel)
    assert len(patterns(result)) == 1 and words in result.reason, result.reason


def test_the_other_inputs_and_the_holes_are_still_watched(prepared):
    def clears_x(x, residual, y):
        adds(x, residual, y)
        x[0, 0] = 7

    def fills_a_hole(x, residual, y):
        adds(x, residual, y)
        np.lib.stride_tricks.as_strided(residual, (8,), (4,))[7] = 7

    case = case_of(add_scale, "fp32 padded", x=(5, 7), residual=(5, 7))
    assert "input x was overwritten" in judged(prepared, case, clears_x).reason
    assert (
        "hole between the elements of input residual" in judged(prepared, case, fills_a_hole).reason
    )


@define_op("Rotate", outputs="x")
def rotate(x, angle):
    a, b, cos, sin = x[:, :4].copy(), x[:, 4:].copy(), np.cos(angle), np.sin(angle)
    x[:, :4], x[:, 4:] = a * cos - b * sin, b * cos + a * sin


@define_op("Blend", outputs="x")
def blend(x):
    return x + np.roll(x, 1) * (np.arange(x.size) > 0)


def rotates_one_half_first(x, angle):
    x[:, :4] = x[:, :4] * np.cos(angle) - x[:, 4:] * np.sin(angle)
    x[:, 4:] = x[:, 4:] * np.cos(angle) + x[:, :4] * np.sin(angle)


def blends_forwards(x):
    for at in range(1, x.size):
        x[at] += x[at - 1]


def test_a_read_of_what_was_overwritten_is_named(prepared):
    case = case_of(rotate, x=(6, 8), angle=(6, 4))
    assert "from_updated" in patterns(judged(prepared, case, rotates_one_half_first))
    assert "from_updated" in patterns(judged(prepared, case_of(blend, x=(40,)), blends_forwards))


def test_another_fault_in_place_gets_none_of_those_causes(prepared):
    def subtracts(x, residual, y):
        adds(-x, residual, y)

    assert patterns(judged(prepared, case_of(add_scale, x=(35,), residual=(35,)), subtracts)) == []


@define_op("Store", outputs="cache", domains={"slots": Domain.slots(lambda cache: cache[0])})
def store(x, slots, cache):
    cache[slots[slots >= 0]] = x[slots >= 0]


def stores(x, slots, cache):
    cache[slots[slots >= 0]] = x[slots >= 0]


def stores_one_more(x, slots, cache):
    stores(x, slots, cache)
    cache[min(set(range(len(cache))) - set(slots))] = x[0]


def clears_first(x, slots, cache):
    cache[...] = 0
    stores(x, slots, cache)


def nudges_the_rest(x, slots, cache):
    cache[...] = np.nextafter(cache, np.float16(9))
    stores(x, slots, cache)


def test_a_cache_keeps_its_other_slots(prepared):
    case = case_of(store, "fp16", x=(8, 3), slots=(8,), cache=(64, 3))
    assert judged(prepared, case, stores).outcome == "verified"
    for kernel in (stores_one_more, clears_first, nudges_the_rest):
        result = judged(prepared, case, kernel)
        assert patterns(result)[0] == "not_kept" and "should have kept" in result.reason
        assert "from_updated" not in patterns(result)
    assert (
        judged(prepared, case, lambda x, slots, cache: cache.__setitem__(slots, x)).outcome
        == "wrong"
    )


def test_the_slots_that_are_kept_do_not_excuse_an_unstable_update(prepared):
    @define_op("Unstable", outputs="cache")
    def unstable(x, cache):
        cache[:2] = (np.exp(x / 4096) + 1e9) - 1e9

    result = judged(prepared, case_of(unstable, x=(2, 3), cache=(64, 3)), lambda x, cache: None)
    assert [finding.kind for finding in result.findings] == ["unstable_formula"], result.reason


def test_a_formula_that_forgets_its_update_is_pointed_out(prepared):
    op = define_op("Forgets", outputs=["y", "residual"])(lambda x, residual: 3 * (residual + x))
    case = case_of(op, x=(9,), residual=(9,))
    assert patterns(judged(prepared, case, adds)) == ["no_update_wanted"]
    result = judged(prepared, case, never_adds)
    assert result.outcome == "unverifiable"
    assert "leaving residual as it was would pass" in result.reason


def test_an_update_that_is_lost_in_rounding_verifies_nothing(prepared):
    op = define_op("Decay", outputs="w")(lambda w: w * (1 - 1e-9))
    result = judged(prepared, case_of(op, w=(9,)), lambda w: None)
    assert [finding.kind for finding in result.findings] == ["no_update_shows"], result.reason


def negates_some(mark, outputs="y"):
    def formula(x, n):
        return mark(-x, where=np.arange(len(x)) >= n)

    return define_op("Some", outputs=outputs, domains={"n": (2, 6)}, types={"n": "int32"})(formula)


def negates(x, n, y):
    y[: n[0]] = -x[: n[0]]


@pytest.mark.parametrize("storage", ["fp32", "bf16 padded", "int8"])
def test_unwritten_elements_must_keep_the_poison(prepared, storage):
    case = case_of(negates_some(unwritten), storage, x=(9,), n=(1,))
    result = judged(prepared, case, negates)
    assert (result.outcome, result.not_judged) == ("verified", 0), result.reason
    for value in (0, -1):

        def writes_one_more(x, n, y, value=value):
            negates(x, n, y)
            y[8] = value

        reason = judged(prepared, case, writes_one_more).reason
        assert "y: 1 of 9 elements must stay unwritten, and were written, from [8]" in reason
    assert "unwritten" in judged(prepared, case, lambda x, n, y: negates(x, n - 1, y)).reason


def test_unwritten_elements_of_an_input_keep_its_values(prepared):
    case = case_of(negates_some(unwritten, "x"), x=(9,), n=(1,))
    assert judged(prepared, case, lambda x, n: negates(x, n, x)).outcome == "verified"
    assert "must stay unwritten" in judged(prepared, case, lambda x, n: negates(x, [9], x)).reason


def test_undefined_elements_may_hold_anything_and_differ_between_runs(prepared):
    random = np.random.default_rng(0)

    def scribbles(x, n, y):
        y[...] = random.normal(size=y.shape)
        negates(x, n, y)

    case = case_of(negates_some(undefined), x=(40,), n=(1,))
    for kernel in (negates, scribbles):
        result = judged(prepared, case, kernel)
        assert result.outcome == "verified" and result.not_judged >= 34, result.reason
    assert judged(prepared, case, lambda x, n, y: scribbles(x, n - 1, y)).outcome == "wrong"


def test_an_output_that_is_all_undefined_proves_nothing(prepared):
    op = define_op("Nothing")(lambda x: undefined(x, where=np.ones(1, bool)))
    assert judged(prepared, case_of(op, x=(5,)), lambda x, y: None).outcome == "unverifiable"


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda x: unwritten(x, where=x), "needs an array of booleans"),
        (lambda x: undefined(x, where=np.ones(2, bool)), r"\[2\], which does not broadcast"),
        (lambda x: unwritten((x, x), where=x > 0), "one output's array, not a tuple"),
    ],
)
def test_a_wrong_mark_is_refused(formula, words):
    with pytest.raises(OpError, match=words):
        define_op("Bad")(formula).call({"x": np.ones(3)})


def test_a_stock_op_may_write_over_its_input(prepared):
    document = abs_json()
    document["nodes"][0]["outputs"]["out_0_tensor_uid"] = document["tensors"].pop()["uid"] - 1
    case = Case("test", graph_of(document))
    assert run_case(case, Engine(), prepared, Settings(), lambda _: None).outcome == "verified"
    assert "were not updated" in judged(prepared, case, lambda x: None).reason

    a = tensor(0, "a", (1, 4, 4))
    product = graph_of(single("Matmul", {"a": a, "b": tensor(1, "b", (1, 4, 4)), "c": a}, {}))
    result = run_case(Case("test", product), Engine(), prepared, Settings(), lambda _: None)
    assert result.outcome == "declined"


def test_a_pytorch_formula_and_a_function_do_the_same(prepared, torch):
    @define_op("Fused", using="torch", outputs=["y", "residual"])
    def fused(x, residual):
        residual += x
        return unwritten(3 * residual, where=torch.arange(len(x)) >= 5)

    def kernel(x, residual, written=5, times=1):
        y = torch.empty_like(x)
        y[:written] = 3 * (residual + x)[:written]
        residual += times * x
        return y

    def result_of(**fault):
        return functions.verdict(prepared, partial(kernel, **fault), fused, x=(9,), residual=(9,))

    assert result_of().outcome == "verified"
    assert "y: 1 of 9 elements must stay unwritten" in result_of(written=6).reason
    assert patterns(result_of(times=2)) == ["updated_twice"]
