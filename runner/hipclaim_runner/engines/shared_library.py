"""Opening a shared library, whichever interface it has, and fitting it to a device."""

import os
from contextlib import suppress
from ctypes import CDLL
from pathlib import Path

from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.engines import hip_runtime
from hipclaim_runner.engines.errors import LibraryError


def open_library(path: Path) -> CDLL:
    if not path.is_file():
        meant = did_you_mean(path.name, (other.name for other in path.parent.glob("*.so*")))
        raise LibraryError(f"there is no such file{meant}")
    whole = str(path.absolute())  # Or the loader would search for another of that name.
    try:
        return CDLL(whole)
    except OSError as error:
        # hipDNN binds a plug-in's functions when they are first called, so some are never defined.
        with suppress(OSError):
            if hasattr(library := CDLL(whole, os.RTLD_LAZY), "hipdnnPluginGetType"):
                return library
        lacks_one = "cannot open shared object" in str(error)
        hint = " (put the folder of what it needs in LD_LIBRARY_PATH)" if lacks_one else ""
        raise LibraryError(f"the library does not load: {error}{hint}") from None


def text_of(given: bytes | None) -> str:
    """A C string, which may be null."""
    return (given or b"").decode(errors="replace")


def fit_to_device(library: CDLL, device: Backend) -> int:
    """Refuses a device that cannot run it. Returns the bits to flip in each buffer's address."""
    if device.kind == OFFLINE:
        raise LibraryError("a shared library has no source for the device to compile")
    if device.kind == "amd":  # That takes the library's own runtime, and says if it stands in.
        return 0
    return hip_runtime.fit(library, device.target.arch, device.is_emulated)
