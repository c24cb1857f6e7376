"""The sdist and the wheel, in an environment that has only what they ask for."""

import json
import re
import shlex
import sys
import tarfile
import tomllib
import zipfile

import pytest

from hipclaim.util.installation import install_command, public_source
from support.installed import Installed
from support.paths import PROJECT

pytestmark = pytest.mark.slow

SETTINGS = tomllib.loads((PROJECT / "pyproject.toml").read_text())
PACKAGES = SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed.shared(tmp_path_factory)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"]


def test_the_wheel_has_every_file_of_the_packages_and_of_the_starter_suite(installed):
    wanted = {
        path.relative_to((PROJECT / package).parent).as_posix()
        for package in PACKAGES
        for path in files_in(PROJECT / package)
    }
    for name in ("bundles", "sidecars", "config", "test_categories.yaml"):
        paths = [PROJECT / name] if (PROJECT / name).is_file() else files_in(PROJECT / name)
        wanted |= {f"hipclaim_scripts/starter/{path.relative_to(PROJECT)}" for path in paths}
    with zipfile.ZipFile(installed.built(".whl")) as wheel:
        names = wheel.namelist()
    for_cmake = {name for name in names if ".data/data/share/cmake/hip-hipclaim/" in name}
    assert {name for name in names if ".dist-info/" not in name} - for_cmake == wanted
    assert {name.rpartition("/")[2] for name in for_cmake} == {
        "hip-config.cmake",
        "hip-config-version.cmake",
    }
    assert any(name.endswith("licenses/LICENSE") for name in names)


def test_the_sdist_has_no_tests_or_tools(installed):
    with tarfile.open(installed.built(".tar.gz")) as sdist:
        tops = {name.split("/")[1] for name in sdist.getnames()}
    assert "core" in tops
    assert not tops & {"tests", "docs", "benchmarks", ".github", ".venv", ".rocm"}


def test_the_starter_suite_runs_and_the_installation_is_not_written_to(installed, tmp_path):
    def state():
        files = (path for top in installed.packages.glob("hipclaim*") for path in files_in(top))
        return {path: path.stat().st_mtime_ns for path in files}

    before = state()
    lane = (
        "--device",
        "host",
        "--filter",
        "*_SymmetricPadding.max*fp32*",
        "--require-claims",
    )
    output = installed.run(tmp_path, "hipclaim", "run", "--starter", *lane)
    assert "PASSED" in output
    assert state() == before
    assert not list(tmp_path.iterdir())


def test_every_command_loads_from_the_wheel(installed, tmp_path):
    version = SETTINGS["project"]["version"]
    assert installed.run(tmp_path, "hipclaim", "--version") == f"hipclaim {version}\n"
    assert "merge-driver" in installed.run(tmp_path, "hipclaim", "--help")
    where = "import hipclaim_runner; print(hipclaim_runner.__file__)"
    assert installed.run(tmp_path, "python", "-c", where).startswith(str(installed.packages))


def test_a_missing_extra_or_compiler_gets_its_command(installed, tmp_path):
    output = installed.run(tmp_path, "hipclaim", "run", "--starter", status=2, PATH=installed.bin)
    pip = f"{installed.bin}/python -m pip install"
    assert f"{pip} 'ziglang>=" in output
    assert f"{pip} 'cuda-bindings" in output


def test_nothing_asks_an_index_for_hipclaim():
    folders = [*PACKAGES, "docs", "examples", ".github", ".ci"]
    by_name = re.compile(r"""(pip|pipx|tool) install( -\S+)* ['"]?hipclaim(?![-\w./])""")
    paths = [PROJECT / "README.md", *(p for f in folders for p in files_in(PROJECT / f))]
    assert not [path for path in paths if by_name.search(path.read_text(errors="replace"))]


@pytest.fixture
def record(tmp_path, monkeypatch):
    """What pip leaves of an installation, ahead of the real one."""
    folder = tmp_path / "hipclaim-9.dist-info"
    folder.mkdir()
    lines = ["Name: hipclaim", "Requires-Dist: click", "Requires-Dist: a>=1; extra == 'nvidia'"]
    (folder / "METADATA").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    return folder


def test_an_extra_is_installed_by_the_tool_that_installed_hipclaim(record):
    assert shlex.split(install_command("nvidia"))[1:] == ["-m", "pip", "install", "a>=1"]
    (record / "INSTALLER").write_text("uv")
    assert install_command("nvidia").endswith(f"--python {shlex.quote(sys.executable)} 'a>=1'")


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc", "requested_revision": "main"}}


@pytest.mark.parametrize(
    ("url", "more", "source"),
    [
        ("https://example.com/h.git", GIT, "git+https://example.com/h.git@abc"),
        ("https://me:secret@example.com/h", GIT, "git+https://example.com/h@abc"),
        ("ssh://git@example.com/h", GIT, "git+ssh://git@example.com/h@abc"),
        ("https://example.com/h.whl", {}, "https://example.com/h.whl"),
        ("https://example.com/h.whl?token=secret", {}, None),
        ("file:///home/me/h", GIT, None),
        ("file:///home/me/h.whl", {}, None),
    ],
)
def test_the_source_is_one_that_another_machine_can_reach(record, url, more, source):
    assert public_source() is None
    (record / "direct_url.json").write_text(json.dumps({"url": url, **more}))
    assert public_source() == source
