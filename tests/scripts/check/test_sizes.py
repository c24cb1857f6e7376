from math import prod
from random import Random

import pytest

from hipclaim_scripts.check.sizes import Space, awkward, covering


def test_awkward_sizes_hold_the_ends_a_prime_and_one_past_each_tile():
    sizes = awkward(range(1, 5000), Random(0))
    assert {1, 2, 7, 33, 64, 65, 129, 1025, 4096, 4097, 4999} <= set(sizes)
    assert sizes == awkward(range(1, 5000), Random(0)) != awkward(range(1, 5000), Random(1))


@pytest.mark.parametrize("tile", [8, 16, 32, 64, 128, 256, 1024])
def test_awkward_sizes_hold_an_odd_number_of_each_tile(tile):
    assert any(size % (2 * tile) == tile for size in awkward(range(1, 5000), Random(0)))


@pytest.mark.parametrize("seed", range(20))
def test_each_awkward_value_is_tried_within_its_range_and_in_few_cases(seed):
    random = Random(seed)
    ranges = {
        name: range(random.randint(1, 9), random.randint(10, 9000), random.choice((1, 2, 8)))
        for name in "mnk"[: 1 + seed % 3]
    }
    values = {name: awkward(each, random) for name, each in ranges.items()}
    cases = list(covering(values, lambda sizes: prod(sizes.values()), 2**20, random))
    for name, each in ranges.items():
        assert {sizes[name] for sizes in cases} == set(values[name]) <= set(each)
    assert len(cases) <= 40


def test_each_dim_is_once_the_only_one_that_is_1():
    values = {name: awkward(range(1, 70), Random(0)) for name in "bhtd"}
    cases = list(covering(values, lambda sizes: prod(sizes.values()), 2**20, Random(0)))
    lone = ([name for name in sizes if sizes[name] == 1] for sizes in cases)
    assert {names[0] for names in lone if len(names) == 1} == set("bhtd")


def test_dims_are_shared_by_name_or_by_one_range_and_may_follow_others():
    rows, other = range(1, 9), range(1, 9)
    space = Space({"x": (rows, "n"), "y": (rows, other, lambda n: n // 2)}, {"n": (4, 8)})
    assert space.choices == {"n": range(4, 9), "x[0]": rows, "y[1]": other}
    assert space.dims({"n": 6, "x[0]": 2, "y[1]": 5}) == {"x": (2, 6), "y": (2, 5, 3)}
