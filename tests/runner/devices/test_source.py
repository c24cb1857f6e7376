import os
import time
from pathlib import Path

import numpy as np
import pytest

from hipclaim_runner.devices.compile import includes
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"k.hip": '#include "sub/leaf.h"'}, {}),
        ({"k.hip": '\ufeff#include"sub/leaf.h"\r\n'}, {}),
        ({"k.hip": '/* a */ # /* b */ inc\\\nlude "sub/leaf.h" // c'}, {}),
        ({"k.hip": 'auto s = "/*";\n#include "sub/leaf.h"\nauto t = "*/";'}, {}),
        ({"k.hip": '#include "sub/a.h"', "sub/a.h": '#include "../k.hip"\n#include "leaf.h"'}, {}),
        ({"k.hip": "#include <leaf.h>"}, {"include_dirs": ["sub"]}),
        ({"k.hip": "#include <leaf.h>"}, {"options": ["-I", "sub"]}),
        ({"k.hip": "#include <leaf.h>"}, {"options": ["-isystemsub"]}),
        ({"k.hip": ""}, {"options": ["-include", "sub/leaf.h"]}),
        ({"k.hip": "#include NAME"}, {"defines": {"NAME": '"sub/leaf.h"'}}),
        ({"k.hip": "#include NAME"}, {"options": ['-DNAME="sub/leaf.h"']}),
        ({"k.hip": '#include "a.h"\n#include A', "a.h": '#define A B\n#define B "sub/leaf.h"'}, {}),
    ],
)
def test_key_follows_every_way_to_include(tmp_path, monkeypatch, files, arguments):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, files)
    keys = []
    for text in ("1", "2", "1"):
        write(tmp_path, {"sub/leaf.h": text})
        keys.append(Source.of(Path("k.hip"), **arguments).key())
    assert keys[0] == keys[2] != keys[1]


def test_key_notices_a_new_file_that_shadows_another(tmp_path):
    write(tmp_path, {"k.hip": '#include "a.h"', "far/a.h": "1"})
    source = Source.of(tmp_path / "k.hip", include_dirs=[tmp_path / "far"])
    before = source.key()
    write(tmp_path, {"a.h": "2"})
    assert source.key() != before


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("#define QUOTE(x) #x\n#include QUOTE(a.h)", []),
        ("#define QUOTE(x) #x\n#define NAME QUOTE(a.h)\n#include NAME", []),
        ("", ["@flags.txt"]),
        ("", ["-Wp,-Ifolder"]),
        ("", ["-specs=flags"]),
    ],
)
def test_no_key_where_the_files_cannot_be_known(text, options):
    assert Source.of(text, options=options).key() is None


def test_key_covers_text_defines_and_options():
    sources = [
        Source.of("a"),
        Source.of("b"),
        Source.of("a", {"N": 1}),
        Source.of("a", {"N": 1.0}),
        Source.of("a", options=["-O1"]),
    ]
    assert len({source.key() for source in sources}) == len(sources)


def test_defines_are_rendered_as_c():
    source = Source.of("", {"A": True, "B": np.False_, "C": np.int64(3)}, options=["-DD", "-DE=f"])
    assert dict(source.defines) == {"A": "1", "B": "0", "C": "3", "D": "1", "E": "f"}
    assert source.flags() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Path("absent.hip"),), "absent.hip: no such file"),
        (("kernel.hip",), r"pass Path\('kernel.hip'\)"),
        (("", {"A B": 1}), "not a name"),
        (("", {"A": "1\n2"}), "one line"),
        (("", None, "folder"), "include_dirs must be a list"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(CompileError, match=message):
        Source.of(*arguments).key()


@pytest.mark.parametrize(
    "log", ["/src/asm/k.hip:1: error: oops", "k.hip:1: error\n  oops;  // see k<<<1, 1>>> and asm"]
)
def test_no_advice_for_a_comment_or_a_folder(log):
    assert str(Source.of("").failure("host", log)).splitlines()[1:] == log.splitlines()


@pytest.mark.parametrize(("line", "advised"), [(1, False), (2, True), (9, False)])
def test_advice_for_a_line_of_text_that_the_log_names_but_does_not_quote(line, advised):
    source = Source.of("__global__ void nothing() {}\nvoid launch() { nothing<<<1, 1>>>(); }")
    log = f"source.hip:{line}:26: error: expected primary-expression before '<' token"
    assert ("Launch from Python" in str(source.failure("host", log))) == advised


@pytest.fixture
def settled(tmp_path, monkeypatch):
    """A source whose files are old enough to be known by their stamps."""
    write(tmp_path, {"k.hip": '#include "sub/a.h"\n#include "b.h"', "far/sub/a.h": "1"})
    (tmp_path / "b.h").symlink_to(tmp_path / "far/sub/later.h")
    time.sleep(0.02)  # A tick of the file system's clock.
    monkeypatch.setattr(includes, "_SETTLING_NANOSECONDS", 0)
    source = Source.of(tmp_path / "k.hip", include_dirs=[tmp_path / "far"])
    source.key()  # Records the stamps.
    return source


def test_settled_files_are_not_read_again(settled, monkeypatch):
    before = settled.key()
    monkeypatch.delattr(includes, "content_of")
    assert settled.key() == before


@pytest.mark.parametrize("name", ["far/sub/a.h", "sub/a.h", "far/b.h", "far/sub/later.h"])
def test_key_notices_a_change_among_settled_files(settled, tmp_path, name):
    before, status = settled.key(), (tmp_path / "far/sub/a.h").stat()
    write(tmp_path, {name: "2"})
    os.utime(tmp_path / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert settled.key() != before


def test_key_notices_a_quick_edit_that_leaves_the_stamp(tmp_path, monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(includes, "_stamp", lambda path: (now, now, 1, 1, 1))
    write(tmp_path, {"k.hip": "1"})
    source = Source.of(tmp_path / "k.hip")
    before = {source.key(), source.key()}
    write(tmp_path, {"k.hip": "2"})
    assert source.key() not in before
