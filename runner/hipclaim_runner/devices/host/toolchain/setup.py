"""Brings the toolchain onto this machine."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import first_line
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler
from hipclaim_runner.devices.host.targets import DEFAULT_ARCH, EMULATED, CodeTarget
from hipclaim_runner.devices.host.toolchain.archives import unpack
from hipclaim_runner.devices.host.toolchain.download import download
from hipclaim_runner.devices.host.toolchain.folders import make_once
from hipclaim_runner.devices.host.toolchain.installed_rocm import installed_rocm, link_to
from hipclaim_runner.devices.host.toolchain.packages import LLVM_MAJOR, PACKAGES, Package
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain, with_runtime
from hipclaim_runner.devices.host.toolchain.tools import OPT_SOURCE, Tools, tools_folder

# Takes what is being done and, for a download, the bytes that have come and the bytes in all.
Show = Callable[[str, int, int], None]
_TRIAL = """#include <hip/hip_runtime.h>
__global__ void trial(float* x) {
  __syncthreads();
  atomicAdd(x, __shfl_xor(sinf(x[blockDim.x + threadIdx.x]), 1));
}
"""


def set_up(show: Show, *, may_use_rocm: bool = True) -> Toolchain:
    tools = Tools(tools_folder())
    if tools.origin and not (may_use_rocm and tools.opt.exists()):
        shutil.rmtree(tools.folder)  # Only links.
    if may_use_rocm and not tools.folder.exists() and (rocm := installed_rocm()):
        try:
            make_once(tools.folder, partial(link_to, rocm))
            toolchain = _with_runtime(tools, show)
            _try_out(toolchain)
            return toolchain
        except HipclaimError as error:
            show(f"The ROCm in {rocm} does not fit: {first_line(str(error))}", 0, 0)
            if tools.origin:
                shutil.rmtree(tools.folder)
    make_once(tools.folder, partial(_download_tools, show))
    return _with_runtime(tools, show)


def fetch_packages(packages: Sequence[Package], folder: Path, show: Show) -> None:
    """Downloads outlast an interruption, and are deleted once all are unpacked."""
    downloads = folder.with_name("downloads")
    downloads.mkdir(exist_ok=True)
    for package in packages:
        path = download(package, downloads, partial(_show_download, show, package))
        unpack(path, package.places, folder)
    shutil.rmtree(downloads)


def _show_download(show: Show, package: Package, received: int) -> None:
    show(f"Downloading {package.name}", received, package.size)


def _download_tools(show: Show, folder: Path) -> None:
    fetch_packages(PACKAGES, folder, show)
    (folder / "bin" / "clang++").symlink_to(f"clang-{LLVM_MAJOR}")
    tools, (llvm,) = Tools(folder), (folder / "lib").glob("libLLVM.so.*")
    # Its own C++ library goes with LLVM's, and the system's may be older.
    link = ["-nostdlib++", "-Wl,-rpath,$ORIGIN/../lib", "-Wl,--allow-shlib-undefined"]
    tools.build("the toolchain's opt", OPT_SOURCE, llvm, *link, "-o", tools.opt)


def _try_out(toolchain: Toolchain) -> None:
    """AMD's clang is not quite the release whose number it bears."""
    compiler = DeviceCompiler(toolchain, CodeTarget(EMULATED[DEFAULT_ARCH], 64))
    with TemporaryDirectory(prefix="hipclaim-") as name:
        source, ir = Path(name, "trial.hip"), Path(name, "trial.ll")
        source.write_text(_TRIAL)
        compiler.to_ir(source, [], ir)
        if lacking := compiler.to_object(ir.read_text(encoding="utf-8"), Path(name, "trial.o")):
            raise HipclaimError(f"its compiler uses {next(iter(lacking))}")


def _with_runtime(tools: Tools, show: Show) -> Toolchain:
    return with_runtime(tools, lambda: show("Building the runtime", 0, 0))
