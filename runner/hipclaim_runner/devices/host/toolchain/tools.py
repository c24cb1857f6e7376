"""The folder of other people's programs and headers, laid out as ROCm is."""

import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain.folders import digest_of, home
from hipclaim_runner.devices.host.toolchain.packages import PACKAGES

OPT_SOURCE = Path(__file__).with_name("opt.cpp")
TRIPLE = "x86_64-unknown-linux-gnu"


@dataclass(frozen=True)
class Tools:
    folder: Path

    @property
    def clang(self) -> list[str]:
        return [str(self.folder / "bin" / "clang++"), f"--target={TRIPLE}"]

    @property
    def opt(self) -> Path:
        return self.folder / "bin" / "opt"

    @property
    def openmp(self) -> Path:
        return (self.folder / "lib" / "libomp.so").resolve()

    @property
    def hip_version(self) -> tuple[int, ...]:
        header = (self.folder / "include" / "hip" / "hip_version.h").read_text()
        return tuple(
            map(int, re.findall(r"define HIP_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header))
        )

    @property
    def origin(self) -> str:
        """The ROCm to which it links; or nothing, if it was downloaded."""
        include = self.folder / "include"
        return str(include.readlink().parent) if include.is_symlink() else ""

    def build(self, what: str, *arguments: str | Path) -> None:
        """Run clang on hipclaim's own code, which only a lack in the machine can make fail."""
        try:
            done = subprocess.run([*self.clang, *arguments], capture_output=True, text=True)
        except OSError as error:
            raise DeviceUnavailable(f"the toolchain's clang does not run: {error}") from None
        if done.returncode:
            raise DeviceUnavailable(
                f"cannot build {what}. That needs the headers, libraries and linker that come "
                f"with g++ (apt install g++).\n{done.stderr.strip()[:4000]}"
            )


def tools_folder() -> Path:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise DeviceUnavailable("whole HIP programs need Linux on x86-64; use a container, or WSL")
    pins = [(package.sha256, package.places) for package in PACKAGES]
    return home() / f"tools-{digest_of(pins, OPT_SOURCE.read_bytes())}"


def find_tools() -> Tools:
    tools = Tools(tools_folder())
    if not tools.opt.exists():
        raise DeviceUnavailable(
            f"the toolchain for whole HIP programs is not in {home()}; run: hipclaim setup"
        )
    return tools
