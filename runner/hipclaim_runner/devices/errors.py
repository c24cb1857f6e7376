"""What a device raises: it does not open, a source does not compile, or a kernel goes wrong."""

from hipclaim.claims.findings import FindingKind
from hipclaim.util.errors import HipclaimError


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
    place: tuple[str, int] | None = None  # The file and line of the source, if the device tells.
    is_cause = False  # It says more than any error that an engine raises after it.

    def __init__(self, message: str, kind: FindingKind | None = None) -> None:
        super().__init__(message)
        self.kind = kind or self.kind


class OutOfMemory(DeviceError):
    """The device has no room for an allocation."""

    kind = FindingKind.OUT_OF_MEMORY


class DeviceFault(DeviceError):
    """A kernel faulted. Nothing more may be trusted from the process that ran it."""

    kind = FindingKind.DEVICE_FAULT
    is_cause = True


class Unsupported(DeviceError):
    """The emulator cannot do what a GPU would. That is no fault of the engine's."""

    kind = FindingKind.UNSUPPORTED
    is_cause = True
