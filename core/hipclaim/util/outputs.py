"""The rule for every flag that names an output: it replaces only an earlier one of its kind."""

import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipclaim.util.errors import FileError, being
from hipclaim.util.files import decode_text, is_present, is_replaceable
from hipclaim.util.limits import MIB


@dataclass(frozen=True)
class OutputKind:
    name: str
    # Whether a file is one that hipclaim wrote as this kind. A `FileError` means that it is not.
    recognises: Callable[[Path], object]
    in_place: bool = False  # It can be written even where no new file can be made.

    def check(self, path: Path, flag: str) -> None:
        """Raises `FileError` unless `flag` can write there, and lose nothing. Call it early."""
        with being("read", path):
            if path.is_dir():
                raise FileError(path, f"is a folder; {flag} takes the name of a file")
            if not is_replaceable(path):
                return
            if path.exists() and path.stat().st_size and not self._holds_one(path):
                raise FileError(path, f"exists and is no {self.name}, so {flag} leaves it as it is")
        if not (self.in_place and path.exists()):
            check_folder((path.resolve() if path.is_symlink() else path).parent, flag)

    def _holds_one(self, path: Path) -> bool:
        with suppress(FileError):
            return bool(self.recognises(path))
        return False


def check_folder(folder: Path, flag: str) -> None:
    """Raises `FileError` unless files can be made in it, once it is made itself."""
    nearest = next(filter(is_present, (folder, *folder.absolute().parents)))
    try:
        if not nearest.is_dir():
            raise FileError(nearest, f"is not a folder, so {flag} cannot write in it")
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        cause = f"cannot be written: {error.strerror}; choose another {flag}"
        raise FileError(nearest, cause) from None


def start_of(path: Path) -> str:
    with path.open("rb") as file:
        return decode_text(file.read(MIB), path, errors="replace")


def starting_with(pattern: str) -> Callable[[Path], object]:
    return lambda path: re.match(pattern, start_of(path), re.DOTALL)
