"""The steps for a new op in docs/internals/extending.md, in a copy of the packages they touch."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from hipclaim.authoring.registry import derived_form
from hipclaim.ops.registry import op_named
from support.lanes import hipclaim
from support.paths import PROJECT


@pytest.mark.slow
def test_three_files_lead_to_a_verified_lane(tmp_path):
    for folder in ("core", "engines", "generator"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    steps = (PROJECT / "docs/internals/extending.md").read_text()
    files = re.findall(r"```\w+\n(?:#|//) (\S+/flip\.\w+)\n(.*?)```", steps, re.DOTALL)
    assert len(files) == 3
    for name, text in files:
        (tmp_path / name).write_text(text)
    path = {"PYTHONPATH": os.pathsep.join(str(tmp_path / name) for name in ("core", "engines"))}
    subprocess.run(
        [sys.executable, tmp_path / "generator/generate.py"], env=os.environ | path, check=True
    )
    bundles = {folder.name for folder in (tmp_path / "bundles/quick/Flip").iterdir()}
    assert bundles == {"Plain", "Memory", "FarOffsets"}
    done = hipclaim(tmp_path, "run", "--device", "host", "--filter", "*Flip_Memory*", **path)
    assert re.search(r"PASSED: (\d+) of \1 cases verified", done.stdout), done.stdout


def test_a_subclass_of_op_needs_no_form():
    attrs = {"lrn_mode": "across_channels", "window_size": 3, "alpha": 1, "beta": 1, "k": 2}
    graph = derived_form(op_named("LrnFwd")).build(x=(2, 3, 4, 5), **attrs).stored().graph
    assert [tensor["dims"] for tensor in graph["tensors"]] == [[2, 3, 4, 5]] * 2
