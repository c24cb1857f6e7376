"""The errors that users meet. The command line prints each as one message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class HipclaimError(Exception):
    """hipclaim could not do what it was asked."""


class Declined(HipclaimError):
    """Raised by an engine's `check`, with the reason why it does not take a graph."""


class FieldError(HipclaimError):
    """A value that is not allowed. Whoever knows its file turns this into a `FileError`."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


class FileError(HipclaimError):
    """A file that cannot be read or written, or whose content is not allowed."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{shown(self.path)}: {self.cause}"


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    """Turn a `FieldError` into one that names the file."""
    try:
        yield
    except FieldError as error:
        raise FileError(path, str(error)) from None


@contextmanager
def being(done: str, path: Path) -> Iterator[None]:
    """Turn an `OSError` into one that says what the file cannot be, such as "read"."""
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot be {done}: {error.strerror}") from None


def shown(path: Path) -> str:
    """A path as a message gives it: relative to the current folder if it lies below it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
