import pytest

from benchmarks.formulas.table import Row, Trial, markdown


@pytest.fixture(scope="module")
def methods(torch):
    from benchmarks.formulas import methods

    return methods


def test_each_op_has_several_honest_kernels_and_two_faults(methods):
    assert len(methods.OPS) >= 25
    for op in methods.OPS.values():
        faults = [kernel.faulty for kernel in op.kernels.values()]
        assert (faults.count(True), faults.count(False) >= 4) == (2, True), op.name


@pytest.mark.parametrize(
    ("name", "dtype", "verified", "close"),
    [
        ("gelu_tanh/eager", "bf16", True, False),
        ("layer_norm/welford", "fp32", True, True),
        ("linear/split_sum", "fp32", True, False),
        ("cache_update/library", "fp16", True, True),
        ("swiglu_backward/by_hand", "fp16", True, True),
        ("l2_norm/eps_as_a_floor", "bf16", False, True),
        ("softmax/no_maximum", "fp32", False, True),
        ("rope_in_place/reads_what_it_wrote", "fp16", False, False),
        ("swiglu/unwritten_tail", "fp32", False, None),
        ("gelu/overrun", "bf16", False, None),
    ],
)
def test_a_slice_of_the_benchmark_holds(methods, name, dtype, verified, close):
    """What `assert_close` makes of a fault in memory is a matter of luck."""
    row = methods.run(Trial(*name.split("/"), dtype, "host", ("medium",)), close is not None)
    assert row.as_it_should_be, str(row)
    assert (row.outcome == "verified", row.close) == (verified, close)


def test_a_fault_that_was_not_judged_counts_as_missed():
    trial = Trial("op", "kernel", "fp32", "host", ("short",))
    rows = [
        Row(trial, faulty=False, bound_used=0.5, close=False),
        Row(trial, faulty=True, outcome="wrong", close=True),
        Row(trial, faulty=True, outcome="unverifiable", close=True),
    ]
    assert markdown(rows).endswith("| fp32 | 1 | 0 | 1 | 2 | 1 | 2 | 0.50 |")
