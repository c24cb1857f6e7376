"""What a device has seen of a case's kernels: hints that may explain a fault, and reports."""

import re
from ctypes import Structure, c_char, c_double, c_size_t, c_uint32
from pathlib import Path

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.util.errors import shown
from hipclaim_runner.devices.errors import DeviceError, DeviceFault, Unsupported

# All of a kernel's demangled name but the name, which a long list of parameters would bury.
_SIGNATURE = re.compile(r"^void |\((?:[^()]|\([^()]*\))*\)$")
_ACCESSES = (FindingKind.ILLEGAL_ACCESS, FindingKind.MISALIGNED_ACCESS)
_ERRORS: dict[FindingKind, type[DeviceError]] = {
    **dict.fromkeys((*_ACCESSES, FindingKind.SHARED_OVERRUN, FindingKind.TRAP), DeviceFault),
    **dict.fromkeys((FindingKind.STACK_OVERFLOW, FindingKind.DIVISION_BY_ZERO), DeviceFault),
    FindingKind.UNSUPPORTED: Unsupported,
}


class Fault(Structure):
    """The emulator's first report, if `kind` is set. `LaneFault` in its lane.cpp mirrors it."""

    _fields_ = (
        ("address", c_size_t),
        ("kind", c_char * 32),
        ("kernel", c_char * 512),
        ("where", c_char * 512),
        ("message", c_char * 1024),
        ("note", c_char * 512),
    )

    def error(self) -> DeviceError | None:
        if not self.kind:
            return None
        kind, texts = FindingKind(self.kind.decode()), (self.kernel, self.where, self.message)
        kernel, where, message, note = (t.decode(errors="replace") for t in (*texts, self.note))
        file, _, line = where.rpartition(":")
        place = (shown(Path(file)), int(line)) if line.isdecimal() else None
        kernel = _SIGNATURE.sub("", kernel)
        cause = "{}:{}: {}".format(*place, message) if place else message
        lines = (cause, kernel and f"in the kernel {kernel}", note)
        error = _ERRORS.get(kind, DeviceError)("\n".join(filter(None, lines)), kind)
        error.kernel, error.place, error.is_cause = kernel or None, place, True
        error.address = self.address if kernel and kind in _ACCESSES else None
        return error


class Suspicions(Structure):
    """In memory that outlives the worker. `Suspicions` in the host's launch.hpp mirrors it."""

    _fields_ = (
        # By the monotonic clock; 0 unless a block is polling memory that nothing changes.
        ("waiting_since", c_double),
        ("wait", c_char * 512),
        ("race", c_char * 512),
        ("unwritten", c_char * 512),
        ("fault", Fault),  # Beyond what launch.hpp knows of.
        # The number of the queued call of a plan that a GPU is at, or 0. See `Backend.queue`.
        ("call", c_uint32),
    )

    def hints(self) -> list[Finding]:
        """For a case that has failed: the likeliest, if there is any."""
        found = {
            FindingKind.POLLING: self.waiting_since and self.wait,
            FindingKind.POSSIBLE_RACE: self.race,
            FindingKind.UNWRITTEN_SHARED: self.unwritten,
        }
        hints = [Finding(k, text.decode(errors="replace")) for k, text in found.items() if text]
        return hints[:1]
