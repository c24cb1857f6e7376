"""Tiers from a file, their exclusions and time limits, and listing."""

import pytest

from support.claims import hipclaim as in_process
from support.lanes import ON_MOODY, hipclaim, moody_suite, rows_of
from support.results import assert_finds

CATEGORIES = """
test_categories:
  smoke: {test_patterns: ["*.fine?"], exclude: ["*4"], exclude_windows: ["*3"]}
  brief: {test_patterns: ["*"]}
exclude_gpu:
  exclude_gpu_gfx11X: {test_patterns: ["*1"], labels: [smoke]}
  exclude_gpu_host-wave64_linux: {test_patterns: ["*2"], labels: [smoke]}
execution_settings: {category_timeouts: {brief: 4}}
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "tiers.yaml").write_text(CATEGORIES)
    return moody_suite(tmp_path, "loops", "fine1", "fine2", "fine3", "fine4", claimed=["fine2"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        (("--arch", "gfx1151", "--engine", "absent"), ["fine2", "fine3"]),
        (("--arch", "gfx942", "--platform", "windows"), ["fine1", "fine2"]),
        (("--filter", "*3", "--engine", "absent"), ["fine3"]),
        (("--device", "host", "--engine", "moody/engine.py"), ["fine1", "fine3"]),
    ],
)
def test_listing(suite, monkeypatch, flags, listed):
    monkeypatch.chdir(suite)
    arguments = ["run", "--list", "--categories", "tiers.yaml", "--tier", "smoke", *flags]
    done = in_process(*arguments)
    assert done.stdout.splitlines() == [f"quick_Pointwise_Abs.{case}" for case in listed]


@pytest.mark.slow
def test_a_claim_that_is_kept_to_another_tier_is_outside_the_selection(suite):
    (suite / "tiers.yaml").rename(suite / "test_categories.yaml")
    done = hipclaim(suite, *ON_MOODY, "--tier", "smoke", "--require-claims")
    outcomes = {case: row.outcome for case, row in rows_of(suite).items()}
    assert outcomes == {"fine1": "verified", "fine2": "skipped", "fine3": "verified"}
    assert "none applies; 1 outside this selection" in done.stdout
    assert "exclude_gpu_host-wave64_linux" in done.stdout
    assert done.returncode == 2  # It was the only claim.


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_lane_stops_at_its_limit_and_blames_no_engine(suite, workers):
    flags = ("--categories", "tiers.yaml", "--tier", "brief", "--junit", "j.xml", "-n", workers)
    done = hipclaim(suite, *ON_MOODY, *flags)
    rows = rows_of(suite)
    assert (done.returncode, len(rows)) == (1, 5)
    assert rows["loops"].outcome == rows["fine1"].outcome == "not_run"
    assert_finds(rows["loops"], "not_run")
    assert 'type="not_run"' in (suite / "j.xml").read_text()
