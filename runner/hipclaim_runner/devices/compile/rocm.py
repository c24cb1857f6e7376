"""Where ROCm's compiler is, and what a process needs in order to load it."""

import os
from pathlib import Path

INSTALL = (
    "micromamba create --yes --prefix ./.rocm --override-channels --channel conda-forge "
    "hip-runtime-amd=6.3.3"
)
LIBRARY = Path("lib", "libhiprtc.so")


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


def why_absent() -> str:
    named = os.environ.get("ROCM_PATH")
    where = f"ROCM_PATH is {named}, which has no {LIBRARY}" if named else "it was not found"
    return (
        f"it needs ROCm's compiler, and {where}.\n"
        "Set ROCM_PATH to an installation, or unset it and make one here (no GPU is needed):\n"
        f"  {INSTALL}\n"
        "In a checkout of hipclaim, `make rocm` does that."
    )
