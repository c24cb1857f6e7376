"""How `--engine` names a library and an engine in it, and how hipDNN turns a name into an id."""

import os
import re
from pathlib import Path

DEFAULT_ENGINE = "HIP_ENGINE"

_END_OF_LIBRARY = re.compile(r"(?<=.)\.so(\.\d+)*(?=:|\Z)", re.DOTALL)
_PYTHON_FILE = re.compile(r"(.+\.py)(?::(\w+))?", re.DOTALL)
_HEX_ID = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)


def library_in(given: str, folder: Path = Path()) -> tuple[str, str | None] | None:
    """The two parts of `PATH.so[:NAME]`. Either may hold a colon, so the files decide."""
    paths = [given[: match.end()] for match in _END_OF_LIBRARY.finditer(given)]
    found = [path for path in paths if os.path.isfile(folder / path)]  # noqa: PTH113 (never raises)
    if not found and (not paths or _PYTHON_FILE.fullmatch(given)):
        return None
    path = (found or paths)[-1]
    return path, None if path == given else given[len(path) + 1 :]


def file_in(given: str, folder: Path = Path()) -> tuple[str, str | None] | None:
    """If the engine is a library or a Python file: its path, and the member that is named."""
    return library_in(given, folder) or python_file_in(given)


def python_file_in(given: str) -> tuple[str, str | None] | None:
    return (match[1], match[2]) if (match := _PYTHON_FILE.fullmatch(given)) else None


def engine_id(name: str) -> int:
    """The signed 64-bit FNV-1a hash of a name; or the id itself, if it is in hex."""
    if is_hex_name(name):
        bits = int(name, 16)
    else:
        bits = 0xCBF29CE484222325
        for byte in os.fsencode(name):
            bits = (bits ^ byte) * 0x100000001B3 % 2**64
    return bits - 2**64 * (bits >> 63)


def is_hex_name(name: str) -> bool:
    return _HEX_ID.fullmatch(name) is not None


def hex_name(id: int) -> str:
    """What hipDNN calls an engine that has no name."""
    return f"0x{id % 2**64:016X}"
