"""Softmax's GPU reference, which alone sees most of a large case, against its formula."""

from dataclasses import replace

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.registry import form_named
from hipclaim.graph.arrays import rounded
from hipclaim.ops.registry import op_named
from hipclaim.suite.graph_json import graph_json
from hipclaim.suite.metadata import FILLS
from hipclaim_reference.ops import softmax as softmax_module
from hipclaim_reference.sample import sample_of
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.judges import ReferenceSelection
from hipclaim_runner.case.settings import Settings
from support.graphs import tensor
from support.on_arrays import OnArrays, case_from, judged
from support.references import PLAIN, by_both

LOG2_E = np.float32(np.log2(np.e))


def softmax_case(dims, storage="fp32", **settings):
    problem = form_named("Softmax")[0].build(p=dims, **{"stats": True} | settings)
    return case_from(problem.stored(storage).graph, {})


@pytest.mark.parametrize(
    ("dims", "storage", "numerics"),
    [
        ((4000, 3), "fp32", Numerics()),
        ((2, 6, 700), "fp32 padded", Numerics()),
        ((2, 15_000), "fp32", Numerics()),
        ((24, 100), "bf16", Numerics()),
        ((24, 100), "fp32", Numerics(approximate_functions=True)),
        ((24, 100), "fp16", Numerics(narrow_intermediates=True)),
        ((24, 100), "bf16", Numerics(narrow_partial_sums=True)),
    ],
)
def test_it_has_the_formulas_values_and_no_wider_bounds(prepared, dims, storage, numerics):
    case = softmax_case(dims, storage, stats_use_log2=len(dims) == 3)
    assert_no_wider(prepared, case, numerics)


def assert_no_wider(prepared, case, numerics, most=1.001):
    for fill in FILLS:
        pairs, _ = by_both(prepared, case, fill, numerics)
        assert len(pairs) == 2
        for cpu, gpu in pairs:
            known = np.isfinite(cpu.bound)
            assert np.isfinite(gpu.bound[known]).all()
            np.testing.assert_allclose(gpu.wanted[known], cpu.wanted[known], 1e-9, 1e-40)
            assert (gpu.bound <= most * cpu.bound).all(), fill


SCORES = {"product": lambda a, b: a @ b, "sum": lambda a, b: a + b, "tanh": lambda a: np.tanh(a)}


def fused_case(scores, dims, dtype):
    """In fp32, but for the virtual tensor of scores, which has this type."""
    p, a = tensor(2, "p", dims, dtype, virtual=True), tensor(0, "a", dims)
    factors = {"a": tensor(0, "a", (dims[0], 32)), "b": tensor(1, "b", (32, dims[1]))}
    first, ports, attrs = {
        "product": ("Matmul", factors | {"c": p}, {}),
        "sum": (
            "Pointwise",
            {"in_0": a, "in_1": tensor(1, "b", dims), "out_0": p},
            {"operation": "add"},
        ),
        "tanh": ("Pointwise", {"in_0": a, "out_0": p}, {"operation": "tanh_fwd"}),
    }[scores]
    outputs = {"s": tensor(3, "s", dims), "stats": tensor(4, "stats", (dims[0], 1))}
    nodes = [(op_named(first), ports, attrs), (op_named("Softmax"), {"p": p, **outputs}, {})]
    return case_from(graph_json(nodes), {})


@pytest.mark.parametrize("dims", [(500, 3), (4, 2000)])
@pytest.mark.parametrize(
    ("scores", "dtype"), [("product", "float"), ("product", "half"), ("tanh", "float")]
)
def test_nor_are_they_wider_if_another_node_computes_the_input(prepared, scores, dtype, dims):
    assert_no_wider(prepared, fused_case(scores, dims, dtype), PLAIN, most=1.1)


@pytest.mark.parametrize("dims", [(500, 3), (4, 2000)])
def test_nor_if_the_plan_rounds_it(prepared, dims):
    assert_no_wider(prepared, softmax_case(dims), Numerics(rounded_operands="half"), most=1.1)


def shifted(p):
    largest = p.max(-1, keepdims=True)
    return np.where(largest == -np.inf, 0, largest)


def in_series(p, s, stats):
    powers = np.exp(p - shifted(p))
    total = powers.cumsum(-1)[:, -1:]
    s[:], stats[:] = powers / np.where(total == 0, 1, total), shifted(p) + np.log(total)


def in_base_two(p, s, stats):
    powers = np.exp2(p * LOG2_E - shifted(p) * LOG2_E)
    total = powers.sum(-1, keepdims=True)
    s[:] = powers * (1 / np.where(total == 0, 1, total))
    stats[:] = (shifted(p) * LOG2_E + np.log2(total)) / LOG2_E


def from_the_logarithm(p, s, stats):
    in_series(p, s, stats)
    s[:] = np.exp(p - np.where(stats == -np.inf, 0, stats))


def online(p, s, stats):
    largest, total = np.full_like(stats, np.finfo(np.float32).min), 0
    for part in np.array_split(p, max(1, p.shape[-1] // 8), -1):
        before, largest = largest, np.maximum(largest, part.max(-1, keepdims=True))
        total = total * np.exp(before - largest) + np.exp(part - largest).sum(-1, keepdims=True)
    s[:], stats[:] = np.exp(p - largest) / np.where(total == 0, 1, total), largest + np.log(total)


KERNELS = [in_series, in_base_two, from_the_logarithm, online]


@pytest.mark.parametrize("dims", [(3000, 2), (300, 37), (8, 3000)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_it_passes_right_kernels(prepared, kernel, dims):
    result = judged(prepared, softmax_case(dims), kernel, reference="gpu")
    assert (result.outcome, result.not_judged) == ("verified", 0), result.reason


@pytest.mark.parametrize("reference", ["cpu", "gpu"])
@pytest.mark.parametrize(("factor", "outcome"), [(1, "verified"), (1.01, "wrong")])
def test_masked_keys_do_not_hide_that_the_others_round_alike(prepared, reference, factor, outcome):
    def kernel(p, s, stats):
        in_series(p, s, stats)
        s[0] *= factor

    case = softmax_case((5, 30_000))
    result = judged(prepared, case, kernel, reference=reference, fills=("edges",))
    assert result.outcome == outcome, result.reason


@pytest.mark.parametrize("dims", [(2000, 2), (4, 2000)])
@pytest.mark.parametrize("dtype", ["float", "half", "bfloat16"])
@pytest.mark.parametrize("scores", SCORES)
def test_it_passes_right_fused_kernels(prepared, scores, dtype, dims):
    for softmax in KERNELS:

        def kernel(s, stats, softmax=softmax, **inputs):
            softmax(rounded(SCORES[scores](**inputs), dtype).astype(np.float32), s, stats)

        result = judged(prepared, fused_case(scores, dims, dtype), kernel, reference="gpu")
        assert (result.outcome, result.not_judged) == ("verified", 0), result.reason


def with_rounded_operands(prepared, case, kernel, dtype, **settings):
    engine = OnArrays(kernel)
    plain, numerics = engine.build, Numerics(rounded_operands=dtype)
    engine.build = lambda *given: replace(plain(*given), numerics=numerics)
    return run_case(case, engine, prepared, Settings(**settings), lambda _: None)


@pytest.mark.parametrize("dims", [(4000, 50), (8, 3000)])
@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_it_passes_a_right_kernel_that_rounds_its_input(prepared, dtype, dims):
    """Near 512 that moves a power by a factor, which no first-order rule covers."""

    def kernel(p, s, stats):
        in_series(rounded(p, dtype).astype(np.float32), s, stats)

    result = with_rounded_operands(prepared, softmax_case(dims), kernel, dtype, reference="gpu")
    assert (result.outcome, result.not_judged) == ("verified", 0), result.reason


def test_it_alone_fails_one_element_that_is_slightly_off(prepared):
    def kernel(p, s, stats):
        in_series(p, s, stats)
        s[333, 77] *= 1 + 2**-14

    result = judged(prepared, softmax_case((700, 100)), kernel, reference="gpu")
    assert (result.outcome, "[333, 77]" in result.reason) == ("wrong", True), result.reason


@pytest.mark.parametrize(
    ("dims", "choice", "numerics", "is_alone"),
    [
        ((100, 100), "auto", Numerics(), True),
        ((2048, 4096), "auto", Numerics(), False),
        ((1024, 4096), "cpu", Numerics(), True),
        ((300, 1000), "auto", Numerics(), False),
        ((300, 1000), "auto", Numerics(rounded_operands="tf32"), True),
    ],
)
def test_the_formula_alone_bounds_only_what_it_is_needed_for(dims, choice, numerics, is_alone):
    judges = ReferenceSelection.of(softmax_case(dims), choice, "host", numerics)
    assert (judges.cpu, judges.gpu, judges.gpu_has_bounds) == (True, not is_alone, not is_alone)


def test_a_sample_leaves_what_the_gpu_has_not_judged(prepared, monkeypatch):
    """Those elements have been zeroed by then."""
    monkeypatch.setattr(softmax_module, "UNAFFORDABLE", 1)
    monkeypatch.setattr(softmax_module, "inf", 6)  # A greater total then counts as an overflow.
    case = softmax_case((20_000, 3))
    result = with_rounded_operands(prepared, case, in_series, "bfloat16", fills=("same-sign",))
    assert (result.outcome, result.references) == ("verified", ("gpu", "cpu")), result.reason
    assert result.not_judged


def test_the_formula_is_a_second_judge_of_a_few_whole_rows():
    case = softmax_case((12, 2048, 2048))
    judges = ReferenceSelection.of(case, "auto")
    assert (judges.cpu, judges.is_cheap) == (True, False)
    assert sample_of(case.graph, 0).graph.inputs[0].dims == (3, 3, 2048)
