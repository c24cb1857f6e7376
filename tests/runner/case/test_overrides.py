"""Overrides where results overflow their type, as fp16 products do on the extreme fill."""

import numpy as np
import pytest

from hipclaim.authoring.ops.matmul import matmul
from hipclaim.suite.config import EngineConfig
from support.numpy_engines import InNumpy, run

PRODUCT = matmul((90, 33), (33, 110)).stored("fp16")
LARGEST = 65504
OVERRIDES = {
    "tolerance": '[[tolerance_overrides]]\nfilters = ["*"]\natol = 0.01\nrtol = 0.01',
    "rms": '[[validator_overrides]]\nfilters = ["*"]\ntensors = ["*"]\nvalidator = "rms"\n'
    "rms_threshold = 0.01",
}


@pytest.fixture(params=OVERRIDES)
def judge(request, host, tmp_path):
    path = tmp_path / "config.toml"
    path.write_text(f"[meta]\nversion = 1\n{OVERRIDES[request.param]}\n")

    def judge(finish):
        engine = InNumpy(lambda a, b: finish(1.005 * (a @ b)))
        return run(host, PRODUCT, engine, config=EngineConfig.read(path))

    return judge


@pytest.mark.parametrize("limit", [np.inf, LARGEST])
def test_an_error_that_is_allowed_may_overflow_or_saturate(judge, limit):
    result = judge(lambda c: np.clip(c, -limit, limit))
    assert (result.outcome, result.passed_by_override, result.gap) == ("verified", True, None)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda c: np.where(np.abs(c) > LARGEST, -7, c),
        lambda c: np.where(np.abs(c) > LARGEST, np.inf, c),
        lambda c: np.where(np.abs(c) > LARGEST, np.nan, c),
        lambda c: np.where(np.abs(c) > 0.7 * LARGEST, c * np.inf, c),
        lambda c: np.where(np.abs(c) == np.abs(c).min(), np.inf, c),
    ],
)
def test_no_other_overflow_is_excused(judge, spoil):
    assert judge(spoil).outcome == "wrong"


@pytest.mark.parametrize("lax", ["atol = 1e3\nrtol = 0", "atol = 0\nrtol = 1"])
@pytest.mark.parametrize(
    ("finish", "wanted"),
    [
        (lambda c: 1.005 * c, ("verified", "override")),
        (lambda c: 0 * c, ("wrong", None)),
        (lambda c: c * (np.arange(len(c)) > 0)[:, None], ("wrong", None)),
    ],
    ids=["sloppy", "zeros", "a row lost"],
)
def test_an_override_that_zeros_would_pass_excuses_no_gross_error(
    host, tmp_path, lax, finish, wanted
):
    path = tmp_path / "config.toml"
    path.write_text(f'[meta]\nversion = 1\n[[tolerance_overrides]]\nfilters = ["*"]\n{lax}\n')
    engine, product = InNumpy(lambda a, b: finish(a @ b)), matmul((9, 33), (33, 11)).stored()
    result = run(host, product, engine, config=EngineConfig.read(path))
    assert (result.outcome, result.gap) == wanted
