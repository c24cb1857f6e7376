"""Fetches a package, and accepts only the pinned bytes."""

import hashlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain.packages import Package

_SECONDS_OF_SILENCE = 60


def download(package: Package, folder: Path, show: Callable[[int], None]) -> Path:
    """`show` is told how many bytes have come. A whole file from an earlier try is kept."""
    path, causes = folder / package.name, []
    if path.is_file() and _matches(path, package):
        show(package.size)
        return path
    for url in package.urls:
        try:
            _fetch(url, path, package.size, show)
        except (OSError, HTTPException) as error:
            causes.append(f"{url}: {error}")
            continue
        if _matches(path, package):
            return path
        causes.append(f"{url}: what came is not the pinned file (SHA-256 {package.sha256})")
    raise DeviceUnavailable("\n  ".join([f"cannot download {package.name}:", *causes]))


def _fetch(url: str, path: Path, size: int, show: Callable[[int], None]) -> None:
    with urlopen(url, timeout=_SECONDS_OF_SILENCE) as response, path.open("wb") as file:
        while file.tell() <= size and (piece := response.read(2**18)):
            file.write(piece)
            show(file.tell())


def _matches(path: Path, package: Package) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == package.sha256
