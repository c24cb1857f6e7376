import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hipclaim.suite.suite import Suite
from hipclaim.util import files
from hipclaim.util.errors import FileError
from hipclaim.util.files import read_json, read_toml, write_text
from hipclaim.util.limits import MAX_FILE_BYTES, MAX_NESTING


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(path, encoding):
    path.write_bytes('{\r\n"é": 1}\r\n'.encode(encoding))
    assert read_json(path) == {"é": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\n// note\n"a": 1}', "is not JSON: .*line 2, column 1"),
        (b'[{"b": {"a": {}, "c": 1, "a": 2}}]', "'a' twice"),
        (b'{"\xe9": 1}', "not UTF-8"),
        ("{}".encode("utf-16-le"), "is not JSON"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slip_gets_its_file_and_cause(path, data, message):
    path.write_bytes(data)
    with pytest.raises(FileError, match=rf"a\.json: .*{message}"):
        read_json(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nb = quick\n", "is not TOML: .*line 2, column 5"),
        ("a = 1\na = 2\n", "is not TOML: .*line 2"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a." * 100 + "b = 1", "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_slip_in_toml_gets_its_place(path, text, message):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(FileError, match=message):
        read_toml(path)


@pytest.mark.parametrize(("opening", "closing"), [("[0, ", "]"), ('{"a": ', "}")])
def test_nesting_has_an_exact_limit(path, opening, closing):
    def nested(depth):
        return f"{opening * depth}1{closing * depth}"

    assert files.parse_json(nested(MAX_NESTING), path) == json.loads(nested(MAX_NESTING))
    with pytest.raises(FileError, match="nested too deeply"):
        files.parse_json(nested(MAX_NESTING + 1), path)


def test_a_pipe_or_a_device_in_a_files_place_is_not_waited_for(path):
    os.mkfifo(path)
    link = path.with_name("link")
    link.symlink_to("/dev/zero")
    for odd in (path, link):
        with pytest.raises(FileError, match="a pipe or a device"):
            files.read_text(odd)


def test_a_shells_stream_is_read_up_to_the_limit():
    reading, writing = os.pipe()
    os.write(writing, b"[1]")
    os.close(writing)
    with os.fdopen(reading):
        assert read_json(Path(f"/dev/fd/{reading}")) == [1]
    with pytest.raises(FileError, match="larger than the limit"):
        files.read_bytes(Path("/dev/zero"), limit=2**20)


def test_a_rewrite_is_utf8_with_lf(path):
    path.write_text("a\n", "utf-16", newline="\r\n")
    write_text(path, "é\n")
    assert path.read_bytes() == "é\n".encode()


def test_every_line_end_reads_as_lf(path):
    path.write_bytes(b"a\r\nb\rc\n")
    assert files.read_text(path) == "a\nb\nc\n"


def test_size_has_a_limit(path):
    path.touch()
    os.truncate(path, MAX_FILE_BYTES + 1)
    with pytest.raises(FileError, match="larger than the limit"):
        read_json(path)


def test_a_write_keeps_links_and_permissions(path):
    path.touch(0o640)
    link = path.with_name("link")
    link.symlink_to(path)
    write_text(link, "new\n")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
        True,
        b"new\n",
        0o640,
    )


def test_a_full_disk_leaves_the_old_file_whole(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="cannot be written: No space left"):
        write_text(path, "new")
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_a_pipe_is_written_and_not_replaced(path):
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(path, "text")
        assert (path.is_fifo(), reader.read()) == (True, b"text")


def test_a_file_may_have_the_longest_name(tmp_path):
    write_text(path := tmp_path / ("a" * 255), "text")
    assert path.read_text() == "text"


@pytest.mark.parametrize(("stop", "leftovers"), [(signal.SIGINT, 0), (signal.SIGKILL, 1)])
def test_a_write_that_is_stopped_leaves_the_suite_as_it_was(tmp_path, stop, leftovers):
    write_text(path := tmp_path / "bundles/quick/A.json", "old")
    script = f"""
import os, pathlib, signal, hipclaim.util.files
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda _: signal.raise_signal({int(stop)})
hipclaim.util.files.write_text(pathlib.Path({str(path)!r}), "new")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, path.read_text()) == (-stop, "old")
    assert len(list(path.parent.iterdir())) == 1 + leftovers
    assert [bundle.path for bundle in Suite.find(tmp_path).bundles()] == [path]
