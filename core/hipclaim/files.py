"""Reading and writing files, with errors that name them."""

import errno
import gc
import io
import json
import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from hipclaim.errors import FileError
from hipclaim.limits import MAX_FILE_BYTES, MAX_NESTING, MIB
from hipclaim.syntax import json_slip, toml_slip

# Where a shell puts the pipes that it makes for a command.
_STREAM_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")
# What replacing a file gives if its folder is closed, or if it alone is mounted in a container.
_FIXED_IN_PLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)
_FIRST_LINE_BYTES = 2**16
_TOO_DEEP = f"is nested too deeply: the limit is {MAX_NESTING} levels"


def is_present(path: Path) -> bool:
    """Whether an optional file is there. A broken link is, so that reading it fails."""
    return os.path.lexists(path)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        status = path.stat()
        is_file = stat.S_ISREG(status.st_mode)
        if not is_file and not _is_shell_stream(path):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise FileError(path, f"cannot be read: it is {kind}, not a file")
        check_size(status.st_size, path, limit)
        with path.open("rb") as file:
            return file.read() if is_file and status.st_size else read_stream(file, path, limit)
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None


def _is_shell_stream(path: Path) -> bool:
    return str(path.parent) in _STREAM_FOLDERS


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


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank. One at a time, since a list would double a report's memory."""
    number = start = 0
    while start < len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        line, number, start = text[start:end], number + 1, end + 1
        if line.strip():
            yield number, line


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # Many suites have no such file.

    text = read_text(path)
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise FileError(path, toml_slip(error, text)) from None
    except RecursionError:
        raise FileError(path, _TOO_DEEP) from None
    _check_nesting(document, path)
    return document


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        document = _decode_json(text)
    except json.JSONDecodeError as error:
        raise FileError(path, json_slip(error, first_line)) from None
    except ValueError as error:
        raise FileError(path, str(error)) from None
    except RecursionError:
        raise FileError(path, _TOO_DEEP) from None
    _check_nesting(document, path)
    return document


def parse_json_line(number: int, line: str, path: Path) -> Any:
    """A line of a JSON Lines file. hipclaim writes no NaN there, and takes none."""
    parse_json(line, path, first_line=number)
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError as error:
        raise FileError(path, f"is not JSON at line {number}: {error}") from None


def _decode_json(text: str) -> Any:
    # msgspec is several times quicker, but takes no NaN, explains less, and keeps the last of a
    # repeated key. Each key that it drops costs a colon, which only an escape could make up for.
    if "\\u" not in text:
        with suppress(msgspec.MsgspecError, ValueError):
            value = msgspec.json.decode(text)
            if msgspec.json.encode(value).count(b":") == text.count(":"):
                return value
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A text merge can repeat a key, and keeping only the last would lose data unseen.
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"has the key {key!r} twice in one object")
    return value


def _check_nesting(document: Any, path: Path) -> None:
    level = [document]
    for _ in range(MAX_NESTING + 1):
        # The members of every list and dict of a level, many times quicker than a loop finds them.
        if not (level := gc.get_referents(*level)):
            return
    raise FileError(path, _TOO_DEEP)


def saved_like(model: bytes, text: str) -> bytes:
    """The text with the encoding and the line ends of a file's earlier bytes."""
    return _with_line_ends_of(model, text).encode(json.detect_encoding(model))


def write_text(path: Path, text: str) -> None:
    """As UTF-8. A file that has CRLF keeps it, so that only what changed shows as changed."""
    with suppress(OSError):
        if is_replaceable(path):
            with path.open("rb") as old:
                text = _with_line_ends_of(old.read(_FIRST_LINE_BYTES), text)
    write_bytes(path, text.encode())


def _with_line_ends_of(model: bytes, text: str) -> str:
    start = model[:_FIRST_LINE_BYTES].decode(json.detect_encoding(model), "replace")
    return text.replace("\n", "\r\n") if start.partition("\n")[0].endswith("\r") else text


def is_replaceable(path: Path) -> bool:
    """A pipe or a device must stay what it is."""
    return not _is_shell_stream(path) and (path.is_file() or not path.exists())


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all. A link is followed, and permissions are kept."""
    try:
        if is_replaceable(path):
            _replace(Path(os.path.realpath(path)), data)
        else:
            with path.open("ab") as stream:  # It may stand for a file, as after a shell's >>.
                stream.write(data)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}") from None


def open_to_grow(path: Path, start: bytes) -> IO[bytes]:
    """An earlier file stays whole until `start` is stored, unless it cannot be replaced."""
    try:
        if is_file := is_replaceable(path):
            try:
                _replace(Path(os.path.realpath(path)), start)
                return path.open("ab")
            except OSError as error:
                if error.errno not in _FIXED_IN_PLACE:
                    raise
        file = path.open("wb" if is_file else "ab")
        file.write(start)
        file.flush()
        return file
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}") from None


def _replace(destination: Path, data: bytes) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    # Suites ignore a name that begins with a dot, so what a kill leaves behind does no harm.
    temporary = destination.with_name(f".hipclaim-{os.urandom(6).hex()}.tmp")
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
