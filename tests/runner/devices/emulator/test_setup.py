"""Bringing the toolchain: packages that the tests make and serve, and ROCms that they lay out."""

import hashlib
import io
import os
import subprocess
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from zipfile import ZipFile

import pytest
import zstandard

from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain import setup
from hipclaim_runner.devices.host.toolchain.folders import make_once
from hipclaim_runner.devices.host.toolchain.installed_rocm import link_to
from hipclaim_runner.devices.host.toolchain.packages import Package
from hipclaim_runner.devices.host.toolchain.tools import find_tools


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments): ...


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def tar_of(names):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(name), 0o755
            archive.addfile(member, io.BytesIO(name.encode()))
    return packed.getvalue()


@pytest.fixture
def packages(served):
    folder, address = served
    with ZipFile(folder / "tool.conda", "w") as outer:
        outer.writestr("pkg-tool.tar.zst", zstandard.compress(tar_of(["bin/tool", "share/spare"])))
    (folder / "debian-binary").write_text("2.0")
    (folder / "data.tar").write_bytes(tar_of(["./usr/include/a.h"]))
    subprocess.run(["ar", "rc", "a.deb", "debian-binary", "data.tar"], cwd=folder, check=True)

    def pinned(name, places):
        content = (folder / name).read_bytes()
        urls = (f"{address}/superseded/{name}", f"{address}/{name}")
        return Package(urls, hashlib.sha256(content).hexdigest(), len(content), places)

    return [pinned("tool.conda", {"bin/": "bin/"}), pinned("a.deb", {"usr/include/": "include/"})]


def install(packages, tools):
    shown = []
    fetch = partial(setup.fetch_packages, packages, show=lambda *step: shown.append(step))
    make_once(tools, fetch)
    return shown


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_only_the_wanted_files_are_kept_and_progress_is_shown(packages, tmp_path):
    shown = install(packages, tmp_path / "home" / "tools")
    assert files_in(tmp_path / "home") == ["tools.lock", "tools/bin/tool", "tools/include/a.h"]
    assert os.access(tmp_path / "home" / "tools" / "bin" / "tool", os.X_OK)
    assert shown == [(f"Downloading {p.name}", p.size, p.size) for p in packages]


def test_a_broken_download_installs_nothing_and_the_next_try_goes_on(packages, served, tmp_path):
    tools, (folder, _) = tmp_path / "home" / "tools", served
    whole = (folder / "a.deb").read_bytes()
    (folder / "a.deb").write_bytes(whole[:100])
    with pytest.raises(DeviceUnavailable, match=r"(?s)download a\.deb.*404.*not the pinned file"):
        install(packages, tools)
    assert not tools.exists()

    (folder / "a.deb").write_bytes(whole)
    (folder / "tool.conda").unlink()
    install(packages, tools)
    assert files_in(tools) == ["bin/tool", "include/a.h"]


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DeviceUnavailable, match="HIPCLAIM_TOOLCHAIN moves it"):
        make_once(tmp_path / "file" / "tools", print)


def rocm_in(root, llvm, others):
    root.mkdir()
    (root / "llvm").symlink_to(llvm)
    for name in ("include", "amdgcn", "share"):
        (root / name).symlink_to(others / name)
    return root


def test_why_a_rocm_does_not_fit(toolchain, tmp_path):
    old = tmp_path / "old"
    for name in ("bin/clang++", "bin/opt", "lib/libomp.so"):
        (old / name).parent.mkdir(parents=True, exist_ok=True)
        (old / name).write_text("#!/bin/sh\necho AMD clang version 19.0.0git\n")
        (old / name).chmod(0o755)
    causes = {
        "it has no llvm/bin/clang": tmp_path,
        "its clang is not version 22": rocm_in(tmp_path / "rocm", old, toolchain.tools.folder),
    }
    for at, (cause, rocm) in enumerate(causes.items()):
        with pytest.raises(DeviceUnavailable, match=cause):
            make_once(tmp_path / f"tools{at}", partial(link_to, rocm))


@pytest.mark.slow
def test_a_rocm_that_fits_is_used_with_no_download(toolchain, tmp_path, monkeypatch):
    rocm = rocm_in(tmp_path / "rocm", toolchain.tools.folder, toolchain.tools.folder)
    monkeypatch.setenv("ROCM_PATH", str(rocm))
    monkeypatch.setenv("HIPCLAIM_TOOLCHAIN", str(tmp_path / "home"))
    monkeypatch.setattr(setup, "download", lambda *_: pytest.fail("it would download"))
    with pytest.raises(DeviceUnavailable, match="run: hipclaim setup"):
        find_tools()
    assert setup.set_up(lambda *step: None).library.exists()
    assert find_tools().origin == str(rocm)
