"""Unpacks the wanted files of a conda or Debian package."""

import io
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import zstandard

_AR_MAGIC_BYTES, _AR_HEADER_BYTES = 8, 60


def unpack(package: Path, places: Mapping[str, str], folder: Path) -> None:
    with (_conda_files if package.suffix == ".conda" else _debian_files)(package) as files:
        for member in files:
            name = member.name.removeprefix("./")
            start = next((start for start in places if name.startswith(start)), None)
            if start is None or member.isdir():
                continue
            path = folder / (places[start] + name.removeprefix(start))
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                path.symlink_to(member.linkname)
            elif content := files.extractfile(member):
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)


@contextmanager
def _conda_files(package: Path) -> Iterator[tarfile.TarFile]:
    with (
        ZipFile(package) as outer,
        outer.open(f"pkg-{package.stem}.tar.zst") as packed,
        zstandard.ZstdDecompressor().stream_reader(packed) as stream,
        tarfile.open(fileobj=stream, mode="r|") as files,
    ):
        yield files


@contextmanager
def _debian_files(package: Path) -> Iterator[tarfile.TarFile]:
    """It is an `ar` archive, of which one member is the tar file of its contents."""
    rest = package.read_bytes()[_AR_MAGIC_BYTES:]
    while not rest.startswith(b"data.tar"):
        size = int(rest[48:58])
        rest = rest[_AR_HEADER_BYTES + size + size % 2 :]
    with tarfile.open(fileobj=io.BytesIO(rest[_AR_HEADER_BYTES:])) as files:
        yield files
