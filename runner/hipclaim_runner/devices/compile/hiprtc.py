"""HIP source to AMD code, through hiprtc."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from hipclaim.claims.report import KernelUse
from hipclaim_runner.devices.compile.dependencies import dependencies, listed_in, listing_flags
from hipclaim_runner.devices.compile.includes import search_folders
from hipclaim_runner.devices.compile.rocm import direct_hip_python, loaded_emulators
from hipclaim_runner.devices.compile.rtc import LibraryCompiler, Program, elf_file, variables_in
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceUnavailable
from hipclaim_runner.devices.launch import Needs

INSTALL = "pip install hip-python (it has wheels for Linux on x86-64)"

_METADATA_NOTE = ("AMDGPU", 32)
# hiprtc adds a variable of this name for each name that it is asked to lower.
_NAME_HOLDER = "__amdgcn_name_expr_"
# How the folders begin in which AMD's hiprtc and the emulator's work.
_WORK = ("comgr-", "hipclaim-hiprtc-")
_OPTIONS = ("-O3", "-std=c++17", "-DHIP_ENABLE_WARP_SYNC_BUILTINS")
# Variables that change the code, and so belong in the report and in the cache's key.
_SETTINGS = ("HIPRTC_LINK_OPTIONS_APPEND", "AMD_COMGR_DRIVER_OPTIONS_APPEND", "GPU_ENABLE_WGP_MODE")


class Hiprtc(LibraryCompiler):
    kind, _prefix = "amd", "hiprtc"
    prelude = "#include <hipclaim/hiprtc.hpp>\n"

    def __init__(self, target: str) -> None:
        """`target` may have features: `gfx942:xnack-`. One that hiprtc lacks kills the process."""
        hip, self._api = bindings()
        self._target = target
        try:
            self._call("Version")
            # hiprtc's own version does not change between releases.
            status, number = hip.hipRuntimeGetVersion()
        except RuntimeError as error:
            raise unloadable("hiprtc", error) from error
        if status:
            raise DeviceUnavailable(f"hipRuntimeGetVersion failed with {status.name}")
        self.release = f"{number // 10**7}.{number // 10**5 % 100}.{number % 10**5}"
        appended = os.environ.get("HIPRTC_COMPILE_OPTIONS_APPEND", "")
        settings = [f"{name}={os.environ[name]}" for name in _SETTINGS if name in os.environ]
        # Each version of the emulator's runtime loads only the code that was made for it.
        emulators = [f"(hipclaim's {path.parents[1].name})" for path in loaded_emulators()]
        self.is_emulators = bool(emulators)
        words = ["hiprtc", self.release, *emulators, appended, *settings]
        self.version = " ".join(filter(None, words))

    def _options(self, source: Source) -> list[str]:
        return [f"--offload-arch={self._target}", *_OPTIONS, *source.flags()]

    def _build(self, source: Source, names: Sequence[str]) -> Program:
        """Unlike NVRTC, hiprtc also searches the system's folders."""
        began, covered = time.time_ns(), source.covered_paths()
        with TemporaryDirectory(prefix="hipclaim-") as folder:
            listing = Path(folder, "unit.d")
            options = (*source.options, *listing_flags(listing))
            program = super()._build(replace(source, options=options), names)
            listed = listed_in(listing) if listing.exists() else []
        # It compiles copies of the unit and of our headers, in a folder that is gone by now.
        read = [path for path in listed if not any(p.startswith(_WORK) for p in path.parts)]
        found = dependencies(read, search_folders(source.flags()), covered.__contains__, began)
        return msgspec.structs.replace(program, dependencies=found)

    def _result(self, program: Any, lowered: dict[str, str]) -> Program:
        code = self._fetch("GetCode", program)
        variables = [v for v in variables_in(code, (".data", ".bss")) if _NAME_HOLDER not in v]
        return Program(code, list(kernel_notes(code)), variables, lowered)

    def _destroy(self, program: Any) -> None:
        self._call("DestroyProgram", program.createRef())


def bindings() -> tuple[Any, Any]:
    """hip-python's `hip` and `hiprtc`. Each loads its library when it is first called."""
    try:
        from hip import hip, hiprtc
    except ImportError as error:
        raise DeviceUnavailable(f"hip-python is not installed: {INSTALL}") from error
    direct_hip_python()
    return hip, hiprtc


def unloadable(library: str, error: RuntimeError) -> DeviceUnavailable:
    """What to say when hip-python cannot open one of ROCm's libraries."""
    root = os.environ.get("ROCM_PATH") or "/opt/rocm"
    export = f"export ROCM_PATH={quote(root)} LD_LIBRARY_PATH={quote(f'{root}/lib')}"
    if re.search(r"(libamdhip64|libhiprtc)[.\w]*: cannot open shared object file", str(error)):
        return DeviceUnavailable(
            f"the {library} library was not found: install ROCm, then {export}"
        )
    return DeviceUnavailable(f"the {library} library does not load ({error}): try {export}")


def kernel_notes(code: bytes) -> dict[str, dict[str, Any]]:
    """What the compiler recorded of each kernel (`.args`, `.vgpr_count`, ...), by its symbol."""
    sections: Any = elf_file(code).iter_sections("SHT_NOTE") if code.startswith(b"\x7fELF") else ()
    for note in (note for section in sections for note in section.iter_notes()):
        if (note["n_name"], note["n_type"]) == _METADATA_NOTE:
            return {k[".name"]: k for k in msgspec.msgpack.decode(note["n_desc"])["amdhsa.kernels"]}
    raise CompileError("hiprtc made no AMDGPU code object: remove options such as -fgpu-rdc")


def kernel_use(name: str, note: dict[str, Any]) -> KernelUse:
    return KernelUse(
        name,
        vgprs=note[".vgpr_count"],
        sgprs=note[".sgpr_count"],
        shared_bytes=note[".group_segment_fixed_size"],
        scratch_bytes=note[".private_segment_fixed_size"],
        spilled_vgprs=note.get(".vgpr_spill_count", 0),
        spilled_sgprs=note.get(".sgpr_spill_count", 0),
    )


def parameter_sizes(note: dict[str, Any]) -> list[int]:
    arguments = note.get(".args", ())
    return [arg[".size"] for arg in arguments if not arg[".value_kind"].startswith("hidden_")]


def needs_of(note: dict[str, Any]) -> Needs:
    return Needs(note[".group_segment_fixed_size"], note[".max_flat_workgroup_size"])
