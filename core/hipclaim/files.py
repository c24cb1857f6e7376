"""Reading and writing files, with errors that name them."""

import io
import json
import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from hipclaim.errors import FileError

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    """A file's text with LF line ends, whether or not it was saved with a byte-order mark."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise FileError(path, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
            data = file.read()
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None
    return decode_text(data, path)


def is_present(path: Path) -> bool:
    """Whether an optional file is there. A broken link is, so that reading it fails."""
    return os.path.lexists(path)


def decode_text(data: bytes, path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        raise FileError(path, f"is not UTF-8 text (byte {error.start}); save it so") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    # msgspec is several times quicker, but takes no NaN, explains less, and keeps the last of a
    # repeated key. Each key that it drops costs a colon, which only an escape could make up for.
    if "\\u" not in text:
        with suppress(msgspec.MsgspecError, ValueError, RecursionError):
            value = msgspec.json.decode(text)
            if msgspec.json.encode(value).count(b":") == text.count(":"):
                return value
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise FileError(path, f"is not JSON at {place}: {_syntax_slip(error)}") from None
    except ValueError as error:
        raise FileError(path, str(error)) from None
    except RecursionError:
        raise FileError(path, "is nested too deeply") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A text merge can repeat a key, and keeping only the last would lose data unseen.
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"has the key {key!r} twice in one object")
    return value


def _syntax_slip(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not before and not after:
        return "the file is empty"
    if before.endswith(",") and after.startswith(("]", "}")):
        return "remove the trailing comma before it"
    if after.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "a merge conflict is unresolved"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    return error.msg


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all. A link is followed, and permissions are kept."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must stay what it is.
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}") from None


def _replace(destination: Path, data: bytes) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary = destination.with_name(f".{destination.name}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, temporary)
        temporary.replace(destination)
    finally:
        temporary.unlink(missing_ok=True)
