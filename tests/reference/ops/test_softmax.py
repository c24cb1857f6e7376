"""Softmax's GPU reference, which alone sees most of a large case, against its formula."""

from dataclasses import replace

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.registry import form_named
from hipclaim.suite.metadata import FILLS
from hipclaim_reference.ops import softmax as softmax_module
from hipclaim_reference.sample import sample_of
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.conditions import NAN, Conditions
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.judges import Expectations, ReferenceSelection
from hipclaim_runner.case.settings import Settings
from support.on_arrays import OnArrays, case_from, judged

LOG2_E = np.float32(np.log2(np.e))


def softmax_case(dims, storage="fp32", **settings):
    problem = form_named("Softmax")[0].build(p=dims, **{"stats": True} | settings)
    return case_from(problem.stored(storage).graph, {})


@pytest.mark.parametrize(
    ("dims", "storage", "numerics"),
    [
        ((4000, 3), "fp32", Numerics()),
        ((2, 6, 700), "fp32 padded", Numerics()),
        ((24, 100), "bf16", Numerics()),
        ((24, 100), "fp32", Numerics(approximate_functions=True)),
        ((24, 100), "fp16", Numerics(narrow_intermediates=True)),
        ((24, 100), "bf16", Numerics(narrow_partial_sums=True)),
    ],
)
def test_it_has_the_formulas_values_and_no_wider_bounds(prepared, dims, storage, numerics):
    case = softmax_case(dims, storage, stats_use_log2=len(dims) == 3)
    for fill in FILLS:
        prepared.next_fill()
        sources = sources_for(case, fill, None, numerics)
        judges = ReferenceSelection(golden=False, gpu=True, cpu=True, has_bounds=True)
        both = Expectations(prepared, case, judges, fill, sources, numerics)
        both.compute(Execution(prepared, case.graph, sources, 0, Conditions(NAN, "end", False)))
        assert len(both.on_host) == 2
        for cpu in both.on_host:
            gpu, known = both.from_device(cpu.tensor, cpu.indices), np.isfinite(cpu.bound)
            assert np.isfinite(gpu.bound[known]).all()
            np.testing.assert_allclose(gpu.wanted[known], cpu.wanted[known], 1e-9, 1e-40)
            # Just above a power of two, a smaller error may allow a 16-bit output more rounding.
            is_above_power = (np.frexp(cpu.wanted)[0] < 0.502) & (cpu.tensor.type.bits == 16)
            assert (gpu.bound <= 1.001 * cpu.bound)[~is_above_power].all()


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


@pytest.mark.parametrize("dims", [(3000, 2), (300, 37), (8, 3000)])
@pytest.mark.parametrize("kernel", [in_series, in_base_two, from_the_logarithm, online])
def test_it_passes_right_kernels(prepared, kernel, dims):
    result = judged(prepared, softmax_case(dims), kernel, reference="gpu")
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
    engine = OnArrays(in_series)
    plain, numerics = engine.build, Numerics(rounded_operands="bfloat16")
    engine.build = lambda *given: replace(plain(*given), numerics=numerics)
    case = softmax_case((20_000, 3))
    result = run_case(case, engine, prepared, Settings(fills=("same-sign",)), lambda _: None)
    assert (result.outcome, result.references) == ("verified", ("gpu", "cpu")), result.reason
    assert result.not_judged


def test_the_formula_is_a_second_judge_of_a_few_whole_rows():
    case = softmax_case((12, 2048, 2048))
    judges = ReferenceSelection.of(case, "auto")
    assert (judges.cpu, judges.is_cheap) == (True, False)
    assert sample_of(case.graph, 0).graph.inputs[0].dims == (3, 3, 2048)
