"""The folder that stands in for ROCm: HIP's headers, with hipclaim's runtime as its library.

Each version of the runtime has its own, so programs that were built earlier keep running.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import write_bytes
from hipclaim_runner.devices.host import runtime_sources
from hipclaim_runner.devices.host.targets import DEFAULT_ARCH, EMULATED
from hipclaim_runner.devices.host.toolchain import lacking
from hipclaim_runner.devices.host.toolchain.folders import digest_of, make_once
from hipclaim_runner.devices.host.toolchain.tools import Tools, find_tools

_HERE = Path(__file__).parent
_OPERATION = re.compile(r"hipclaim_op_([a-z]+)_(\w+)")
_LIBRARIES = ("rocprim", "hipcub", "rocthrust")
# Each is compiled as one source. The API is never hot, and takes long to optimise.
_UNITS = {("scheduler", "checks", "ir"): "-O2", ("operations",): "-O2", ("api",): "-O1"}
_FLAGS = (
    "-std=c++17 -fPIC -fvisibility=hidden -fno-strict-aliasing -fno-plt -ffp-contract=off "
    "-D__HIP_PLATFORM_AMD__ -w"
)


@dataclass(frozen=True)
class Toolchain:
    tools: Tools
    prefix: Path

    @property
    def library(self) -> Path:
        return self.prefix / "lib" / "libamdhip64.so"

    @property
    def stamp(self) -> int:
        """By which the runtime knows code that was built for it."""
        return int(self.prefix.name.rpartition("-")[2][:15], 16)

    @cached_property
    def operations(self) -> Mapping[str, str]:
        """The kind of each operation that the runtime has."""
        return dict(json.loads((self.prefix / "operations.json").read_text()))

    @cached_property
    def functions(self) -> frozenset[str]:
        """Those that the runtime has, and does not only name."""
        return frozenset(_exports_of(self.library))


def find_toolchain() -> Toolchain:
    """Raises `DeviceUnavailable` before `hipclaim setup`. It builds a new runtime if need be."""
    return with_runtime(find_tools(), lambda: None)


def with_runtime(tools: Tools, announce: Callable[[], None]) -> Toolchain:
    sources = [*runtime_sources.files(), Path(__file__), *sorted((_HERE / "cmake").iterdir())]
    contents = [path.read_bytes() for path in (*sources, Path(lacking.__file__))]
    digest = digest_of(tools.folder.name, tools.origin, _targets_header(), contents)
    toolchain = Toolchain(tools, tools.folder.with_name(f"runtime-{digest}"))

    def fill(folder: Path) -> None:
        announce()
        _link_headers(tools, folder)
        _build_library(toolchain, folder)
        _write_cmake_packages(tools, folder / "lib" / "cmake")

    make_once(toolchain.prefix, fill)
    _note_interpreter(toolchain.prefix / "interpreter")
    return toolchain


def _note_interpreter(note: Path) -> None:
    """The runtime's hiprtc calls the hipclaim that last used this folder."""
    own = os.fsencode(sys.executable)
    if not note.exists() or note.read_bytes() != own:
        with suppress(HipclaimError, OSError):  # The folder may be someone else's.
            write_bytes(note, own)


def _link_headers(tools: Tools, folder: Path) -> None:
    for name in ("include", "amdgcn", "share"):
        (folder / name).symlink_to(Path(os.pardir, tools.folder.name, name))


def _targets_header() -> str:
    rows = (f'{{"{a.name}", {a.wave_size}, {a.shared_kib * 1024}}}' for a in EMULATED.values())
    return (
        f"#define HIPCLAIM_ARCHITECTURES {', '.join(rows)}\n"
        f'#define HIPCLAIM_DEFAULT_ARCH "{DEFAULT_ARCH}"\n'
    )


def _build_library(toolchain: Toolchain, folder: Path) -> None:
    tools, work, lib = toolchain.tools, folder / "work", folder / "lib"
    work.mkdir()
    lib.mkdir()
    flags = [*_FLAGS.split(), *runtime_sources.INCLUDE_FLAGS, f"-isystem{folder / 'include'}"]
    header = f"{_targets_header()}#define HIPCLAIM_STAMP {toolchain.stamp}u\n"
    build = partial(tools.build, "the runtime")

    def compile_unit(parts: tuple[str, ...]) -> Path:
        source = work / f"{parts[0]}.cpp"
        source.write_text(header + runtime_sources.unit(*parts))
        build(*flags, _UNITS[parts], "-c", source, "-o", source.with_suffix(".o"))
        return source.with_suffix(".o")

    with ThreadPoolExecutor() as pool:
        objects = list(pool.map(compile_unit, _UNITS))
    library = lib / f"{toolchain.library.name}.{tools.hip_version[0]}"
    (work / "lacking.cpp").write_text(lacking.source(folder / "include"))
    build(
        "-shared",
        "-fPIC",
        *objects,
        work / "lacking.cpp",
        f"-Wl,-soname,{library.name},-Bsymbolic,-z,defs,-z,nodelete",
        "-pthread",
        "-ldl",
        "-o",
        library,
    )
    # As in ROCm 6, it has hiprtc too. For the precompiled libraries it is only a stand-in.
    for name in ("amdhip64", "hiprtc", "MIOpen", *lacking.PRECOMPILED):
        (lib / f"lib{name}.so").symlink_to(library.name)
    (folder / "operations.json").write_text(json.dumps(_operations_in(library), indent=0))
    shutil.rmtree(work)


def _operations_in(library: Path) -> dict[str, str]:
    found = map(_OPERATION.fullmatch, _exports_of(library))
    return dict(sorted((match[2], match[1]) for match in found if match))


def _exports_of(library: Path) -> list[str]:
    from elftools.elf.elffile import ELFFile  # Slow to import.
    from elftools.elf.sections import SymbolTableSection

    with library.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        assert isinstance(table, SymbolTableSection)
        return [s.name for s in table.iter_symbols() if s["st_info"]["bind"] == "STB_GLOBAL"]


def _write_cmake_packages(tools: Tools, folder: Path) -> None:
    version = ".".join(map(str, tools.hip_version))
    templates = {path.name: path.read_text() for path in (_HERE / "cmake").iterdir()}
    of_headers, precompiled = templates.pop("library.cmake"), templates.pop("precompiled.cmake")
    templates |= {f"{name}-config.cmake": of_headers for name in _LIBRARIES}
    for name, target in lacking.PRECOMPILED.items():
        templates[f"{name}-config.cmake"] = precompiled.replace("@TARGET@", target)
    for name, template in templates.items():
        path = folder / name.partition("-config")[0] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(template.replace("@HIP_VERSION@", version))
