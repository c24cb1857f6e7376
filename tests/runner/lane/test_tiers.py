"""Tiers from a file, their exclusions and time limits; shards; and listing."""

import json
import shutil

import pytest
from click.testing import CliRunner

from hipclaim.suite.suite import Suite
from hipclaim_runner.lane.shards import Shard, cost_of, split
from hipclaim_scripts.cli import main
from support.graphs import abs_json, write_abs_sweep, write_single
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
    done = CliRunner().invoke(main, arguments)
    assert done.stdout.splitlines() == [f"quick_Pointwise_Abs.{case}" for case in listed]


@pytest.mark.parametrize("shard", ["0/4", "5/4", "1", "a/b", "1/0"])
def test_a_shard_that_cannot_be(shard):
    done = CliRunner().invoke(main, ["run", "--shard", shard])
    assert (done.exit_code, "such as 1/4" in done.output) == (2, True)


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


@pytest.mark.parametrize("total", [1, 2, 3, 7, 100])
def test_shards_hold_every_case_once_at_like_cost(tmp_path, total):
    sizes = {f"c{n}": ((n * n * 1000,), "float") for n in range(40)}  # The first is invalid.
    write_abs_sweep(tmp_path, "quick/Op/Many", sizes)
    write_abs_sweep(tmp_path, "quick/Op/Torn", {}).write_text("{")
    for name in ("Twin-a", "Twin_a"):
        write_single(tmp_path, f"quick/Op/{name}", abs_json())
    entries = Suite.find(tmp_path).entries()
    shards = [split(entries, Shard(number, total))[0] for number in range(1, total + 1)]
    assert sorted(id(entry) for shard in shards for entry in shard) == sorted(map(id, entries))
    if total <= 7:
        costs = [sum(map(cost_of, shard)) for shard in shards]
        assert max(costs) < 1.05 * min(costs)


def test_damaged_golden_data_moves_no_case(tmp_path):
    path = write_single(tmp_path, "quick/Op/Big", abs_json((10**6,)))
    [entry] = Suite.find(tmp_path).entries()
    whole = cost_of(entry)
    for uid in (0, 1):
        path.with_name(f"Big.tensor{uid}.bin").write_bytes(b"cut")
    assert (
        cost_of(entry) == whole > cost_of(Suite.find(tmp_path).bundle("absent.json").entries()[0])
    )


@pytest.mark.slow
def test_four_shards_harvest_as_one_whole_run(tmp_path):
    """One shard here holds only a declined case, and one nothing; only one has a claim."""
    whole = moody_suite(tmp_path / "whole", "fine1", "declines", "fine2", claimed=["fine1"])
    parts = shutil.copytree(whole, tmp_path / "parts")
    before = (whole / "sidecars/quick/Pointwise/Abs/support.json").read_text()
    assert hipclaim(whole, *ON_MOODY, "--report", "out/lane.jsonl").returncode == 0
    counts = []
    for number in range(1, 5):
        flags = ("--shard", f"{number}/4", "--require-claims", "--report", f"out/{number}.jsonl")
        done = hipclaim(parts, *ON_MOODY, *flags)
        assert done.returncode == 0, done.stdout
        header, *rows, _ = (parts / f"out/{number}.jsonl").read_text().splitlines()
        assert json.loads(header)["run"]["shard"] == f"{number}/4"
        counts.append(len(rows))
    assert counts == [1, 1, 1, 0]
    sidecars = set()
    for folder in (whole, parts):
        arguments = ["harvest", str(folder / "out"), "--suite", str(folder), "--write"]
        assert CliRunner().invoke(main, arguments).exit_code == 0
        sidecars.add((folder / "sidecars/quick/Pointwise/Abs/support.json").read_text())
    [after] = sidecars
    assert "fine2" in after and "fine2" not in before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "flags", "cause"),
    [("declines", (), "pass --allow-empty"), ("fine", ("--require-claims",), "no claim applies")],
)
def test_shards_are_not_green_on_nothing(tmp_path, case, flags, cause):
    done = hipclaim(moody_suite(tmp_path, case), *ON_MOODY, "--shard", "2/2", *flags)
    assert (done.returncode, cause in done.stdout) == (2, True), done.stdout
