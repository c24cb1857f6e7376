"""The claim commands in a CRLF checkout by real git, reached through a link and an odd path."""

import shutil
from pathlib import Path

import pytest

from support.claims import add_claim, claims_of, entries_of, hipclaim, row, write_report
from support.paths import PROJECT
from support.repositories import Repository, lengths_in, write_sweep

SUITE = "qa/mes nöyaux"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """`topic` adds a claimed case, and so does `main`."""
    origin = Repository.create(tmp_path / "origin", monkeypatch)
    shutil.copy(PROJECT / ".gitattributes", origin.root)

    def commit(lengths, render=True):
        write_sweep(origin.root / SUITE, lengths)
        for entry in entries_of(origin.root / SUITE).values():
            add_claim(entry)
        if render:
            hipclaim("render", "--suite", origin.root / SUITE)
        origin.commit()

    commit({"a": 1})
    origin.branch("topic")
    commit({"a": 1, "b": 2}, render=False)
    origin.git("switch", "main")
    commit({"a": 1, "c": 3})
    origin.git("clone", "--config", "core.autocrlf=true", ".", str(tmp_path / "mon clône"))
    (tmp_path / "lé lien").symlink_to(tmp_path / "mon clône" / SUITE)
    monkeypatch.chdir(tmp_path)
    return Repository(tmp_path / "mon clône")


def succeeds(*arguments):
    result = hipclaim(*arguments, "--suite", "lé lien")
    assert result.exit_code == 0, result.output
    return result.output


def is_all_crlf(suite):
    files = [*suite.rglob("*.json"), *suite.glob("*.md")]
    return all(0 < data.count(b"\n") == data.count(b"\r\n") for data in map(Path.read_bytes, files))


def test_nothing_is_amiss_and_nothing_changes(clone):
    assert is_all_crlf(clone.root / SUITE)
    assert "0 errors, 0 warnings" in succeeds("verify")
    assert "is current" in succeeds("render", "--check")
    assert "No claim lost; 0 gained. Cases: 0 added, 0 removed, 0 alt" in succeeds("diff", "HEAD")
    succeeds("verify", "--fix")
    succeeds("render")
    assert not clone.git("diff").stdout


def test_claims_come_and_go(clone, tmp_path):
    rows = [row(entry) for entry in entries_of(tmp_path / "origin" / SUITE).values()]
    succeeds("harvest", "--write", write_report(tmp_path / "lane.jsonl", rows, arch="gfx950"))
    assert "No claim lost; 2 gained" in succeeds("diff", "HEAD", "--fail-on-loss")
    succeeds("retract", "--write", "--arch", "gfx950")
    assert not clone.git("diff").stdout


def test_the_driver_merges(clone, monkeypatch):
    with monkeypatch.context() as inside:
        inside.chdir("lé lien")
        assert hipclaim("merge-driver", "--install").exit_code == 0
    clone.git("merge", "origin/topic")
    [sweep] = clone.root.rglob("sweep.json")
    assert lengths_in(sweep.read_text()) == {"a": 1, "b": 2, "c": 3}
    assert {claim.case for claim in claims_of(clone.root / SUITE)} == set("abc")
    assert is_all_crlf(clone.root / SUITE)
    succeeds("verify")
    assert "1 gained. Cases: 1 added, 0 removed, 0 altered" in succeeds("diff", "HEAD~")
