import sys

import pytest

from hipclaim import Target
from hipclaim_runner.engines.errors import EngineError
from hipclaim_runner.engines.loading import arch_of, load_engine, open_engine, versions_of

TARGET = Target("gfx942", "linux", 64)
PLAIN = """
class Engine:
    name = "PLAIN"
    def check(self, graph, target): pass
    def build(self, graph, device): pass
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def loaded(tmp_path):
    def load(source):
        (tmp_path / "mine.py").write_text(source)
        return load_engine("mine.py")

    return load


def register(folder, package, line):
    info = folder / f"{package}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[hipclaim.engines]\n{line}\n")
    sys.path.append(str(folder))


def test_each_way_of_naming_an_engine(tmp_path):
    (tmp_path / "four_ways.py").write_text(PLAIN + "class Other(Engine): name = 'OTHER'")
    register(tmp_path, "four_ways", "vendor:ENGINE = four_ways:Other")
    given = ("four_ways.py", "four_ways.py:Other", "four_ways:Engine", "vendor:ENGINE")
    assert [load_engine(way).name for way in given] == ["PLAIN", "OTHER", "PLAIN", "OTHER"]


def test_a_name_that_two_packages_register_is_refused(tmp_path):
    register(tmp_path, "one", "TWICE = one:Engine")
    register(tmp_path, "two", "TWICE = two:Engine")
    with pytest.raises(EngineError, match="one:Engine, two:Engine"):
        load_engine("TWICE")


def test_a_file_imports_its_neighbours_and_shadows_nothing(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a_neighbour.py").write_text(PLAIN)
    (tmp_path / "sub" / "wave.py").write_text(
        "import wave; wave.Wave_read\nfrom a_neighbour import Engine"
    )
    assert load_engine("sub/wave.py").name == "PLAIN"


def test_an_edit_is_seen_at_once(loaded):
    assert loaded(PLAIN).name == "PLAIN"
    assert loaded(PLAIN.replace("PLAIN", "FANCY")).name == "FANCY"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("hip_engin", "did you mean 'HIP_ENGINE'"),
        ("mine", "did you mean 'mine.py'"),
        ("mien.py", "No such file.*did you mean 'mine.py'"),
        ("mine.py:Engin", "defines no Engin .did you mean 'Engine'"),
        ("absent_module:Engine", "No module named 'absent_module'"),
        ("", "no such engine"),
    ],
)
def test_a_slip_gets_its_likely_meaning(tmp_path, given, cause):
    (tmp_path / "mine.py").write_text(PLAIN)
    with pytest.raises(EngineError, match=f"^engine {given}: .*{cause}"):
        load_engine(given)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:", r"SyntaxError.*mine.py, line 1"),
        ("\n1 / 0", r"ZeroDivisionError.*\n  at .*mine.py:2"),
        ("raise SystemExit(0)", "SystemExit"),
        ("Engine = 3", "int, not a class"),
        (PLAIN.replace('name = "PLAIN"', ""), "needs a name"),
        (PLAIN.replace("PLAIN", " "), "needs a name"),
        (PLAIN.replace("build", "make"), r"no method build\(self, graph, device\)"),
        (PLAIN.replace("graph, target", "graph"), r"check\(self, graph, target\)"),
        (PLAIN.replace("def check", "async def check"), "plain method"),
        (PLAIN + "    arch = 'gfx942'", r"arch\(self, target\)"),
        (PLAIN + "    def __init__(self, handle): pass", "no arguments.*handle"),
    ],
)
def test_a_faulty_engine_is_stopped_at_the_door(loaded, source, cause):
    with pytest.raises(EngineError, match=f"^engine mine.py: .*{cause}"):
        loaded(source)


def test_optional_methods_may_be_absent(loaded):
    engine = loaded(PLAIN)
    open_engine(engine, None)
    assert (versions_of(engine), arch_of(engine, TARGET)) == ({}, "gfx942")


def test_optional_methods_are_checked(loaded):
    engine = loaded(
        PLAIN
        + "    def open(self, device): raise OSError('no handle')\n"
        + "    def versions(self): return '1.0'\n"
        + "    def arch(self, target): return target.arch + ':xnack-'\n"
    )
    with pytest.raises(EngineError, match=r"PLAIN: open\(device\) raised OSError: no handle"):
        open_engine(engine, None)
    with pytest.raises(EngineError, match="must return a dict"):
        versions_of(engine)
    with pytest.raises(EngineError, match="no colon"):
        arch_of(engine, TARGET)
