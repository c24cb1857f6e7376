"""HIP source to NVIDIA code, through NVRTC."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hipclaim.util.installation import install_command
from hipclaim_runner.devices.compile.rtc import LibraryCompiler, Program, variables_in
from hipclaim_runner.devices.compile.source import PARTIAL_BLOCKS, Source
from hipclaim_runner.devices.errors import CompileError, DeviceUnavailable

_KERNEL = re.compile(r"^(?:\.\w+ )?\.entry ([\w$]+)", re.MULTILINE)  # In PTX.
_OPTIONS = ("-default-device", "-device-int128")
_DEFAULTS = {
    "std": "c++17",
    # As in HIP, a kernel without __launch_bounds__ must be fit for a block of 1024 threads.
    "maxrregcount": "64",
}
_TRANSLATED = {
    "-ffast-math": "-use_fast_math",
    "-ffp-contract=off": "-fmad=false",
    PARTIAL_BLOCKS: "-DHIPCLAIM_PARTIAL_BLOCKS",
}
# Clang's options that NVRTC lacks, and that do not change what a correct kernel computes.
_DROPPED = re.compile(
    r"-O[0-3sgz]?|-W[\w=-]+|-w|-g|-m(no-)?unsafe-fp-atomics|-ffp-contract=(on|fast)"
    r"|-f(no-)?(unroll-loops|strict-aliasing)|-fno-(fast-math|gpu-rdc|exceptions|rtti)"
)
# NVRTC only warns of these attributes, and takes the vector for a scalar.
_IGNORED_VECTOR = re.compile(r'unknown attribute "_*(ext_vector_type|vector_size)')

# CUDA's vector types lack HIP's constructors, and cannot be declared again: we rename ours.
_RENAMES = "".join(
    f"#define {make}{sign}{scalar}{size} __hip_{make}{sign}{scalar}{size}\n"
    for scalar in ("char", "short", "int", "long", "longlong", "float", "double")
    for sign in (("",) if scalar in ("float", "double") else ("", "u"))
    for size in "1234"
    for make in ("", "make_")
)


class Nvrtc(LibraryCompiler):
    kind, _prefix = "nvidia", "nvrtc"
    speaks_hip = False
    prelude = f"#include <hipclaim/nvrtc.hpp>\n{_RENAMES}"

    def __init__(self, arch: str) -> None:
        try:
            from cuda.bindings import nvrtc

            self._api = nvrtc
            major, minor = self._call("Version")
        except (ImportError, RuntimeError, OSError) as error:
            remedy = install_command("nvidia")
            raise DeviceUnavailable(f"the NVRTC library was not found: {remedy}") from error
        self.version = f"NVRTC {major}.{minor}"
        self._arch = arch
        known = [f"sm_{number}" for number in self._call("GetSupportedArchs")[0]]
        if arch not in known:
            raise DeviceUnavailable(f"{self.version} compiles for {', '.join(known)}, not {arch}")

    def _options(self, source: Source) -> list[str]:
        own = [_TRANSLATED.get(f, f) for f in source.flags() if not _DROPPED.fullmatch(f)]
        given = {flag.lstrip("-").partition("=")[0] for flag in own}
        defaults = [f"-{name}={value}" for name, value in _DEFAULTS.items() if name not in given]
        return [f"-arch={self._arch}", *_OPTIONS, *defaults, *own]

    def _build(self, source: Source, names: Sequence[str]) -> Program:
        if not any(content.startswith(BOM_UTF8) for content in source.files().values()):
            return super()._build(source, names)
        with TemporaryDirectory(prefix="hipclaim-") as root:
            try:
                return super()._build(_without_marks(source, root), names)
            except CompileError as error:
                raise CompileError(str(error).replace(root, "")) from None

    def _is_fatal(self, warnings: str) -> bool:
        return bool(_IGNORED_VECTOR.search(warnings))

    def _result(self, program: Any, lowered: dict[str, str]) -> Program:
        code = self._fetch("GetCUBIN", program)
        ptx = self._fetch("GetPTX", program).decode(errors="replace")
        words = Counter(re.findall(r"\w+", ptx))
        kernels = list(dict.fromkeys(_KERNEL.findall(ptx)))
        # Every constexpr is among them too, but is named only where it is declared.
        declared = variables_in(code, (".nv.global", ".nv.global.init"))
        variables = [name for name in declared if words[name] > 1]
        return Program(code, kernels, variables, lowered)

    def _destroy(self, program: Any) -> None:
        self._call("DestroyProgram", program)


def _without_marks(source: Source, root: str) -> Source:
    """A copy of the source's files under `root`: NVRTC takes a byte-order mark for a token."""

    def copied_folder(folder: Path) -> Path:
        return Path(f"{root}{folder.resolve()}")

    def copied(path: Path) -> Path:
        return copied_folder(path.parent) / path.name

    for name, content in source.files().items():
        copied(Path(name)).parent.mkdir(parents=True, exist_ok=True)
        copied(Path(name)).write_bytes(content.removeprefix(BOM_UTF8))
    origin, folders = source.origin, source.include_dirs
    # The originals come last, for a file that is reached by way of a link.
    originals = (origin.parent, *folders) if isinstance(origin, Path) else folders
    return replace(
        source,
        origin=copied(origin) if isinstance(origin, Path) else origin,
        include_dirs=(*map(copied_folder, folders), *originals),
    )
