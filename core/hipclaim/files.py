"""Reading and writing files, with errors that name them."""

import io
import json
import os
import shutil
import stat
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from hipclaim.errors import FileError
from hipclaim.limits import MAX_FILE_BYTES as MAX_FILE_BYTES
from hipclaim.limits import MIB

# Where a shell puts the pipes that it makes for a command.
_STREAM_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")


def is_present(path: Path) -> bool:
    """Whether an optional file is there. A broken link is, so that reading it fails."""
    return os.path.lexists(path)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        status = path.stat()
        is_file = stat.S_ISREG(status.st_mode)
        if not is_file and str(path.parent) not in _STREAM_FOLDERS:
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise FileError(path, f"cannot be read: it is {kind}, not a file")
        check_size(status.st_size, path, limit)
        with path.open("rb") as file:
            return file.read() if is_file and status.st_size else read_stream(file, path, limit)
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None


def read_stream(file: IO[bytes], path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The rest of standard input or of a zip member. `path` is for messages alone."""
    data = io.BytesIO()
    while piece := file.read(MIB):
        data.write(piece)
        check_size(data.tell(), path, limit)
    return data.getvalue()


def check_size(size: int, path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """For a size that is known before reading, as a zip member's or a git blob's is."""
    if size > limit:
        raise FileError(path, f"is larger than the limit of {limit // MIB} MiB")


def decode_text(data: bytes, path: Path, errors: str = "strict") -> str:
    """UTF-8 or UTF-16 as text with LF line ends and no byte-order mark.

    `errors="replace"` is for logs, in which a test may print any bytes at all.
    """
    encoding = json.detect_encoding(data)
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding, errors).read()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise FileError(path, f"is not UTF-8 text (line {line}); save it so") from None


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
