"""What the commands make of emulated reports and claims. No lane runs here."""

import json
import re

import pytest

from hipclaim.claims.report import STAND_IN
from support.claimed import set_case, write_suite
from support.claims import add_claim, claims_of, entries_of, hipclaim, row, write_report
from support.repositories import Repository

EMULATED = {"arch": "host-gfx942", "emulates": "gfx942", "kind": "host"}
STAND_INS = {"kind": "amd", "weakened": (f"{STAND_IN}, on the CPU",)}


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return entries_of(write_suite(tmp_path, claimed=()))


def claimed(root):
    return {(claim.case, claim.arch) for claim in claims_of(root)}


@pytest.mark.parametrize("lane", [EMULATED, STAND_INS])
def test_the_emulator_neither_creates_nor_vetoes_a_hardware_claim(tmp_path, entries, lane):
    a, b, c = (entries[name] for name in "abc")
    write_report(tmp_path / "gpu.jsonl", [row(a), row(b)])
    write_report(tmp_path / "cpu.jsonl", [row(a, "wrong"), row(b, "declined"), row(c)], **lane)
    assert hipclaim("harvest", "gpu.jsonl", "cpu.jsonl", "--write").exit_code == 0
    own = {("c", "host-gfx942")} if lane is EMULATED else set()
    assert claimed(tmp_path) == {("a", "gfx942"), ("b", "gfx942")} | own


def test_a_decline_retracts_only_the_emulated_claim(tmp_path, entries):
    for arch in ("gfx942", "host-gfx942"):
        add_claim(entries["a"], arch=arch)
    broken = row(
        entries["a"], "declined", claimed=True, verdict="CLAIM_BROKEN", claimed_for="gfx942"
    )
    write_report(tmp_path / "cpu.jsonl", [broken], **EMULATED)
    assert hipclaim("retract", "--from", "cpu.jsonl", "--write").exit_code == 0
    assert claimed(tmp_path) == {("a", "gfx942")}


def test_an_emulated_report_that_names_the_gpu_is_refused(tmp_path, entries):
    write_report(tmp_path / "cpu.jsonl", [row(entries["a"])], **EMULATED | {"arch": "gfx942"})
    done = hipclaim("harvest", "cpu.jsonl", "--write")
    assert (done.exit_code, "an emulated lane's is 'host-gfx942'" in done.output) == (2, True)
    assert not claimed(tmp_path)


def test_the_overview_keeps_emulated_claims_apart(tmp_path, entries):
    add_claim(entries["a"], arch="host-gfx942")
    assert hipclaim("render").exit_code == 0
    page = (tmp_path / "SUPPORT_MATRIX_OVERVIEW.md").read_text()
    assert re.findall("### (.*) targets", page) == ["Emulated"]
    assert re.search(r"\| host-gfx942 \| Emulated CDNA 3 \|.*\| 1 on linux \|", page)
    assert re.search(r"\| gfx942 \|.*\| no claims \|", page)


def test_the_page_shows_an_emulated_row_under_its_own_target(tmp_path, entries):
    add_claim(entries["a"])
    write_report(tmp_path / "cpu.jsonl", [row(entries["a"], "wrong")], **EMULATED)
    assert hipclaim("render", "--html", "page.html", "--reports", "cpu.jsonl").exit_code == 0
    data = json.loads(
        re.search(r'json"[^>]*>(.*?)</script', (tmp_path / "page.html").read_text())[1]
    )
    results = {lane["target"]: len(lane["layers"]) for lane in data["lanes"]}
    assert results == {"gfx942 linux": 0, "host-gfx942 linux": 1}
    assert data["targets"][1]["about"].startswith("Emulated")


def test_verify_knows_emulated_targets_and_their_slips(tmp_path, entries):
    set_case(tmp_path, metadata={"gpu_architecture": "gfx942"})
    add_claim(entries["a"], "HIP_ENGINE", "host-gfx942")
    assert "gfx942" not in hipclaim("verify").output
    add_claim(entries["b"], "HIP_ENGINE", "host_gfx942")
    assert "did you mean 'host-gfx942'" in hipclaim("verify").output


def test_an_emulated_claim_does_not_make_up_for_a_lost_one_in_a_diff(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "suite", monkeypatch)
    entries = entries_of(write_suite(tmp_path / "suite", claimed=()))
    add_claim(entries["a"])
    repository.commit()
    hipclaim("retract", "--arch", "gfx942", "--write")
    add_claim(entries["a"], arch="host-gfx942")
    assert "**1 claim lost**; 1 gained" in hipclaim("diff", "HEAD").output
