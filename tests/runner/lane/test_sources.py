"""Which of an engine's files a remote worker must have unchanged."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from hipclaim.util.errors import HipclaimError
from hipclaim.util.git import git
from hipclaim_runner.lane.pytest.sources import digests_of, require_same


def request(engine):
    return SimpleNamespace(
        suite=SimpleNamespace(root=Path("suite")), spec=SimpleNamespace(engine=engine)
    )


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("suite/build/CMakeCache.txt", "suite/env/pyvenv.cfg", "their_kit/__init__.py"):
        write(name)
    write("suite/.gitignore", "made/")
    git(Path("suite"), "init")


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        ("their_kit/engine.py", "their_kit/include/tile.hpp"),
        ("their_kit/engine.py:Other", "suite/src/tile.S"),
        ("their_kit.testing:Engine", "their_kit/gemm.hip"),
        ("their_module:Engine", "their_module.py"),
        ("suite/made/libfoo.so:NAME", "suite/made/libfoo.so"),
    ],
)
def test_an_edit_is_refused(engine, name):
    write(name)
    digests = digests_of(request(engine))
    require_same(digests, request(engine))
    write(name, "edited")
    with pytest.raises(HipclaimError, match=f"its copy of {name} differs"):
        require_same(digests, request(engine))


def test_a_registered_engine_brings_its_package():
    assert (1, b"hip/ops/matmul.hip") in digests_of(request("HIP_ENGINE"))


def test_what_belongs_to_one_machine_may_differ():
    names = ("build/config.h", "env/a.py", "made/table.h", ".cache/a.cpp", "notes.txt", "stray.py")
    for name in names:
        write(f"suite/{name}")
    digests = digests_of(request("their_kit/engine.py"))
    for name in names:
        write(f"suite/{name}", "edited")
    Path("suite/stray.py").unlink()
    require_same(digests, request("their_kit/engine.py"))
