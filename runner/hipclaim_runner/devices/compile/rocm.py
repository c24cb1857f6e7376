"""Where ROCm's libraries are, and what a process needs in order to load them."""

import os
import re
from contextlib import suppress
from ctypes import CDLL
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from hipclaim.util.errors import HipclaimError

INSTALL = (
    "micromamba create --yes --prefix ./.rocm --override-channels --channel conda-forge "
    "hip-runtime-amd=6.3.3"
)
LIBRARY = Path("lib", "libhiprtc.so")
_RUNTIME = re.compile(rb" (/.*/libamdhip64(?:-\w+)?\.so[^/ \n]*)$", re.MULTILINE)
# Linux's, and that of WSL.
_DRIVER_FILES = ("/dev/kfd", "/dev/dxg")


def find_rocm(suite: Path | None = None) -> Path | None:
    """The first installation that has hiprtc. If `ROCM_PATH` is set, no other is considered."""
    if named := os.environ.get("ROCM_PATH"):
        roots = [Path(named).absolute()]
    else:
        layer = Path(__file__).parents[3]
        checkout = layer.parent if layer.name == "runner" else None
        own = (folder.absolute() / ".rocm" for folder in (suite, Path(), checkout) if folder)
        roots = [*own, Path("/opt/rocm")]
    return next((root for root in roots if os.access(root / LIBRARY, os.R_OK)), None)


def rocm_variables(suite: Path | None = None) -> dict[str, str]:
    """What to add to the environment of a new process that will compile for AMD's GPUs.

    A running one cannot take them: NumPy has given it the system's C++ library, which may be
    too old for ROCm's. With no installation found, hip-python's own search is left to try.
    """
    if (root := find_rocm(suite)) is None:
        return {}
    folders = filter(None, (str(root / LIBRARY.parent), os.environ.get("LD_LIBRARY_PATH")))
    return {"ROCM_PATH": str(root), "LD_LIBRARY_PATH": os.pathsep.join(folders)}


def has_driver() -> bool:
    return any(map(os.path.exists, _DRIVER_FILES))


def loaded_runtimes() -> list[Path]:
    """Each libamdhip64 in this process."""
    with suppress(OSError):
        found = _RUNTIME.findall(Path("/proc/self/maps").read_bytes())
        return [Path(os.fsdecode(path)) for path in dict.fromkeys(found)]
    return []


def loaded_emulators() -> list[Path]:
    """Those of them that are hipclaim's."""
    return [
        path for path in loaded_runtimes() if hasattr(CDLL(str(path)), "hipclaim_emulated_arch")
    ]


def refuse_second_runtime() -> None:
    """One runtime does not wait for the work of another, nor know its memory."""
    if len(runtimes := loaded_runtimes()) > 1:
        raise HipclaimError(
            f"the engine has loaded a second HIP runtime: {' and '.join(map(str, runtimes))}.\n"
            "hipclaim shares the one that an engine loads as it is imported or created. Import "
            "PyTorch or your library by then, or set ROCM_PATH to the ROCm that it uses. "
            "hip-python 7 cannot share one: upgrade it, or set LD_LIBRARY_PATH too."
        )


def library_path(name: str) -> str | None:
    """That of `amdhip64` or `hiprtc`: with the runtime that is loaded, or else in `ROCM_PATH`."""
    file = f"lib{name}.so"
    for runtime in loaded_runtimes()[:1]:
        beside = [runtime] if name == "amdhip64" else sorted(runtime.parent.glob(f"{file}*"))
        if beside:
            return str(beside[0])
    if root := os.environ.get("ROCM_PATH"):
        # Debian's ROCm has another folder for them, which the system searches.
        return str(path) if (path := Path(root, "lib", file).absolute()).exists() else file
    return None


def direct_hip_python() -> None:
    """Left to itself, version 10 prefers a ROCm that pip has installed. 7 asks the system."""
    with suppress(ImportError):
        paths: Any = import_module("rocm.bindings.util.paths")
        own = getattr(paths.get_library_path, "__wrapped__", paths.get_library_path)

        @wraps(own)
        def chosen(name: str, *more: object) -> bytes:
            path = library_path(name) if name in ("amdhip64", "hiprtc") else None
            return os.fsencode(path or own(name, *more))

        paths.get_library_path = chosen


def why_absent() -> str:
    named = os.environ.get("ROCM_PATH")
    where = f"ROCM_PATH is {named}, which has no {LIBRARY}" if named else "it was not found"
    return (
        f"it needs ROCm's compiler, and {where}.\n"
        "Set ROCM_PATH to an installation, or unset it and make one here (no GPU is needed):\n"
        f"  {INSTALL}\n"
        "In a checkout of hipclaim, `make rocm` does that."
    )
