"""Where the toolchain is kept, and how a folder of it comes to be whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_data_path

from hipclaim_runner.devices.errors import DeviceUnavailable

VARIABLE = "HIPCLAIM_TOOLCHAIN"


def home() -> Path:
    return Path(os.environ.get(VARIABLE) or user_data_path("hipclaim") / "toolchain").absolute()


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Of several processes one fills it, and the rest wait. A kill leaves nothing that is used."""
    if folder.is_dir():
        return
    from filelock import FileLock  # Slow to import.

    partial = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if folder.is_dir():
                return
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise DeviceUnavailable(
            f"cannot write the toolchain in {folder.parent} ({VARIABLE} moves it): {error}"
        ) from None
