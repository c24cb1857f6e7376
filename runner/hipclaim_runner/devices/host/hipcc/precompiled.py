"""Recognises a GPU's machine code, which the emulator cannot run, and libraries made of it."""

import mmap
import re
from pathlib import Path

from hipclaim_runner.devices.errors import CompileError
from hipclaim_runner.devices.host.toolchain.lacking import PRECOMPILED

_LIBRARY = "|".join(sorted([*PRECOMPILED, "hiptensor"], key=len, reverse=True))
_WANTED = re.compile(
    rf"undefined reference to `({_LIBRARY})|cannot find -l({_LIBRARY})"
    rf"|'({_LIBRARY})[^']*' file not found",
    re.IGNORECASE,
)
_GPU_CODE = re.compile(
    rb"\A(\x7fELF.{14}\xe0\0|__CLANG_OFFLOAD_BUNDLE__|CCOB)"  # A code object, or a bundle of them.
    rb"|\.hip_fatbin\0|__CLANG_OFFLOAD_BUNDLE__hip"  # Sections of an object that hipcc made.
    rb"|\.amdhsa_kernel\s",  # Assembly.
    re.DOTALL,
)


def refuse_gpu_code(path: Path) -> None:
    """Whatever else is wrong with the file is for the linker to say."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        is_gpu_code = bool(_GPU_CODE.search(content))
    if is_gpu_code:
        raise CompileError(
            f"{path}: error: this is precompiled GPU code, which the emulator cannot run; "
            "build it from HIP source with hipclaim hipcc"
        )


def library_of(function: str) -> str | None:
    found = re.match(_LIBRARY, function, re.IGNORECASE)
    return found[0].lower() if found else None


def libraries_wanted(log: str) -> list[str]:
    """Those for lack of which a compile or a link has failed."""
    return sorted({"".join(names).lower() for names in _WANTED.findall(log)})
