"""The compiler behind the emulator's hiprtc. runtime/api/hiprtc.cpp runs this on a folder.

It finds lists of strings there. It leaves `code` and `symbols`; or `refused`, if the source or an
option is at fault. What it prints is the log.
"""

import ctypes
import os
import re
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from hipclaim.util.errors import HipclaimError
from hipclaim_runner.devices.compile.dependencies import device_listing_flags
from hipclaim_runner.devices.errors import CompileError, Unsupported
from hipclaim_runner.devices.host.emulated.runtime import load_runtime
from hipclaim_runner.devices.host.hipcc.arguments import (
    Arguments,
    after_own_hip,
    is_switched_on,
    parse,
)
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler, run
from hipclaim_runner.devices.host.hipcc.symbols import (
    holders,
    kernels_in,
    take_holders,
    variables_in,
)
from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain

_BUILTINS = Path(__file__).with_suffix(".hpp")
_NO_BUILTINS = "--hiprtc-no-builtin-header"


def main(folder: Path, callers_prefix: Path) -> None:
    toolchain = find_toolchain()
    if toolchain.prefix.name != callers_prefix.name:
        sys.exit("this program was built by another version of hipclaim; build it again")
    device_arch, *options = _listed(folder / "options")
    if is_switched_on(options, "-f", "gpu-rdc"):
        sys.exit("the emulator does not support -fgpu-rdc in hiprtc")
    try:
        arguments = _parsed(options, device_arch)
        compiler = DeviceCompiler(toolchain, arguments.target(arguments.arch()))
        ir = _to_ir(compiler, folder, arguments, has_builtins=_NO_BUILTINS not in options)
        ir, symbols = take_holders(ir)
        code = _code_object(compiler, ir, folder)
    except Unsupported:  # No fault of the source, for which a library might fall back on another.
        raise
    except HipclaimError as error:
        _log(f"{str(error).rstrip()}\n", folder)
        (folder / "refused").touch()
        return
    (folder / "symbols").write_text("\n".join(symbols), encoding="utf-8")
    code.rename(folder / "code")


def _listed(path: Path) -> list[str]:
    return list(map(os.fsdecode, path.read_bytes().split(b"\0")[:-1]))


def _log(text: str, folder: Path) -> None:
    """With the names that the program gave its source and its headers."""
    print(re.sub(rf"{re.escape(str(folder))}/(source|include)/", "", text), end="", flush=True)


def _parsed(options: Sequence[str], device_arch: str) -> Arguments:
    kept = (word for word in options if word not in ("", _NO_BUILTINS))
    arguments = parse([re.sub("^--gpu-architecture=", "--offload-arch=", word) for word in kept])
    if arguments.sources or arguments.others:
        raise CompileError("error: hiprtc takes options, and no further files")
    arguments.archs = arguments.archs or [device_arch]
    return arguments


def _to_ir(compiler: DeviceCompiler, folder: Path, arguments: Arguments, has_builtins: bool) -> str:
    name, text = _listed(folder / "unit")
    unit, include, ir = folder / "source" / "unit.hip", folder / "include", folder / "unit.ll"
    asked = holders(f"&{each}" for each in _listed(folder / "names"))
    quoted = re.sub(r'(["\\])', r"\\\1", name)
    _write(unit, f'#line 1 "{quoted}"\n{text.removeprefix(chr(0xFEFF))}\n{asked}')
    headers = _listed(folder / "headers")
    _write_headers(dict(zip(headers[::2], headers[1::2], strict=True)), include)
    builtins = ["-D__HIPCC_RTC__", "-nogpuinc", "-include", str(_BUILTINS)] * has_builtins
    flags = ["-std=c++17", f"-I{include}", f"-fdebug-prefix-map={include}/=", *builtins]
    flags += after_own_hip(arguments.flags) if has_builtins else arguments.flags
    _log(compiler.to_ir(unit, [*flags, *_listing(arguments)], ir), folder)
    return ir.read_text(encoding="utf-8")


def _listing(arguments: Arguments) -> list[str]:
    path = dict(pairwise(arguments.dependency_flags)).get("-MF")
    return device_listing_flags(Path(path)) if path else []


def _write_headers(headers: Mapping[str, str], include: Path) -> None:
    for name, text in headers.items():
        if not (path := (include / name).resolve()).is_relative_to(include.resolve()):
            raise CompileError(f"error: the name of the header {name} leads out of its folder")
        # It may have the name of one that the built-in header needs.
        passed_on = f"#if defined(__HIPCLAIM_BUILTINS)\n#include_next <{name}>\n#else\n#line 1\n"
        _write(path, f"{passed_on}{text.removeprefix(chr(0xFEFF))}\n#endif\n")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(text))


def _code_object(compiler: DeviceCompiler, ir: str, folder: Path) -> Path:
    """As a GPU's does, it lists its kernels in a note, and its variables as its symbols."""
    built, linked, note = folder / "unit.o", folder / "unit.co", folder / "note"
    for what, where in compiler.to_object(ir, built).items():
        _log(f"{where}: warning: the emulator does not support {what}\n", folder)
    compiler.to_code_object([built], linked)
    kernels = _described(linked.read_bytes(), kernels_in(ir), compiler)
    note.write_bytes(_note({"amdhsa.kernels": kernels}))
    kept = (
        word
        for name in variables_in(ir)
        for word in (f"--redefine-sym=gpu.{name}={name}", f"--keep-symbol={name}")
    )
    run(["objcopy", "--strip-all", *kept, f"--add-section=.note.amdgpu={note}", linked])
    return linked


def _described(code: bytes, names: Iterable[str], compiler: DeviceCompiler) -> list[dict[str, Any]]:
    runtime = load_runtime(compiler.toolchain, compiler.target.architecture.name)
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    most_threads, shared_bytes = ctypes.c_uint(), ctypes.c_uint()
    if runtime.hipModuleLoadData(module, code):
        sys.exit("the emulator cannot load the code that it has made")
    described = []
    for name in names:
        runtime.hipModuleGetFunction(function, module, name.encode())
        count = runtime.hipclaim_lane_describe(function, most_threads, shared_bytes)
        sizes = (runtime.hipclaim_lane_parameter_bytes(function, at) for at in range(count))
        described.append(
            {
                ".name": name,
                ".args": [{".size": size, ".value_kind": "by_value"} for size in sizes],
                ".group_segment_fixed_size": shared_bytes.value,
                ".max_flat_workgroup_size": most_threads.value,
                ".wavefront_size": compiler.target.wave_size,
            }
        )
    return described


def _note(metadata: Mapping[str, Any]) -> bytes:
    packed = msgspec.msgpack.encode(metadata)
    return struct.pack("<III8s", 7, len(packed), 32, b"AMDGPU") + packed + bytes(-len(packed) % 4)


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except HipclaimError as failure:
        sys.exit(str(failure))
