"""HIP_ENGINE's results, straight on a device. Inputs are small integers, so sums are exact."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.resample import MODES, pooling
from support.hip_engine import POISON, assert_right, random_window, randomly_stored


@pytest.mark.parametrize("op", DIRECTIONS)
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16", "int8"])
def test_random_convolutions_equal_pytorchs(device, op, dtype):
    rng = random.Random(f"{op} {dtype}")
    for _ in range(25):
        spatial, attrs = random_window(rng, rng.randint(1, 3), dilated=True)
        groups = rng.randint(1, 3)
        x = (rng.randint(1, 3), groups * rng.randint(1, 3), *spatial)
        mode = rng.choice(["CROSS_CORRELATION", "CONVOLUTION"])
        problem = convolution(op, x, groups * rng.randint(1, 3), groups=groups, mode=mode, **attrs)
        assert_right(device, randomly_stored(rng, problem, dtype))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16", "int8"])
def test_random_poolings_follow_the_definition(device, mode, dtype):
    rng = random.Random(f"{mode} {dtype}")
    choices = [-128, -2, -1, 0, 0, 1]
    if mode == "max" and dtype != "int8":
        choices += [np.nan, -np.inf]
    for _ in range(15):
        spatial, attrs = random_window(rng, rng.randint(2, 3), dilated=False)
        attrs["padding_mode"] = rng.choice(["zero_pad", "neg_inf_pad", "padding_not_set"])
        attrs["index"] = rng.choice([None, "int32", "int8" if np.prod(spatial) <= 128 else "int32"])
        problem = pooling(mode, (2, rng.randint(1, 4), *spatial), **attrs)
        assert_right(device, randomly_stored(rng, problem, dtype), choices)


@pytest.mark.parametrize("pad", [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)])
@pytest.mark.parametrize("post", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)])
def test_a_zero_ties_with_padding_by_its_place_in_the_window(each_kind, pad, post):
    problem = pooling("max", (4, 16, 3, 3, 3), 3, pad=pad, post=post, index="int8")
    assert_right(each_kind, problem.stored(), choices=[-1] * 7 + [0])


LONG = [
    convolution("ConvolutionFwd", (1, 67, 4, 5), 2, 3, pad=2),
    convolution("ConvolutionBwd", (1, 2, 6, 5), 131, 3, stride=(2, 1), pad=1),
    convolution("ConvolutionWrw", (3, 2, 19, 23), 3, (2, 3), pad=1, mode="CONVOLUTION"),
    pooling("avgexcl", (1, 3, 23, 29), (22, 27), stride=2, pad=(0, 2)),
    pooling("max", (2, 3, 5, 11, 13), (5, 11, 12), post=(0, 1, 0), index="int32"),
]


@pytest.mark.parametrize("problem", LONG, ids=lambda problem: problem.steps[0].op)
def test_long_sums_use_all_the_workspace_that_they_report(device, problem):
    workspace = assert_right(device, problem.stored())
    assert workspace.size > 0
    assert not (workspace.reshape(-1, 4) == POISON).all(axis=1).any()


def test_each_tensor_may_have_its_own_type(each_kind):
    problem = convolution("ConvolutionFwd", (2, 3, 6, 5), 4, (3, 2))
    assert_right(each_kind, problem.stored(x="bf16", w="fp32", y="fp16"))
    assert_right(each_kind, problem.stored("int8", y="fp32"), range(-128, 128))
    assert_right(each_kind, pooling("avgincl", (2, 3, 6, 5), (3, 2)).stored("fp16", y="bf16"))


@pytest.mark.parametrize("problem", LONG, ids=lambda problem: problem.steps[0].op)
def test_a_target_with_tiny_limits_gets_the_same_results(host, monkeypatch, problem):
    tiny = replace(host.target, max_grid=(2, 1, 1), max_block_threads=2)
    monkeypatch.setattr(host, "target", tiny)
    assert_right(host, problem.stored())
