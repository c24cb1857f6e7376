"""The guide to workloads: its own commands, and the output that it shows."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.paths import PROJECT

pytestmark = pytest.mark.slow

STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def test_the_guide_works_as_written(torch, tmp_path):
    page = (PROJECT / "docs/guide/workloads.md").read_text()
    steps = STEP.findall(page)
    assert sum(bool(text) for step in steps for text in step) == page.count("```") // 2 > 0
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "GITHUB_ACTIONS": ""}
    folder = tmp_path
    for commands, shown in steps:
        done = subprocess.run(
            ["bash", "-ec", commands], cwd=folder, env=variables, capture_output=True, text=True
        )
        is_red = "\nFAILED: " in shown or "\nNOT COVERED: " in shown
        assert done.returncode == is_red, done.stdout + done.stderr
        lines = iter(done.stdout.splitlines())
        for wanted in shown.splitlines():
            pattern = ".*".join(map(re.escape, wanted.split("...")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{wanted}\n\n{done.stdout}"
        folder = tmp_path / "gemm"
    assert json.loads((folder / "covers.json").read_text())["covered"]
