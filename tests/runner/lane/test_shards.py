"""Splitting a lane into shards."""

import json
import shutil

import pytest

from hipclaim.suite.suite import Suite
from hipclaim_runner.lane.shards import Shard, cost_of, split
from support.claims import hipclaim as in_process
from support.graphs import abs_json, write_abs_sweep, write_single
from support.lanes import ON_MOODY, hipclaim, moody_suite


@pytest.mark.parametrize("shard", ["0/4", "5/4", "1", "a/b", "1/0"])
def test_a_shard_that_cannot_be(shard):
    done = in_process("run", "--shard", shard)
    assert (done.exit_code, "such as 1/4" in done.output) == (2, True)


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
        assert in_process(*arguments).exit_code == 0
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
