"""Reading and writing files, with errors that name them."""

import io
import json
import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
import webencodings

from hipclaim.util.errors import FileError, being
from hipclaim.util.limits import MAX_FILE_BYTES, MAX_NESTING, MIB

# Where a shell puts the pipes that it makes for a command.
_STREAM_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")
_T = TypeVar("_T")
_CONTAINERS = {dict, list}
TOO_DEEP = f"is nested too deeply: the limit is {MAX_NESTING} levels"


def is_present(path: Path) -> bool:
    """Whether an optional file is there. A broken link is, so that reading it fails."""
    return os.path.lexists(path)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with being("read", path):
        status = path.stat()
        is_file = stat.S_ISREG(status.st_mode)
        if not is_file and not _is_shell_stream(path):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise FileError(path, f"cannot be read: it is {kind}, not a file")
        check_size(status.st_size, path, limit)
        with path.open("rb") as file:
            return file.read() if is_file and status.st_size else read_stream(file, path, limit)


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
    """UTF-8, or what a byte-order mark says, as text with LF line ends.

    `errors="replace"` is for logs, in which a test may print any bytes at all.
    """
    try:
        text: str = webencodings.decode(data, "utf-8", errors)[0]
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise FileError(path, f"is not UTF-8 text (line {line}); save it so") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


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

    try:
        document = tomllib.loads(read_text(path))
    except ValueError as error:
        raise FileError(path, f"is not TOML: {error}") from None
    except RecursionError:
        raise FileError(path, TOO_DEEP) from None
    _check_nesting(document, path)
    return document


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def skim_json(path: Path, form: type[_T]) -> tuple[_T | None, bytes]:
    """The parts that `form` names, and the file's bytes. With None, `read_json` may say more."""
    try:
        data = read_bytes(path)
        return msgspec.json.decode(data, type=form), data
    except (FileError, msgspec.MsgspecError, UnicodeError, RecursionError):
        return None, b""


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {first_line - 1 + error.lineno}, column {error.colno}"
        raise FileError(path, f"is not JSON: {error.msg} (at {place})") from None
    except ValueError as error:
        raise FileError(path, str(error)) from None
    except RecursionError:
        raise FileError(path, TOO_DEEP) from None
    _check_nesting(document, path)
    return document


def parse_json_line(number: int, line: str, path: Path) -> Any:
    """A line of a JSON Lines file. hipclaim writes no NaN there, and takes none."""
    parse_json(line, path, first_line=number)
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError as error:
        raise FileError(path, f"is not JSON: {error} (at line {number})") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A text merge can repeat a key, and keeping only the last would lose data unseen.
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"has the key {key!r} twice in one object")
    return value


def _check_nesting(document: Any, path: Path) -> None:
    level: list[Any] = [[document]]
    for _ in range(MAX_NESTING + 1):
        level = [
            member
            for each in level
            for member in (each.values() if isinstance(each, dict) else each)
            if type(member) in _CONTAINERS
        ]
    if level:
        raise FileError(path, TOO_DEEP)


def write_text(path: Path, text: str) -> None:
    """As UTF-8 with LF line ends, on every system."""
    write_bytes(path, text.encode())


def is_replaceable(path: Path) -> bool:
    """A pipe or a device must stay what it is."""
    return not _is_shell_stream(path) and (path.is_file() or not path.exists())


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all. A link is followed, and permissions are kept."""
    with being("written", path):
        if is_replaceable(path):
            _replace(Path(os.path.realpath(path)), data)
        else:
            with path.open("ab") as stream:  # It may stand for a file, as after a shell's >>.
                stream.write(data)


def open_to_grow(path: Path, start: bytes) -> IO[bytes]:
    """For a report, which is written in place as its lane goes."""
    with being("written", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("wb" if is_replaceable(path) else "ab")
        file.write(start)
        file.flush()
        return file


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Gives a hidden folder to fill. It takes this name once it is whole."""
    hidden = _hidden_beside(folder)
    try:
        with being("written", folder):
            yield hidden
            hidden.rename(folder)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def _hidden_beside(path: Path) -> Path:
    """Suites ignore a name that begins with a dot, so what a kill leaves behind does no harm."""
    return path.with_name(f".hipclaim-{os.urandom(6).hex()}.tmp")


def _replace(destination: Path, data: bytes) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary = _hidden_beside(destination)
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
