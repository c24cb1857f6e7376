"""What a whole case says of an op whose bounds come from its formula."""

import numpy as np
import pytest

import hipclaim
from hipclaim_scripts.check import CheckFailed

torch = pytest.importorskip("torch")


def check(*args, **how):
    return hipclaim.check(*args, device="host", **how)


def test_eager_pytorch_is_told_the_one_declaration_that_it_needs():
    def eager(x):
        return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)

    def formula(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)

    with pytest.raises(CheckFailed) as failed:
        check(eager, formula, x=(9, 65), dtype="bf16")
    named = [finding.numerics for finding in failed.value.result.findings if finding.numerics]
    assert named == [{"narrow_intermediates": True}]
    numerics = hipclaim.Numerics(narrow_intermediates=True)
    assert not check(eager, formula, x=(9, 65), dtype="bf16", numerics=numerics).not_judged


def test_a_second_rounding_is_declared_without_excusing_a_rounded_value_that_cancels():
    def formula(x, dy):
        return (1 / (1 + np.exp(-x)) - 1) * dy

    def kernel(x, dy):
        return (x.float().sigmoid() - 1).to(x.dtype) * dy

    given = {"x": (9, 65), "dy": (9, 1), "dtype": "bf16"}
    with pytest.raises(CheckFailed, match="rounding='twice'"):
        check(kernel, formula, **given)
    given["numerics"] = hipclaim.Numerics(rounding="twice")
    check(kernel, formula, **given)
    with pytest.raises(CheckFailed, match="is wrong"):
        check(lambda x, dy: (x.sigmoid() - 1) * dy, formula, **given)


def test_a_probability_of_0_is_tried_though_no_other_input_has_edges():
    def entropy(p):
        return -(p * p.clamp(min=1e-30).log()).sum(-1)

    given = {"p": (3, 37), "using": "torch", "domains": {"p": hipclaim.Domain.probabilities()}}
    check(entropy, entropy, **given)
    with pytest.raises(CheckFailed, match="on the edges fill"):
        check(lambda p: -(p * p.log()).sum(-1), entropy, **given)


@pytest.mark.parametrize("offset", [1e12, 1e20])
def test_an_unstable_formula_is_blamed_and_verifies_nothing(offset):
    with pytest.raises(CheckFailed, match=r"the formula of .* cannot judge most of y") as failed:
        check(lambda x: 0 * x, lambda x: (x + offset) - offset, x=(9, 65))
    assert failed.value.outcome == "unverifiable"


def test_an_index_may_be_that_of_any_equal_key_but_of_no_other():
    def last(x):
        return x.shape[1] - 1 - x.flip(1).argmax(1)

    def between(x):
        return (x.argmax(1) + last(x)) // 2

    check(last, lambda x: x.argmax(-1), x=(9, 650), dtype="bf16")
    with pytest.raises(CheckFailed) as failed:
        check(between, lambda x: x.argmax(-1), x=(9, 650), dtype="bf16")
    assert failed.value.outcome == "wrong"


def test_a_branch_that_passes_its_input_on_may_be_computed():
    def hard_swish(x):
        return np.select([x <= -3, x >= 3], [0, x], x * (x + 3) / 6)

    check(lambda x: x * (x + 3).clamp(0, 6) / 6, hard_swish, x=(9, 65))
    with pytest.raises(CheckFailed):
        check(lambda x: x * (x + 3).clamp(0, 6.00001) / 6, hard_swish, x=(9, 65))


def test_a_formula_that_counts_on_wrapping_is_told_to_cast():
    def nibble(q):
        return (q << 4) >> 4

    with pytest.raises(CheckFailed, match="if they should wrap, cast them"):
        check(nibble, nibble, q=(9, 65), dtype="int8")
    with pytest.raises(CheckFailed) as failed:
        check(lambda q: q >> 3, lambda q: q >> 4, q=(9, 65), dtype="int8")
    assert "wrap" not in str(failed.value)
    check(nibble, lambda q: nibble(q.astype(np.int8)), q=(9, 65), dtype="int8")


def test_elements_that_no_fill_judges_are_a_warning():
    with pytest.warns(UserWarning, match="at least 65 of the 585 elements of y not judged"):
        check(lambda x: x + 0, lambda x: x * (np.arange(9.0) / np.arange(9.0))[:, None], x=(9, 65))


def test_an_op_of_a_mask_alone_gets_rows_that_turn_on_their_end():
    with pytest.raises(CheckFailed) as failed:
        check(lambda m: m[:, :-1].any(1), lambda m: m.any(1), m=(4, 99), types={"m": "bool"})
    assert failed.value.outcome == "wrong"
