"""An engine's source that has host code, which only a compiler such as hipcc takes."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hipclaim_runner.devices.compile.dependencies import (
    dependencies,
    device_listing_flags,
    listed_in,
)
from hipclaim_runner.devices.compile.hiprtc import kernel_notes
from hipclaim_runner.devices.compile.includes import search_folders
from hipclaim_runner.devices.compile.rtc import Program, cached_program, elf_file
from hipclaim_runner.devices.compile.source import COMMON_INCLUDE, Source
from hipclaim_runner.devices.errors import CompileError
from hipclaim_runner.devices.host.hipcc import gpu_code
from hipclaim_runner.devices.host.hipcc.arguments import parse
from hipclaim_runner.devices.host.hipcc.symbols import HOLDER, holders
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_HOST_CODE = re.compile(
    r"<<<|\bint\s+main\s*\(|\bhip(Launch|Malloc|Mem|Stream|Device|Get|Module|Event|Error_t)"
)


def has_host_code(source: Source) -> bool:
    """Not if it keeps that from hiprtc, for which it is then meant."""
    texts = (content.decode(errors="replace") for content in source.files().values())
    code = _COMMENT.sub("", "\n".join([source.unit(), *texts]))
    return bool(_HOST_CODE.search(code)) and "__HIPCC_RTC__" not in code


def compile_whole(toolchain: Toolchain, arch: str, source: Source, names: Sequence[str]) -> Program:
    def build() -> Program:
        with TemporaryDirectory(prefix="hipclaim-") as work:
            try:
                return _build(toolchain, arch, source, names, Path(work))
            except CompileError as error:
                raise source.failure("offline", str(error).replace(f"{work}/", "")) from None

    return cached_program(source, ["hipcc", toolchain.prefix.name, arch, *names], build)


def _build(
    toolchain: Toolchain, arch: str, source: Source, names: Sequence[str], work: Path
) -> Program:
    unit, listing = work / "unit.hip", work / "unit.d"
    unit.write_text(source.unit() + holders(names), encoding="utf-8", errors="surrogateescape")
    began, covered = time.time_ns(), source.covered_paths()
    arguments = parse([f"-I{COMMON_INCLUDE}", *source.flags(), *device_listing_flags(listing)])
    read = []
    for side in (gpu_code.host_side, gpu_code.device_side):
        code = side(toolchain, arguments, arch, unit, work)
        read += listed_in(listing)
    ours = (work, toolchain.prefix.parent)
    read = [path for path in read if not any(map(path.is_relative_to, ours))]
    found = dependencies(read, search_folders(source.flags()), covered.__contains__, began)
    lowered = {name: _held_by(f"{HOLDER}{at}", code) for at, name in enumerate(names)}
    return Program(code, list(kernel_notes(code)), [], lowered, found)


def _held_by(holder: str, code: bytes) -> str:
    """The function to which a variable points."""
    symbols = list(gpu_code.symbols_in(code))
    variable = next(symbol for symbol in symbols if symbol.name == holder)
    tables: Any = elf_file(code).iter_sections("SHT_RELA")
    targets = (
        (symbols[row["r_info_sym"]], row["r_addend"])
        for table in tables
        if table["sh_info"] == variable["st_shndx"]
        for row in table.iter_relocations()
        if row["r_offset"] == variable["st_value"]
    )
    places = {(base["st_shndx"], base["st_value"] + addend) for base, addend in targets}
    functions = (s for s in symbols if s["st_info"]["type"] == "STT_FUNC")
    return next((s.name for s in functions if (s["st_shndx"], s["st_value"]) in places), "")
