"""A walk's fields have 32 bits, and a tensor's sizes and strides 64."""

from math import prod

import pytest

from hipclaim_runner.case.kernels.walks import in_both_orders, in_memory_order

pytestmark = pytest.mark.parametrize("plan", [in_memory_order, in_both_orders])


@pytest.mark.parametrize(
    ("dims", "strides"),
    [((2**33 + 5,), (1,)), ((3, 68, 2**25 + 1), (68 * (2**25 + 1), 1, 68))],
)
def test_a_huge_tensor_is_covered_to_its_last_element(plan, dims, strides):
    walk = plan(dims, strides, 4)
    full = min(walk.first_short, walk.sizes[1])
    lengths = full * walk.length + (walk.sizes[1] - full) * walk.short_length
    assert walk.runs // walk.sizes[1] * lengths == prod(dims)


@pytest.mark.parametrize(
    ("dims", "strides"),
    [
        ((2**35,), (1,)),
        ((2, 2**20), (2**32, 1)),
        ((2**20, 2), (1, 2**32)),
        ((2, 3, 4, 5), (1, 2, 6, 24)),
    ],
)
def test_what_does_not_fit_has_no_walk(plan, dims, strides):
    assert plan(dims, strides, 4) is None
