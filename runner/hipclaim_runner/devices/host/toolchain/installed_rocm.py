"""Using an installed ROCm in place of the download."""

import os
import re
import subprocess
from pathlib import Path

from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain.packages import LEAST_HIP, LLVM_MAJOR
from hipclaim_runner.devices.host.toolchain.tools import Tools

# Where each part of the toolchain is in ROCm.
_PARTS = {
    "bin/clang++": "llvm/bin/clang++",
    "bin/opt": "llvm/bin/opt",
    "lib/libomp.so": "llvm/lib/libomp.so",
    "include": "include",
    "amdgcn": "amdgcn",
    "share/hip": "share/hip",
}


def installed_rocm() -> Path | None:
    root = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    return root.resolve() if root.is_dir() else None


def link_to(rocm: Path, folder: Path) -> None:
    """Raises `DeviceUnavailable`, with the reason, if it does not fit."""
    for part, place in _PARTS.items():
        if not (rocm / place).exists():
            raise DeviceUnavailable(f"it has no {place}")
        (folder / part).parent.mkdir(exist_ok=True)
        (folder / part).symlink_to(rocm / place)
    tools = Tools(folder)
    try:
        banner = subprocess.check_output([*tools.clang, "--version"], text=True)
        hip = tools.hip_version[:2]
    except (OSError, subprocess.CalledProcessError) as error:
        raise DeviceUnavailable(str(error)) from None
    if not re.search(rf"clang version {LLVM_MAJOR}\.", banner):
        raise DeviceUnavailable(f"its clang is not version {LLVM_MAJOR}")
    if hip < LEAST_HIP:
        raise DeviceUnavailable(f"its HIP is older than {'.'.join(map(str, LEAST_HIP))}")
