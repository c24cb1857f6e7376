"""The zoo's contents: each NAME.toml in hip-kernels/ lists edits of the engine in NAME.py."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hipclaim.util.errors import FileError
from hipclaim.util.files import read_text, write_text
from hipclaim_engines.hip.launch import INCLUDE
from hipclaim_runner.devices.compile.cache import cache_folder

# No package: as in a user's folder, each engine there imports its neighbours by their plain names.
KERNELS = Path(__file__).with_name("hip-kernels")
_SOURCE_SUFFIXES = (".py", ".hip", ".hpp")


class Edit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str
    old: str
    new: str


class Change(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    edit: tuple[Edit, ...]
    kind: str = ""
    first: str = "*"  # Cases to try before the others, to save time. All are tried.
    added: str | None = None  # What follows `add --op`, for a case that shows it alone.
    wave: int | None = None  # The only wave size at which it is a fault.
    arch: str | None = None  # The only target that compiles the faulty branch.
    time_limit: float | None = None  # For a kernel that never ends.


class _Listing(msgspec.Struct, forbid_unknown_fields=True):
    fault: tuple[Change, ...] = ()
    variant: tuple[Change, ...] = ()  # Edits that leave the kernel correct.


_UNEDITED = Change("", ())


@dataclass(frozen=True)
class Specimen:
    kernel: str
    change: Change = _UNEDITED

    @property
    def name(self) -> str:
        return f"{self.kernel}/{self.change.name}".rstrip("/")

    def sources(self) -> dict[str, str]:
        paths = sorted(path for path in KERNELS.iterdir() if path.suffix in _SOURCE_SUFFIXES)
        # An edited copy of one of HIP_ENGINE's headers hides the original.
        paths += filter(Path.is_file, (INCLUDE / edit.file for edit in self.change.edit))
        texts = {path.name: read_text(path) for path in paths}
        for edit in self.change.edit:
            if (count := texts.get(edit.file, "").count(edit.old)) != 1:
                cause = f"{self.change.name}: {edit.file} has {edit.old!r} {count} times, not once"
                raise FileError(KERNELS / f"{self.kernel}.toml", cause)
            texts[edit.file] = texts[edit.file].replace(edit.old, edit.new)
        return texts

    def engine(self) -> str:
        """What `--engine` takes. An edited copy stays in the cache, and so do its compiles."""
        folder = KERNELS
        if self.change.edit:
            texts = self.sources()
            digest = hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
            folder = cache_folder() / "zoo" / digest
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in texts.items():
                if not (folder / name).exists():
                    write_text(folder / name, text)
        return str(folder / f"{self.kernel}.py")


def faulty() -> list[Specimen]:
    return [Specimen(name, fault) for name, listed in _listings() for fault in listed.fault]


def correct() -> list[Specimen]:
    return [
        Specimen(name, change)
        for name, listed in _listings()
        for change in (_UNEDITED, *listed.variant)
    ]


def _listings() -> list[tuple[str, _Listing]]:
    listings = []
    for path in sorted(KERNELS.glob("*.toml")):
        try:
            listings.append((path.stem, msgspec.toml.decode(read_text(path), type=_Listing)))
        except msgspec.DecodeError as error:
            raise FileError(path, str(error)) from None
    return listings
