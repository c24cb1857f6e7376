"""The errors that users meet. The command line prints each as one message, with no traceback."""

from pathlib import Path

from hipclaim.finding_kinds import FindingKind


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


class DeviceUnavailable(HipclaimError):
    """A device does not open here. The message says why, and what would mend that."""


class CompileError(HipclaimError):
    """HIP source did not compile, or lacks the kernel that was asked for."""

    log = ""  # The compiler's own words, if it had any.


class DeviceError(HipclaimError):
    """The device refused a call or a launch, and is still fit for use."""

    kind = FindingKind.DEVICE_ERROR
    kernel: str | None = None  # The one that was being launched.
    address: int | None = None  # The one that it could not access, if the device tells.

    def __init__(self, message: str, kind: FindingKind | None = None) -> None:
        super().__init__(message)
        self.kind = kind or self.kind


class OutOfMemory(DeviceError):
    """The device has no room for an allocation."""

    kind = FindingKind.OUT_OF_MEMORY


class DeviceFault(DeviceError):
    """A kernel faulted. Nothing more may be trusted from the process that ran it."""

    kind = FindingKind.DEVICE_FAULT


def shown(path: Path) -> str:
    """A path as a message gives it: relative to the current folder if it lies below it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
