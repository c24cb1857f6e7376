"""The host compiles again after any change to what its compiler read, or was told."""

import shlex
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from hipclaim.engine.device import Buffer
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.compile.dependencies import are_current, dependencies
from hipclaim_runner.devices.host.compiler import Compiler, find_compiler

pytestmark = pytest.mark.slow

KERNEL = "\n__global__ void k(int* x) { *x = SIGN; }"


def zig():
    if find_spec("ziglang") is None:
        pytest.skip("ziglang is not installed")
    return (str(Path(find_spec("ziglang").origin).with_name("zig")), "c++")


@pytest.fixture(scope="module", params=["usual", "clang"])
def wrapped(request, tmp_path_factory):
    """A folder with two more for headers, which the compiler alone knows of."""
    folder = tmp_path_factory.mktemp("odd $#name")
    command = zig() if request.param == "clang" else find_compiler().command
    for name in ("near", "far"):
        (folder / name).mkdir()
    words = shlex.join([*command, f"-I{folder}/near", "-isystem", f"{folder}/far"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIPCLAIM_CACHE", str(folder / "cache"))
        # zig is known by the last two words of its command.
        (script := folder / "zig").write_text(
            f'#!/bin/sh\n[ "$1" = ld.lld ] && exec {shlex.quote(command[0])} "$@"\n'
            f'[ "$1" = c++ ] && shift\nexec {words} $(cat "${{0%/*}}/flags") "$@"\n'
        )
        script.chmod(0o755)
        (folder / "flags").touch()
        patch.setenv("CXX", shlex.join([str(script), *command[1:]]))
        yield folder


def value_of(text, device=None, **arguments):
    data = np.zeros(1, np.int32)
    kernel = (device or open_device("host")).compile(text + KERNEL, **arguments).kernel("k")
    kernel.launch((1,), (1,), [Buffer(data.ctypes.data, 4)])
    return data[0]


def test_a_header_that_is_edited_or_shadowed(wrapped, monkeypatch):
    (wrapped / "far/outer.h").write_text("#include <sign.h>")
    steps = [("far", 1), ("far", 2), ("near", 3)]
    for folder, sign in steps:
        (wrapped / folder / "sign.h").write_text(f"#define SIGN {sign}")
        assert value_of("#include <outer.h>") == sign
    monkeypatch.delattr(Compiler, "compile")
    monkeypatch.chdir(wrapped)
    assert value_of("#include <outer.h>") == 3


def test_a_module_that_is_loaded_already(wrapped):
    device = open_device("host")
    for sign in (1, 2):
        (wrapped / "near/loaded.h").write_text(f"#define SIGN {sign}")
        assert value_of("#include <loaded.h>", device) == sign


def test_a_header_that_appears(wrapped):
    text = "#if __has_include(<extra.h>)\n#define SIGN 2\n#else\n#define SIGN 1\n#endif"
    assert value_of(text) == 1
    (wrapped / "far/extra.h").touch()
    assert value_of(text) == 2


def test_a_flag_or_a_forced_header_in_a_wrapper(wrapped, tmp_path):
    (tmp_path / "forced.h").write_text("#define FORCED 10")
    for flag, forced in ((1, 10), (2, 10), (2, 20)):
        (wrapped / "flags").write_text(f"-DFLAG={flag} -include {tmp_path}/forced.h")
        (tmp_path / "forced.h").write_text(f"#define FORCED {forced}")
        assert value_of("#define SIGN FLAG + FORCED") == flag + forced
    (wrapped / "flags").write_text("")


def test_a_file_that_changed_during_the_compile_is_never_current(tmp_path):
    (header := tmp_path / "a.h").write_text("1")
    changed = header.stat().st_ctime_ns
    assert are_current(dependencies([header], [], lambda _: False, time.time_ns()))
    assert not are_current(dependencies([header], [], lambda _: False, changed - 1))
