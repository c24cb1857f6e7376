import errno
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hipclaim_runner.devices.compile import cache
from hipclaim_runner.devices.compile.cache import cache_folder, cached, cached_file
from hipclaim_runner.devices.compile.source import Source

SOURCE = Source.of("int x;")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HIPCLAIM_CACHE", str(tmp_path / "cache"))


def test_an_entry_belongs_to_one_source_and_context():
    assert cached(SOURCE, ["a"], lambda: b"1") == b"1"
    assert cached(SOURCE, ["a"], lambda: b"2") == b"1"
    assert cached(SOURCE, ["b"], lambda: b"3") == b"3"
    assert cached(Source.of("int y;"), ["a"], lambda: b"4") == b"4"


def cut_to(size):
    return lambda path: path.write_bytes(path.read_bytes()[:size])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)


def make_a_folder(path):
    path.unlink()
    (path / "inner").mkdir(parents=True)


def make_unreadable(path):
    path.unlink()
    path.symlink_to(path)  # Permissions would not stop root.


DAMAGES = [cut_to(0), cut_to(3), cut_to(-1), flip_a_bit, make_a_folder, make_unreadable]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_rebuilt(damage):
    cached(SOURCE, [], lambda: b"first")
    (entry,) = (path for path in cache_folder().iterdir() if not path.suffix)
    damage(entry)
    assert cached(SOURCE, [], lambda: b"second") == b"second"
    assert cached(SOURCE, [], lambda: b"third") == b"second"


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["prelude.gch", "prelude.sum"])
def test_a_damaged_file_is_rebuilt(damage, name):
    def in_a_new_process(content):
        cache._checked.clear()
        return cached_file("prelude.gch", lambda path: path.write_bytes(content)).read_bytes()

    in_a_new_process(b"first")
    damage(cache_folder() / name)
    assert [in_a_new_process(b"second"), in_a_new_process(b"third")] == [b"second"] * 2


def test_a_file_that_was_cut_short_is_not_kept():
    def fill_the_disk(path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")

    cache_folder().mkdir(parents=True)
    (cache_folder() / "prelude.partial-of-a-killed-worker.gch").touch()
    with pytest.raises(OSError, match="full"):
        cached_file("prelude.gch", fill_the_disk)
    assert not list(cache_folder().glob("*.gch"))


def test_an_unwritable_cache_stops_nothing(tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert cached(SOURCE, [], lambda: b"built") == b"built"


def test_workers_that_race_build_once():
    builds = []

    def build():
        builds.append(1)
        time.sleep(0.05)
        return b"built"

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: cached(SOURCE, [], build), range(4))) == {b"built"}
    assert builds == [1]


def test_what_was_edited_during_its_compile_is_not_kept(tmp_path):
    path = tmp_path / "k.hip"
    path.write_text("old")

    def build():
        path.write_text("new")
        return path.read_bytes()

    cached(Source.of(path), [], build)
    path.write_text("old")
    assert cached(Source.of(path), [], path.read_bytes) == b"old"


def left_by_pruning(files):
    """Of files given as name: (hours idle, MiB), those that outlast a compile.

    A name of one letter stands for that of an entry.
    """
    cache_folder().mkdir(parents=True)
    paths = {name: cache_folder() / re.sub(r"^[a-f]\b", r"\g<0>" * 64, name) for name in files}
    for name, (hours, size) in files.items():
        path = paths[name]
        path.touch()
        os.truncate(path, size << 20)  # Sparse.
        os.utime(path, (time.time() - hours * 3600,) * 2)
    cached(SOURCE, [], lambda: b"built")
    return {name for name in files if paths[name].exists()}


def test_what_was_idle_for_a_month_is_pruned():
    old = ("b", "b.lock", f"prelude-{'0' * 32}.gch", f"prelude-{'0' * 32}.partial-01234567.pch")
    assert left_by_pruning({"a": (29 * 24, 1), **dict.fromkeys(old, (31 * 24, 1))}) == {"a"}


def test_files_that_hipclaim_did_not_name_are_neither_pruned_nor_counted():
    files = dict.fromkeys(("notes.txt", "b.keep", "prelude-mine.gch", "cafe"), (31 * 24, 600))
    assert left_by_pruning({"a": (2, 1), **files}) == {"a", *files}


def test_the_idlest_go_when_the_cache_is_full():
    assert left_by_pruning({"a": (2, 500), "b": (3, 500), "c": (4, 500)}) == {"a", "b"}


def test_what_another_worker_may_be_using_stays():
    assert left_by_pruning({"a": (0, 2000), "b": (0.5, 1), "c": (2, 1)}) == {"a", "b"}


def test_use_puts_off_pruning():
    cached(SOURCE, [], lambda: b"built")
    (entry,) = (path for path in cache_folder().iterdir() if not path.suffix)
    os.utime(entry, (0, 0))
    cached(SOURCE, [], lambda: b"again")
    assert time.time() - entry.stat().st_mtime < 3600


def test_a_source_without_a_key_is_always_built():
    source = Source.of("#include NAME(a)")
    assert [cached(source, [], build) for build in (lambda: b"1", lambda: b"2")] == [b"1", b"2"]
