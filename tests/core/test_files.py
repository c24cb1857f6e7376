import errno
import json
import os

import pytest

from hipclaim import files
from hipclaim.errors import FileError
from hipclaim.files import read_json, write_text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_json_as_windows_saves_it(path, encoding):
    path.write_bytes('{\r\n"é": 1}\r\n'.encode(encoding))
    assert read_json(path) == {"é": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": [1,\n]}', "line ., column .*trailing comma"),
        (b'{\n// note\n"a": 1}', "line 2, .*no comments"),
        (b'{\n<<<<<<< ours\n"a": 1}', "merge conflict"),
        (b'{"a": 1, "a": 2}', "'a' twice"),
        (b'[{"b": {"a": {}, "c": ":", "a": 2}}]', "'a' twice"),
        (b'{"a": 1, "a": "\\u003a"}', "'a' twice"),
        (b'{"\xe9": 1}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"", "the file is empty"),
    ],
    ids=range(9),
)
def test_a_slip_gets_its_file_and_cause(path, data, message):
    path.write_bytes(data)
    with pytest.raises(FileError, match=rf"a\.json: .*{message}"):
        read_json(path)


@pytest.mark.parametrize("text", ["NaN", "-Infinity", "1e400", "1e-05", str(2**70), '"\\ud800"'])
def test_values_are_those_that_python_reads(path, text):
    path.write_text(f"[{text}]")
    assert repr(read_json(path)) == repr([json.loads(text)])


def test_every_line_end_reads_as_lf(path):
    path.write_bytes(b"a\r\nb\rc\n")
    assert files.read_text(path) == "a\nb\nc\n"


def test_size_has_a_limit(path):
    path.touch()
    os.truncate(path, files.MAX_FILE_BYTES + 1)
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
