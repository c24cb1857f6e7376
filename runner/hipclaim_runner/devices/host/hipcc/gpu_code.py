"""Compiles a whole HIP file to a GPU's own machine code, as hipcc would. Nothing here runs it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hipclaim_runner.devices.compile.rtc import elf_file
from hipclaim_runner.devices.errors import CompileError
from hipclaim_runner.devices.host.hipcc.arguments import Arguments, is_switched_on
from hipclaim_runner.devices.host.hipcc.device_code import hip_command, run
from hipclaim_runner.devices.host.hipcc.objects import DEFAULTS
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain

# It stops at an object file, since the toolchain has no linker for a GPU.
_DEVICE_OBJECT = ("--offload-device-only", "--no-gpu-bundle-output", "-S", "-Xclang=-emit-obj")


def device_side(
    toolchain: Toolchain, arguments: Arguments, arch: str, source: str | Path, work: Path
) -> bytes:
    code = _compile(toolchain, arguments, arch, source, _DEVICE_OBJECT, work / "gpu.o")
    missing = next(undefined_in(code), None)
    if missing and not is_switched_on(arguments.flags, "-f", "gpu-rdc"):
        raise CompileError(
            f"error: device code uses {missing}, which is not defined; "
            "if it is in another file, compile with -fgpu-rdc"
        )
    return code


def host_side(
    toolchain: Toolchain, arguments: Arguments, arch: str, source: str | Path, work: Path
) -> bytes:
    """Only its errors and its symbols matter."""
    side = ("--offload-host-only", "-c", "-g0")
    return _compile(toolchain, arguments, arch, source, side, work / "cpu.o")


def symbols_in(code: bytes) -> Iterator[Any]:
    tables: Any = elf_file(code).iter_sections("SHT_SYMTAB")
    return (symbol for table in tables for symbol in table.iter_symbols())


def undefined_in(code: bytes) -> Iterator[str]:
    for symbol in symbols_in(code):
        if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL"):
            yield symbol.name


def _compile(
    toolchain: Toolchain,
    arguments: Arguments,
    arch: str,
    source: str | Path,
    side: tuple[str, ...],
    output: Path,
) -> bytes:
    command = hip_command(toolchain, arch, arguments.wave_size(arch))
    run([*command, *DEFAULTS, *arguments.flags, *side, "-x", "hip", source, "-o", output])
    return output.read_bytes()
