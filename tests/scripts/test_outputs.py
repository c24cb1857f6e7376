"""Every flag that names an output replaces an earlier one of its kind, and nothing else."""

import io
import subprocess

import numpy as np
import pytest

from support import lanes
from support.claims import hipclaim, snapshot
from support.lanes import HIPCLAIM, moody_suite

ON_HOST = ("--engine", "moody/engine.py", "--device", "host")
COMMANDS = {
    "overview": ("render", "--output"),
    "page": ("render", "--html"),
    "report": ("run", *ON_HOST, "--report"),
    "junit": ("run", *ON_HOST, "--junit"),
    "times": ("bench", *ON_HOST, "--rounds", "5", "--save"),
    "store": ("tune", *ON_HOST, "--store"),
}
LOOKALIKES = {
    "kernel": b"__global__ void k() {}\n",
    "readme": b"# Mine\n\n# Support matrix overview\n\n> Written by `hipclaim render`\n",
    "own page": b"<!doctype html>\n<title>Support matrix</title>\n",
    "script": b'print("<testsuites><testsuite name=")\n',
    "pytest": b'<?xml version="1.0"?><testsuites><testsuite name="pytest" timestamp="1"/>',
    "binary": bytes(range(256)),
    "json": b'{"version": 1}\n',
}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """An output of each kind."""
    suite = moody_suite(tmp_path_factory.mktemp("earlier"), "fine")
    (suite / "store").write_text('{"tuning_store_version": 1}\n')
    for kind in COMMANDS.keys() - {"store"}:
        done = lanes.hipclaim(suite, *COMMANDS[kind], kind)
        assert done.returncode == 0, done.stdout
    return {kind: (suite / kind).read_bytes() for kind in COMMANDS}


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(moody_suite(tmp_path, "fine"))
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("kind", COMMANDS)
def test_any_other_file_is_refused_before_the_work(suite, earlier, kind):
    for other, content in (earlier | LOOKALIKES).items():
        if other != kind:
            (suite / "mine").write_bytes(content)
            done = hipclaim(*COMMANDS[kind], "mine")
            assert (done.exit_code, "mine: " in done.output) == (2, True), (other, done.output)
            assert (suite / "mine").read_bytes() == content
    assert not lanes.noted(suite, "opened")


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.parametrize("path", ["moody/engine.py/out", "/proc/hipclaim/out", "moody"])
def test_so_is_a_place_that_cannot_be_written(suite, kind, path):
    before = snapshot(suite)
    assert hipclaim(*COMMANDS[kind], path).exit_code == 2
    assert snapshot(suite) == before


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["overview", "page", "report", "junit", "times"])
def test_an_earlier_output_is_replaced_even_as_windows_saved_it(suite, earlier, kind):
    saved = b"\xef\xbb\xbf" + earlier[kind].replace(b"\n", b"\r\n")
    (suite / "out").write_bytes(saved)
    done = hipclaim(*COMMANDS[kind], "out")
    assert done.exit_code == 0, done.output
    assert (suite / "out").read_bytes() != saved


def test_render_writes_neither_file_if_one_is_refused(suite):
    assert hipclaim("render", "--html", "new.html", "--output", "moody/engine.py").exit_code == 2
    assert not (suite / "new.html").exists()


def test_the_suites_own_overview_is_always_replaced_but_not_what_it_links_to(suite):
    own = suite / "SUPPORT_MATRIX_OVERVIEW.md"
    for flags in ((), ("--output", own.name)):
        own.write_text("<<<<<<< ours\n")
        assert hipclaim("render", *flags).exit_code == 0
        assert own.read_text().startswith("# Support matrix")
    own.unlink()
    own.symlink_to("moody/engine.py")
    assert hipclaim("render").exit_code == 2
    assert "class Engine" in own.read_text()


def test_a_stream_that_stands_for_a_file_is_appended_to(suite):
    (suite / "log").write_text("mine\n")
    with (suite / "log").open("ab") as log:
        subprocess.run([*HIPCLAIM, "render", "--output", "/dev/stdout"], stdout=log, check=True)
    assert (suite / "log").read_text().startswith("mine\n# Support matrix")


@pytest.mark.slow
def test_a_saved_failure_replaces_only_another(tmp_path):
    moody_suite(tmp_path, "doubled")
    command = ("run", *ON_HOST, "--save-failures", "saved")
    assert [lanes.hipclaim(tmp_path, *command).returncode for _ in range(2)] == [1, 1]
    (saved,) = (tmp_path / "saved").iterdir()
    np.savez(inputs := io.BytesIO(), input_0=np.ones(3))
    for content in (inputs.getvalue(), b"notes"):
        saved.write_bytes(content)
        done = lanes.hipclaim(tmp_path, *command)
        assert (done.returncode, "is no saved failure" in done.stdout) == (2, True), done.stdout
        assert saved.read_bytes() == content
