"""The paths that a report records hold in another checkout."""

from pathlib import Path

import pytest

from hipclaim.suite.suite import Suite
from hipclaim_runner.lane.output.invocation import Origin
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Spec
from support.graphs import write_abs_sweep


@pytest.mark.parametrize(
    ("start", "given", "folder", "suite", "engine"),
    [
        ("repo", "{top}/repo/src/e.py:Mine", "repo", "tests", "src/e.py:Mine"),
        ("repo/tests", "{top}/repo/src/e.so:A:B", "repo/tests", None, "../src/e.so:A:B"),
        ("repo/tests", "../../e.py", "repo/tests", None, "../../e.py"),
        ("repo/tests", "package.module:Mine", "repo/tests", None, "package.module:Mine"),
        ("away", "../repo/-e.py", "repo", "tests", "./-e.py"),
        ("away", "e.py", "repo", "tests", "{top}/away/e.py"),
    ],
)
def test_paths_start_in_the_checkout(tmp_path, monkeypatch, start, given, folder, suite, engine):
    write_abs_sweep(tmp_path / "repo/tests", "quick/Abs/S", {"f": ([2], "float")})
    for made in ("repo/.git", "away"):
        (tmp_path / made).mkdir()
    monkeypatch.chdir(tmp_path / start)
    request = LaneRequest(Suite.find(tmp_path / "repo/tests"), Spec(given))
    origin = Origin.in_checkout(request)
    assert origin == Origin(tmp_path / folder, tmp_path / "repo")
    assert origin.suite_word(request.suite) == suite
    assert origin.engine_word(given.format(top=tmp_path)) == engine.format(top=tmp_path)
    assert Origin.here().word(Path("as/given")) == "as/given"
