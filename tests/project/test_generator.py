"""The project's own suite."""

import subprocess
import sys

import pytest

from hipclaim.suite.suite import Suite
from support.paths import PROJECT


@pytest.mark.slow
def test_the_committed_bundles_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, PROJECT / "generator/generate.py", tmp_path], check=True)

    def files(folder):
        return {path.relative_to(folder): path.read_text() for path in folder.rglob("*.json")}

    written, committed = files(tmp_path), files(PROJECT / "bundles")
    stale = [name for name in written | committed if written.get(name) != committed.get(name)]
    assert stale == [], "run: python generator/generate.py"


def test_quick_cases_are_small():
    entries = [entry for entry in Suite.find(PROJECT).entries() if entry.bundle.tier == "quick"]
    work = sorted(entry.load().work() for entry in entries)
    assert work[len(work) * 3 // 4] < 100_000
    assert work[-1] < 2_000_000
