"""The whole loop, by the commands that it prints: run, harvest, break a claim, be told."""

import shutil

import pytest

from support.lanes import EXAMPLE, SWEEP, hipclaim, printed_arguments, rows_of

pytestmark = pytest.mark.slow

RUN = ("run", "--engine", "engine.py", "--device", "host")


def test_a_harvested_claim_is_enforced(tmp_path):
    suite = shutil.copytree(EXAMPLE, tmp_path / "suite", ignore=shutil.ignore_patterns("sidecars"))
    assert hipclaim(suite, *RUN, "--require-claims").returncode == 2

    first = hipclaim(suite, *RUN)
    assert first.returncode == 0, first.stdout
    assert "Unclaimed support: 2 cases" in first.stdout
    harvest = hipclaim(suite, *printed_arguments(first.stdout, "harvest"))
    assert harvest.returncode == 0, harvest.stdout
    sidecar = suite / "sidecars" / SWEEP / "support.json"
    claims = sidecar.read_bytes()
    assert hipclaim(suite, "verify").returncode == 0

    second = hipclaim(suite, *RUN, "--require-claims")
    assert second.returncode == 0
    assert "2 apply, 2 confirmed" in second.stdout
    assert "Unclaimed" not in second.stdout

    engine = suite / "engine.py"
    engine.write_text(engine.read_text().replace("not x.packed", "not x.packed or x.size > 1"))
    third = hipclaim(suite, *RUN, "--require-claims", "--report", "lane.jsonl")
    assert third.returncode == 1
    assert "FAILED quick_Pointwise_Abs.with_tail: declined, CLAIM_BROKEN" in third.stdout
    verdicts = {case: row.verdict for case, row in rows_of(suite).items()}
    assert verdicts == {"one_element": "CLAIM_CONFIRMED", "with_tail": "CLAIM_BROKEN", "half": None}
    assert sidecar.read_bytes() == claims
