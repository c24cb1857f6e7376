"""Several branches on one bundle, through real git, pre-commit and harvests."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from hipclaim.claims.sidecar import Claim
from support.claims import claims_of, entries_of, hipclaim, row, write_report
from support.paths import PROJECT
from support.repositories import Repository, lengths_in, write_sweep

BRANCHES = {"one": "gfx90a", "two": "gfx942", "three": "gfx942"}


@pytest.mark.slow
def test_three_branches_land_in_turn(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "clone", monkeypatch)
    root = repository.root
    for name in (".pre-commit-config.yaml", ".gitignore", ".gitattributes"):
        shutil.copy(PROJECT / name, root)
    (root / ".venv").mkdir()
    (root / ".venv/bin").symlink_to(sysconfig.get_path("scripts"))
    sweep = write_sweep(root, {"base": 1}, compact=True)
    assert hipclaim("render").exit_code == 0
    overview = (root / "SUPPORT_MATRIX_OVERVIEW.md").read_bytes()
    repository.commit()

    for length, (branch, arch) in enumerate(BRANCHES.items(), 2):
        repository.branch(branch)
        write_sweep(root, {"base": 1, branch: length}, compact=True)
        rows = [row(entry) for entry in entries_of(root).values()]
        report = write_report(tmp_path / f"{branch}.jsonl", rows, arch=arch)
        assert hipclaim("harvest", report, "--write").exit_code == 0
        repository.commit()

    repository.git("switch", "main")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    install = [sys.executable, "-m", "pre_commit", "install", "--hook-type", "pre-merge-commit"]
    subprocess.run(install, check=True, capture_output=True)
    assert hipclaim("merge-driver", "--install").exit_code == 0
    for branch in BRANCHES:
        landed = repository.git("merge", "--no-ff", branch)
        assert (landed.stdout + landed.stderr).count("Passed") == 2
        assert hipclaim("diff", "HEAD~", "--fail-on-loss").exit_code == 0

    assert lengths_in(sweep.read_text()) == {"base": 1, "one": 2, "three": 4, "two": 3}
    assert claims_of(root) == {
        Claim("E", case, arch, "linux")
        for branch, arch in BRANCHES.items()
        for case in ("base", branch)
    }
    assert (root / "SUPPORT_MATRIX_OVERVIEW.md").read_bytes() == overview
    assert hipclaim("render", "--check").exit_code == 1
    assert not repository.git("status", "--porcelain").stdout
